"""Judges and oracles against closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import duelrank
from duelrank.api.settings import make_setting
from duelrank.native import streams
from duelrank.sim.tracing import trace
from duelrank.sim.trials import Worker

TRIALS = 40_000


def assert_share(observed, expected, count):
    assert abs(observed - expected) <= 4 * math.sqrt(expected * (1 - expected) / count)


def chance_of_right_order(judge, oracle, algorithm="bubble"):
    """Of two standard normal candidates, so that their gap has variance 2."""
    options = {"world": "gaussian:quality=0", "n": 2, "k": 1, "budgets": None, "trials": TRIALS}
    return duelrank.simulate(algorithm, oracle, judge=judge, **options).exact[0]


def over_gaps(chance):
    return 2 * integrate.quad(lambda gap: chance(gap) * stats.norm.pdf(gap, scale=math.sqrt(2)), 0, 12, limit=200)[0]


def majority_of_three(p):
    return p**3 + 3 * p**2 * (1 - p)


@pytest.mark.parametrize(
    ("judge", "oracle", "chance"),
    [
        ("perfect", "randomized", lambda gap: 1),
        ("bradley-terry", "one-way", special.expit),
        ("bradley-terry:signal=2,temperature=4,scale=7,saturation=2", "margin", lambda gap: special.expit(gap / 2)),
        ("position-biased", "randomized", lambda gap: (special.expit(2 * gap + 2) + special.expit(2 * gap - 2)) / 2),
        ("intransitive", "one-way", special.ndtr),
        ("intransitive", "bidirectional", special.ndtr),
        ("perfect:order_noise=1", "one-way", special.ndtr),
        ("perfect:order_noise=1", "bidirectional", special.ndtr),  # a disagreement is right half the time
        ("perfect:misread=1", "one-way", lambda gap: special.ndtr(gap / math.sqrt(2))),
        ("perfect:item_bias=1", "one-way", lambda gap: special.ndtr(gap / math.sqrt(2))),
        ("perfect:query_bias=2", "one-way", lambda gap: special.ndtr(gap / 2)),
        ("perfect:drift=2", "one-way", lambda gap: special.ndtr(gap / 2)),
        ("perfect:bias=1", "bidirectional", lambda gap: 1 if gap > 1 else 0.5),
        ("perfect:lexical=0.92", "one-way", lambda gap: 1 if gap > math.log(2) else 0.5),
        ("uniform:p=0.7", "one-way", lambda gap: 0.7),
    ],
)
def test_one_question_is_right_as_often_as_theory_says(judge, oracle, chance):
    expected = min(over_gaps(chance), 1)
    assert_share(chance_of_right_order(judge, oracle), round(expected, 9), TRIALS)


@pytest.mark.parametrize(
    ("judge", "expected"),
    [
        ("uniform:p=0.7", majority_of_three(0.7)),
        ("uniform:p=0.7,frozen=true", 0.7),
        ("bradley-terry", over_gaps(lambda gap: majority_of_three(special.expit(gap)))),
        ("bradley-terry:cache=1", over_gaps(special.expit)),
    ],
)
def test_repeats_help_only_a_judge_that_draws_anew(judge, expected):
    assert_share(chance_of_right_order(judge, "one-way", "mohajer:repeats=3"), expected, TRIALS)


def test_pair_terms_are_normal_independent_and_of_the_stated_symmetry():
    setting = make_setting("all-pairs", "bidirectional", "perfect:signal=0,cycles=2,order_noise=3", n=300, budgets=None)
    forward, backward = trace(setting).calls["margin"].to_numpy().reshape(-1, 2).T
    cycles, order_noise = (forward - backward) / 4, (forward + backward) / 6
    for draws in (
        cycles,
        order_noise,
        (cycles + order_noise) / math.sqrt(2),
        (cycles[1:] + cycles[:-1])[::2] / math.sqrt(2),
    ):
        assert stats.kstest(draws, "norm").pvalue > 0.001


def test_the_tables_behind_the_normal_draws_are_as_exact_as_stated():
    steps = streams._HALVES / streams.WHOLE_NORMAL_UNIT
    sums = np.sort(np.add.outer(*steps).ravel())
    assert np.abs(special.ndtr(sums) - (np.arange(len(sums)) + 0.5) / len(sums)).max() < 1e-4
    assert (np.mean(sums**2), np.mean(sums**4)) == pytest.approx((1, 3), abs=1e-5)
    tails = np.geomspace(1, 2**32 - 1, 5000).astype(np.uint64) | np.uint64(1)
    lines = streams._NORMAL[(tails.astype(float).view(np.int64) >> streams._SHIFT) - streams._FIRST_SEGMENT]
    intercepts, slopes = lines.view(np.float32).reshape(-1, 2).T
    assert np.abs(intercepts + slopes * tails - special.ndtri(tails / 2**33)).max() < 2e-4


@pytest.mark.parametrize("oracle", ["randomized", "bidirectional", "one-way"])
@pytest.mark.parametrize("algorithm", ["mohajer", "bubble", "heap:as_published=true", "bayes"])
def test_the_inlined_judge_and_its_recorded_matrix_give_the_same_run(algorithm, oracle):
    options = {"n": 40, "trials": 1, "budgets": [0, 31, 80, None]}
    calls = trace(make_setting("all-pairs", "bidirectional", **options)).calls
    matrix = np.zeros((40, 40))
    matrix[calls["first"], calls["second"]] = calls["margin"]
    inlined, recorded = (
        duelrank.simulate(algorithm, oracle, judge, **options) for judge in ("like-flan-t5-xl", matrix)
    )
    assert inlined.equals(recorded)


@pytest.mark.parametrize("oracle", ["randomized", "bidirectional"])
@pytest.mark.parametrize("algorithm", ["bubble", "heap", "mohajer:repeats=3"])
def test_a_long_lists_pairs_are_remembered_alike_with_and_without_a_log(algorithm, oracle):
    setting = make_setting(algorithm, oracle, n=2100, budgets=[3000, None], groups=1)
    inlined, logged = Worker(setting), Worker(setting, keep_log=True)
    for worker in (inlined, logged):
        worker.run(0, 3)
    assert inlined.sums.tolist() == logged.sums.tolist()


@pytest.mark.parametrize("as_published", [False, True])
def test_the_coin_is_fair_and_tossed_for_every_question(as_published):
    shown = []
    for seed in range(5):
        options = {"algorithm": "mohajer:repeats=1001", "oracle": "randomized", "as_published": as_published}
        duelrank.rank(lambda first, second: shown.append(first) or True, n=2, k=1, seed=seed, **options)
    assert len(shown) == 5005
    assert_share(np.mean(shown), 0.5, len(shown))
    assert_share(np.mean(np.diff(shown) == 0), 0.5, len(shown))


def test_a_frozen_function_is_asked_each_prompt_once():
    options = {"n": 2, "k": 1, "algorithm": "mohajer:repeats=101", "oracle": "randomized"}
    assert duelrank.rank(lambda first, second: True, frozen=True, **options).calls == 2
    assert duelrank.rank(lambda first, second: True, **options).calls == 101


def test_false_is_a_verdict_and_not_a_tie():
    assert duelrank.rank(lambda first, second: first > second, n=3, algorithm="bubble").order == [2, 1, 0]
    assert duelrank.rank(np.tri(3, k=-1, dtype=bool), algorithm="all-pairs", oracle="one-way").order == [2, 1, 0]


def test_what_a_judge_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        duelrank.rank(lambda first, second: 1 / 0, n=5)
    with pytest.raises(ZeroDivisionError):
        duelrank.simulate("heap", judge=lambda first, second: 1 / 0, trials=10)


def test_a_judge_may_itself_rank():
    matrix = np.subtract.outer(np.arange(6.0), np.arange(6.0))
    options = {"algorithm": "heap", "oracle": "one-way", "frozen": True}

    def judge(first, second):
        order = duelrank.rank(matrix, **options).order
        return order.index(second) - order.index(first)

    assert duelrank.rank(judge, n=6, **options).order == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": [[0, math.nan], [1, 0]]}, r"\[0, 1\] is NaN"),
        ({"judge": lambda first, second: math.nan, "n": 3}, "NaN"),
        ({"judge": lambda first, second: None, "n": 3}, "None, not a margin"),
        ({"judge": lambda first, second: 1}, "needs n"),
        ({"judge": np.zeros((2, 3))}, "square"),
        ({"budget": -1}, "budget must be"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"algorithm": "merge"}, "unknown algorithm 'merge'; known: bubble, heap"),
        ({"algorithm": "pac:mm=3"}, "known: m, anchors"),
        ({"algorithm": "pac:m"}, "bad spec"),
        ({"algorithm": "mohajer:repeats=5000"}, "repeats must be"),
        ({"oracle": "both"}, "known: bidirectional"),
        ({"scores": [1, math.nan, 0]}, "3 finite numbers"),
        ({"judge": lambda first, second: 1, "n": 10**9}, "n must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(duelrank.DuelrankError, match=message):
        duelrank.rank(**{"judge": np.zeros((3, 3)), **options})
