"""Runs that a limit on rounds or the judge's clock cuts short, and the scores of any result."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from watching import noisy_matrix, watched

import duelrank
from duelrank.algorithms.registry import ALGORITHMS
from duelrank.oracles.judges.function import TimeUp
from duelrank.oracles.oracle import ORACLES

seeded = settings(derandomize=True, deadline=None, max_examples=15, database=None)
cases = {"n": st.integers(0, 40), "oracle": st.sampled_from(ORACLES), "seed": st.integers(0, 99)}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@seeded
@given(**cases, rounds=st.integers(1, 12))
def test_a_limit_on_rounds_is_the_budget_that_those_rounds_spend(algorithm, n, oracle, seed, rounds):
    matrix, options = noisy_matrix(n, seed), {"algorithm": algorithm, "oracle": oracle, "k": 5}
    _, batches = watched(matrix, **options)
    ranking, cut = watched(matrix, max_rounds=rounds, **options)
    assert cut == batches[:rounds]
    assert ranking == watched(matrix, budget=sum(map(len, cut)), **options)[0]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@seeded
@given(**cases, replies=st.integers(0, 60))
def test_a_judge_out_of_time_leaves_the_result_of_that_budget(algorithm, n, oracle, seed, replies):
    matrix, answered = noisy_matrix(n, seed), itertools.count()
    options = {"algorithm": algorithm, "oracle": oracle, "k": 5, "lengths": np.arange(n)}

    def judge(prompts):
        for prompt in prompts:
            if next(answered) >= 2 * replies:
                raise TimeUp
            yield matrix[prompt] if len(prompt) == 2 else matrix[list(prompt)].sum(axis=1).squeeze()

    ranking = duelrank.rank(duelrank.Batched(judge, frozen=True, any_size=True), n, **options)
    assert ranking == watched(matrix, budget=2 * replies, **options)[0]


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "bayes:depth=6"])
@seeded
@given(**cases, budget=st.integers(0, 90), scale=st.sampled_from([0, 1, 1e300, np.inf]))
def test_scores_fall_strictly_along_the_order(algorithm, n, oracle, seed, budget, scale):
    matrix = (noisy_matrix(n, seed) + 0.01) * scale
    with np.errstate(invalid="ignore"):
        matrix = matrix if ALGORITHMS[algorithm.split(":")[0]].pairwise else np.clip(matrix, -9, 9)
        ranking, _ = watched(matrix, algorithm=algorithm, oracle=oracle, budget=budget)
    assert np.isfinite(ranking.scores).all()
    assert (np.diff(ranking.scores[ranking.order]) < 0).all()


def test_scores_are_the_algorithms_own_where_it_has_any():
    strength = np.array([0.5, 2, -1, 3])
    matrix = np.subtract.outer(strength, strength)
    assert duelrank.rank(matrix, algorithm="anchor:rank=1").scores.tolist() == [0, 1.5, -1.5, 2.5]
    assert duelrank.rank(matrix, algorithm="heap").scores.tolist() == [2, 3, 1, 4]
