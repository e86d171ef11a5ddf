"""Judges that say nothing, margins whose sizes mislead, and comparators that never contradict themselves."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import duelrank
from duelrank.oracles.first_stage import rank_prior
from duelrank.oracles.oracle import ORACLES

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
cases = {"n": st.integers(2, 110), "k": st.integers(1, 30), "seed": st.integers(0, 2**32), "frozen": st.booleans()}
constants = st.one_of(st.booleans(), st.sampled_from([0, 1, -1, 0.5, 0.84]), st.floats(allow_nan=False))
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
SIZES = {
    "some huge": lambda margins, rng: margins * np.where(rng.random(margins.shape) < 0.05, 100, 1),
    "the first huge": lambda margins, rng: margins * np.where(np.indices(margins.shape).sum(axis=0) < 8, 100, 1),
    "some infinite": lambda margins, rng: np.where(
        rng.random(margins.shape) < 0.1, np.copysign(np.inf, margins), margins
    ),
    "cauchy": lambda margins, rng: np.copysign(rng.standard_cauchy(margins.shape), margins),
    "log-normal": lambda margins, rng: np.copysign(rng.lognormal(size=margins.shape), margins),
    "nearly equal": lambda margins, rng: np.copysign(rng.normal(1, 0.05, margins.shape), margins),
    "saturated": lambda margins, rng: np.tanh(2 * margins),
    "small and saturated": lambda margins, rng: margins.clip(-0.2, 0.2),
    "vanishing": lambda margins, rng: margins * 1e-300,
    "probabilities": lambda margins, rng: 1 / (1 + np.exp(-2 * margins)),
    "0 and 1": lambda margins, rng: 1.0 * (margins > 0),
}


def strengths(n, rng, trend=0.4):
    return rng.normal(size=n) + trend * rank_prior(np.arange(1, n + 1))


def ranked(matrix, frozen=True, **options):
    return duelrank.rank(lambda *prompt: matrix[prompt], n=len(matrix), frozen=frozen, **options)


@pytest.mark.parametrize("algorithm", ["bayes", "bayes:batch=7", "trueskill", "random-pairs", "swiss", "anchor"])
@seeded
@given(**cases, reply=constants, oracle=st.sampled_from(ORACLES), budget=st.none() | st.integers(0, 150))
def test_a_constant_reply_leaves_the_first_stage(algorithm, n, k, seed, frozen, reply, oracle, budget):
    options = {"k": k, "seed": seed, "algorithm": algorithm, "oracle": oracle, "budget": budget}
    ranking = ranked(np.full((n, n), reply), frozen, **options)
    assert ranking.order == list(range(n))
    if algorithm == "bayes" and oracle != "randomized":
        assert ranking.calls <= (n + 15) * (2 if oracle == "bidirectional" else 1) + 1  # a check for chances


@pytest.mark.parametrize("level", [0.84, -3, 1e6])
def test_a_constant_with_a_little_noise_leaves_the_first_stage(level):
    for seed in range(10):
        matrix = level * np.random.default_rng(seed).normal(1, 0.02, (100, 100))
        for budget in (1, 2, 5, 20, 60, None):
            ranking = ranked(matrix, budget=budget)
            assert ranking.order == list(range(100)) and ranking.calls <= 150


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(("algorithm", "budget"), [("bayes", 100), ("swiss", None)])
def test_margins_do_about_as_well_as_their_signs(sizes, algorithm, budget):
    leads = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        strength = strengths(100, rng)
        margins, gain = np.subtract.outer(strength, strength), np.maximum(strength, 0)
        ours, signs = (
            gain[ranked(matrix, algorithm=algorithm, budget=budget).order[:10]] @ DISCOUNTS
            for matrix in (SIZES[sizes](margins, rng), margins > 0)
        )
        leads.append((ours - signs) / (np.sort(gain)[:-11:-1] @ DISCOUNTS))
    assert np.mean(leads) - 2 * np.std(leads) / math.sqrt(len(leads)) > -0.03


@seeded
@given(**cases, trend=st.sampled_from([-100, -1, 0, 0.4, 100]), oracle=st.sampled_from(["auto", *ORACLES]))
def test_consistent_verdicts_give_the_exact_top_k_in_twice_a_tournaments_calls(n, k, seed, frozen, trend, oracle):
    strength = strengths(n, np.random.default_rng(seed), trend)
    verdicts, options = np.greater.outer(strength, strength), {"k": k, "oracle": oracle, "seed": seed}
    ranking = ranked(verdicts, frozen, **options)
    assert ranking.order[:k] == np.argsort(-strength)[:k].tolist()
    if n > 3:
        assert ranking.calls <= 2 * ranked(verdicts, frozen, algorithm="tournament", **options).calls


@seeded
@given(**cases, trend=st.sampled_from([-100, 0, 0.4, 100]), sizes=st.sampled_from([None, *SIZES]))
def test_consistent_margins_give_the_exact_top_k(n, k, seed, frozen, trend, sizes):
    rng = np.random.default_rng(seed)
    strength = strengths(n, rng, trend) / max(abs(trend), 1)
    margins = np.subtract.outer(strength, strength)
    if sizes == "probabilities" and n < 10:  # too few replies to tell them from margins
        sizes = None
    order = ranked(SIZES[sizes](margins, rng) if sizes else margins, frozen, k=k).order
    assert order[:k] == np.argsort(-strength)[:k].tolist()


@seeded
@given(**cases, share=st.sampled_from([0.01, 0.1, 0.5]), grades=st.integers(1, 3), batch=st.sampled_from([1, 6]))
def test_a_comparators_ties_keep_the_first_stage_order(n, k, seed, frozen, share, grades, batch):
    relevance = np.random.default_rng(seed).binomial(grades, share, n)
    order = ranked(np.subtract.outer(relevance, relevance), frozen, k=k, algorithm=f"bayes:batch={batch}").order
    assert order[:k] == np.argsort(-relevance, kind="stable")[:k].tolist()


def test_a_comparators_best_is_found_past_the_candidates_that_the_belief_holds():
    strength = -np.arange(2100.0)
    strength[-1] = 1
    ranking = duelrank.rank(lambda first, second: strength[first] - strength[second], n=2100, k=3)
    assert ranking.order[:3] == [2099, 0, 1]


def test_low_trust_is_not_overridden_by_consistency():
    margins = np.subtract.outer(*[np.random.default_rng(0).normal(size=100)] * 2)
    assert max(ranked(margins, algorithm="bayes:trust=0.001").order[:10]) < 20 < max(ranked(margins).order[:10])


def test_pure_noise_ends_in_the_first_stage_but_a_noisy_judge_is_still_heard():
    options = {"trials": 60, "seed": 11, "budgets": None}
    noise = duelrank.simulate("bayes", judge="bradley-terry:signal=0", **options)
    assert noise["harmed"][0] < 0.05
    noisy = duelrank.simulate("bayes", judge="bradley-terry", **options | {"budgets": 300})
    assert noisy["calls"][0] > 290
