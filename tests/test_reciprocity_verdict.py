"""The verdict on a judgements file, and the size and power of the two tests that need most care with clustering."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import duelrank
from duelrank.experiments.studies.reciprocity import recorded
from duelrank.experiments.studies.reciprocity.effects import query_correlation
from duelrank.sim.stats import ratio

RUNS = 100
SIZES = [4, 5, 6, 6, 7, 8, 10, 14] * 4  # candidates of each query: the largest has 15 times the pairs of the least
PAIRS = np.array([
    (query, start + a, start + b)
    for query, (start, size) in enumerate(zip(np.cumsum([0, *SIZES]), SIZES, strict=False))
    for a, b in itertools.combinations(range(size), 2)
])  # fmt: skip


def judge(seed, bias=0.0, query_bias=0.0, item_bias=0.0, noise=0.5):
    """A function from rows of (query, first, second) to fresh margins. Queries differ tenfold in spread and noise."""
    rng, owner = np.random.default_rng(seed), np.repeat(np.arange(len(SIZES)), SIZES)
    spread, scale = 10 ** rng.uniform(-0.5, 0.5, (2, len(SIZES)))
    strength, lean = spread[owner] * rng.normal(size=len(owner)), item_bias * rng.normal(size=len(owner))
    by_query = bias + query_bias * rng.normal(size=len(SIZES))

    def ask(prompts):
        query, first, second = prompts.T
        fresh = noise * rng.logistic(size=len(query)) * (scale[query] if bias == 0 else 1)
        return strength[first] - strength[second] + lean[first] + lean[second] + by_query[query] + fresh

    return ask


def swapped(prompts):
    return prompts[:, [0, 2, 1]]


def calls_of(ask, again="flips"):
    """Every pair in both orders, and both once more for those that flipped, for all or for none."""
    prompts = np.concatenate([PAIRS, swapped(PAIRS)])
    margins = ask(prompts)
    flipped = np.prod(margins.reshape(2, -1), axis=0) > 0
    more = prompts[np.tile({"flips": flipped, "all": flipped | True, "none": flipped & False}[again], 2)]
    table = pd.DataFrame(np.concatenate([prompts, more]), columns=["query", "first", "second"])
    return table.assign(margin=np.concatenate([margins, ask(more)]))


def p_by_query(ask, has_margins):
    voiced = (lambda margins: np.tanh(margins / 4)) if has_margins else np.sign
    pairs = pd.DataFrame(PAIRS, columns=["query", "a", "b"])
    pairs = pairs.assign(forward=voiced(ask(PAIRS)), backward=voiced(ask(swapped(PAIRS))))
    return 1 - query_correlation(pairs, has_margins).p_below(0)


def p_beyond_repeats(calls):
    repeats = recorded._repeats(calls, calls.drop_duplicates(["query", "first", "second"]))
    return 1 - ratio(repeats["query"], repeats["other"] - repeats["same"]).p_below(0)


def alarms(p_values):
    return sum(p < 0.05 for p in p_values)


def report_on(calls):
    return duelrank.study("reciprocity", judgements=calls.rename(columns={"query": "query_id"}), parts=5).report


@pytest.mark.parametrize("has_margins", [False, True])
@pytest.mark.parametrize("others", [{}, {"bias": 1}, {"item_bias": 1}, {"bias": 1, "item_bias": 0.5}])
def test_other_biases_and_unequal_queries_do_not_pass_for_bias_by_query(others, has_margins):
    found = alarms(p_by_query(judge(seed, **others), has_margins) for seed in range(RUNS))
    assert found <= stats.binom.ppf(0.999, RUNS, 0.05)


@pytest.mark.parametrize("has_margins", [False, True])
def test_bias_by_query_is_found_where_it_averages_to_nothing(has_margins):
    assert alarms(p_by_query(judge(seed, query_bias=1, item_bias=0.3), has_margins) for seed in range(40)) >= 36


def test_the_correlation_within_a_query_is_the_planted_share_of_variance():
    rng, queries = np.random.default_rng(0), 400
    query, a, b = np.array([(q, 6 * q + a, 6 * q + b) for q in range(queries) for a in range(6) for b in range(a)]).T
    item = rng.normal(size=6 * queries)
    lean = 5 + rng.normal(size=queries)[query] + item[a] + item[b] + rng.normal(size=len(query))
    found = query_correlation(pd.DataFrame({"query": query, "a": a, "b": b, "forward": lean, "backward": lean}), True)
    assert abs(found.mean - 1 / 4) < 3 * found.se


@pytest.mark.parametrize("again", ["all", "flips"])
def test_noise_alone_does_not_flip_more_than_it_changes_repeats(again):
    """Even if a pair is asked again because it flipped."""
    found = alarms(p_beyond_repeats(calls_of(judge(seed), again)) for seed in range(RUNS))
    assert found <= stats.binom.ppf(0.999, RUNS, 0.05)


def test_bias_that_averages_to_nothing_flips_more_than_it_changes_repeats():
    assert alarms(p_beyond_repeats(calls_of(judge(seed, item_bias=0.7), "all")) for seed in range(40)) >= 36


def test_repeats_counted_by_hand():
    """The repeats of (a, b) are right, wrong and wrong; (b, c) has no other order, and (a, c) no repeat."""
    rows = ["ab+", "ba+", "ab+", "ab-", "ab-", "bc+", "bc-", "ac+", "ca+"]
    frame = pd.DataFrame([("q", *row[:2], float(row[2] + "1")) for row in rows])
    found = recorded.describe_judgements(frame.set_axis(["query_id", "first", "second", "margin"], axis=1))
    assert found["repeats"][["rate", "count"]].to_numpy().ravel() == pytest.approx([2 / 3, 1, 1 / 3, 1])
    assert found["queries"].iloc[0].tolist() == ["q", 2, 1, 1]


@pytest.mark.parametrize(
    ("planted", "again", "verdict"),
    [
        ({"query_bias": 1}, "none", "No: a random order hides"),
        ({"item_bias": 1}, "all", "No: a random order hides"),
        ({}, "all", "No position bias is found"),
        ({}, "none", "These answers cannot tell.**"),
        ({"noise": 0}, "none", "There is no bias to remove"),
    ],
)
def test_the_report_answers_its_title(planted, again, verdict):
    title, finding, *_ = report_on(calls_of(judge(0, **planted), again)).split("\n\n")
    assert title.endswith("remove position bias?") and finding.startswith(f"**{verdict}")


def test_one_order_alone_cannot_tell():
    assert "no pair was asked in both orders" in report_on(calls_of(judge(0, bias=1), "none")[: len(PAIRS)])
