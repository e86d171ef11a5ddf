"""A function that gives chances, or 0 and 1, to an algorithm that hears only who won."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import duelrank
from duelrank.oracles.oracle import ORACLES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
cases = {
    "n": st.integers(2, 40),
    "seed": st.integers(0, 2**32),
    "trend": st.sampled_from([-100, 0, 100]),  # in order, or reversed, a one-way sort hears only one sign
    "algorithm": st.sampled_from(["bubble", "heap", "quick", "mohajer", "tournament", "all-pairs"]),
    "oracle": st.sampled_from(ORACLES),
    "frozen": st.booleans(),
}
CHANCES = [expit, lambda margins: (margins > 0).astype(int), lambda margins: (np.sign(margins) + 1) / 2]


def margins_of(n, seed, trend):
    """From -1 to 1, so that only their signs set them apart from chances."""
    strength = np.random.default_rng(seed).normal(size=n) + trend * np.arange(n)
    return np.subtract.outer(strength, strength) / np.ptp(strength)


def counted(matrix, **options):
    batches = []
    judge = duelrank.Batched(lambda prompts: batches.append(prompts) or [matrix[each] for each in prompts])
    return duelrank.rank(judge, len(matrix), k=len(matrix), **options), batches


@seeded
@given(**cases, voice=st.sampled_from(CHANCES))
def test_chances_give_the_right_order_and_every_call_is_counted(n, seed, trend, voice, **options):
    margins = margins_of(n, seed, trend)
    ranking, batches = counted(voice(margins), seed=seed, lengths=np.arange(n), **options)
    asked = list(itertools.chain(*batches))
    assert ranking.order == np.argsort(-margins[:, 0]).tolist()
    assert (ranking.calls, ranking.rounds, ranking.tokens) == (
        len(asked),
        len(batches),
        43 * len(asked) + np.sum(asked),
    )
    assert len(set(asked)) == len(asked) or not options["frozen"]


@seeded
@given(**cases, grades=st.booleans())
def test_margins_that_start_positive_cost_at_most_one_more_call(n, seed, trend, grades, **options):
    margins = margins_of(n, seed, trend)
    if grades:
        grade = (margins[:, 0] >= margins[:, 0].max()).astype(int)
        margins = np.subtract.outer(grade, grade)
    ranking, plain = (counted(scale * margins, seed=seed, **options)[0] for scale in (1, 1e9))
    assert ranking.order == plain.order == np.argsort(-margins[:, 0], kind="stable").tolist()
    assert ranking.calls - plain.calls in (0, 1)


@seeded
@given(**cases, most=st.integers(1, 80), limit=st.sampled_from(["calls", "tokens", "rounds"]))
def test_starting_again_keeps_within_the_limits(n, seed, trend, most, limit, **options):
    most *= 70 if limit == "tokens" else 1
    options |= {"max_rounds": most} if limit == "rounds" else {"budget": most, "unit": limit}
    with warnings.catch_warnings(action="ignore"):  # of a limit that leaves no call to check with
        ranking, batches = counted(expit(margins_of(n, seed, trend)), seed=seed, lengths=np.arange(n), **options)
    assert getattr(ranking, limit) <= most
    assert (ranking.calls, ranking.rounds) == (sum(map(len, batches)), len(batches))


def test_replies_that_only_seemed_to_be_chances_are_margins_after_all():
    margins = margins_of(40, 0, 0) / 2 + 0.5
    margins[0], margins[:, 0] = 5, -5  # a heap is built from the bottom, so these come late
    options = {"algorithm": "heap", "oracle": "one-way", "frozen": True}
    ranking, plain = (counted(scale * margins, **options)[0] for scale in (1, 1e9))
    assert ranking.order == plain.order and ranking.calls > plain.calls + 1


def test_a_budget_that_one_round_spends_is_read_rightly_or_warned_of():
    margins = margins_of(30, 1, 0)
    options = {"n": 30, "algorithm": "all-pairs", "budget": 100}
    assert duelrank.rank(expit(margins).item, **options) == duelrank.rank(margins, **options)
    with pytest.warns(UserWarning, match="no call was left"):
        duelrank.rank(expit(margins).item, oracle="one-way", **options)


@pytest.mark.parametrize("algorithm", ["bayes", "swiss", "anchor"])
def test_an_algorithm_that_reads_chances_itself_gets_no_warning(algorithm):
    margins = 9 * margins_of(30, 2, 0)
    assert duelrank.rank(expit(margins).item, n=30, algorithm=algorithm).order[0] in np.argsort(margins[:, 0])[-3:]
