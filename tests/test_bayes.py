"""The Bayesian ranker."""

import math

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank.algorithms.bayes.belief import FIRST, KINDS, PAIR
from duelrank.algorithms.plan import make_plan
from duelrank.algorithms.registry import built_in
from duelrank.algorithms.running import Runner, play_and_order
from duelrank.api.settings import make_setting
from duelrank.oracles.first_stage import rank_prior
from duelrank.oracles.judges.recorded import Recorded
from duelrank.sim.collection import Collection
from duelrank.sim.engine import run_settings
from duelrank.sim.tracing import trace


def margins(n=60, bias=0.6, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    strength = rng.normal(size=n) + 0.4 * rank_prior(np.arange(1, n + 1))
    return np.subtract.outer(strength, strength) + bias + noise * rng.normal(size=(n, n))


def played(matrix, budget, oracle="margin"):
    runner = Runner(make_plan(built_in("bayes:worth=0.0001"), oracle, 10, budget), Recorded(matrix), len(matrix))
    runner.run(play_and_order, runner.job)
    return runner, runner.state.belief  # the runner owns the belief's memory


def unit_of(belief):
    return belief.read("units", KINDS)[PAIR]


def mean_of(belief):
    return (
        belief.read("units", KINDS) @ belief.read("means", KINDS * belief.stride).reshape(KINDS, -1)[:, : belief.size]
    )


def paired_gain(algorithm, oracle, budget, rival, rival_oracle, rival_budget, trials=1000, **options):
    settings = [
        make_setting(algorithm, oracle, budgets=budget, trials=trials, **options),
        make_setting(rival, rival_oracle, budgets=rival_budget, trials=trials, **options),
    ]
    ours, theirs = run_settings(settings)
    return ours.minus(theirs)


def test_the_updates_equal_one_dense_solve_and_the_unit_maximises_the_likelihood():
    runner, belief = played(3 * margins(), 80)
    log, size = runner.oracle.log, belief.size
    (first, second), replies = log.read("shown", 160).reshape(80, 2).T, log.read("scores", 160)[::2]
    trend = np.concatenate([[0, 1], np.zeros(FIRST - 2), rank_prior(np.arange(1, size - FIRST + 1))])
    prior = np.diag([0.5**2, 0, 9, 9, 0.5**2, 0.5**2] + [1] * (size - FIRST)) + belief.trend_spread**2 * np.outer(
        trend, trend
    )
    design = np.eye(size)[first + FIRST] - np.eye(size)[second + FIRST] + np.eye(size)[0]
    precision = np.linalg.inv(design @ prior @ design.T + belief.noise**2 * np.eye(80))
    gain, start = prior @ design.T @ precision, belief.trend * trend
    covariance = belief.read("covariance", size * belief.stride).reshape(size, -1)[:, :size]
    assert covariance == pytest.approx(prior - gain @ design @ prior, abs=1e-4)
    assert mean_of(belief) == pytest.approx(start + gain @ (unit_of(belief) * replies - design @ start), abs=1e-3)

    def log_likelihood(unit):
        residual = unit * replies - design @ start
        return 80 * math.log(unit) - residual @ precision @ residual / 2

    assert log_likelihood(unit_of(belief)) > max(log_likelihood(unit_of(belief) * step) for step in (0.99, 1.01))


@pytest.mark.parametrize(("bias", "noise"), [(1.0, 0.15), (-1.0, 0.9)])
def test_it_finds_the_judges_bias_and_noise(bias, noise):
    _runner, belief = played(margins(bias=bias, noise=noise), 400)
    assert mean_of(belief)[0] / unit_of(belief) == pytest.approx(bias, abs=4 * noise / math.sqrt(400 / 2))
    assert 1 / 1.5 < belief.noise / unit_of(belief) / noise < 1.5


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_the_scale_of_the_margins_changes_nothing(scale):
    assert duelrank.rank(scale * margins()) == duelrank.rank(margins())


def test_a_function_of_bools_is_read_as_verdicts():
    matrix = margins() > 0
    assert duelrank.rank(lambda *prompt: matrix[prompt], n=60, frozen=True).order == duelrank.rank(matrix).order


def test_auto_is_bayes_with_margins_where_there_are_any():
    assert (duelrank.rank(margins()).algorithm, duelrank.rank(margins()).oracle) == ("bayes", "margin")
    assert duelrank.rank(margins() > 0).oracle == "one-way"


def test_it_stops_sooner_when_calls_must_be_worth_more():
    calls = [duelrank.rank(margins(), algorithm=f"bayes:worth={worth}").calls for worth in (1e5, 5, 0.05, 0.001)]
    assert calls[0] == 0 and calls == sorted(set(calls)) and calls[-1] < 60 * 59


def test_with_full_trust_it_finds_a_consistent_judges_top_k():
    for seed in range(10):
        matrix = margins(noise=0, seed=seed)
        order = duelrank.rank(matrix, algorithm="bayes:trust=1,worth=0.001").order
        assert set(order[:10]) == set(np.argsort(-matrix[:, 0])[:10])


def test_scores_matter_only_if_they_fall_with_rank():
    cliff = np.where(np.arange(60) < 15, 20.0, 5.0) - np.arange(60) / 100
    plain, informed, rising = (
        duelrank.rank(margins(), budget=0, algorithm="bayes:scores=1", scores=s) for s in (None, cliff, cliff[::-1])
    )
    assert plain.order == informed.order == rising.order == list(range(60))
    assert informed.top_k_probability[14] > plain.top_k_probability[14] + 0.04  # four sampling errors
    assert (rising.top_k_probability == plain.top_k_probability).all()


@pytest.mark.parametrize(("oracle", "budget"), [("margin", 60), ("one-way", 200)])
def test_its_top_k_probabilities_are_calibrated(oracle, budget):
    setting, rng = make_setting("bayes", oracle, budgets=budget), np.random.default_rng(0)
    stated, hit = [], []
    for trial in range(150):
        traced = trace(setting, trial)
        stated.append(traced.posterior.top_k_probability(10))
        hit.append(np.isin(np.arange(100), np.argsort(-traced.relevance - rng.uniform(0, 0.5, 100))[:10]))
    assert np.sum(stated, axis=1) == pytest.approx(10)
    stated, hit = np.ravel(stated), np.ravel(hit)
    bands = np.digitize(stated, [0.03, 0.1, 0.2, 0.4, 0.6])
    for band in np.unique(bands):
        chances = stated[bands == band]
        error = math.sqrt(np.sum(chances * (1 - chances))) / len(chances)
        assert abs(hit[bands == band].mean() - chances.mean()) < 0.02 + 4 * error


@pytest.mark.parametrize("judge", ["like-flan-t5-xl", "like-flan-t5-large", "like-flan-t5-xl:bias=-2"])
def test_a_hundred_margins_beat_the_papers_best(judge):
    assert paired_gain("bayes", "margin", 100, "mohajer:as_published=true", "randomized", None, judge=judge).low > 0


def test_a_third_of_the_calls_match_the_papers_best_on_real_lists(data):
    years = [
        duelrank.load_world(*(data / "trec-dl" / f"{y}.{kind}" for kind in ("run", "qrels"))) for y in ("dl19", "dl20")
    ]
    world = Collection(*(pd.concat([getattr(y, part) for y in years], ignore_index=True) for part in ("run", "qrels")))
    rival = "mohajer:as_published=true", "randomized", None
    assert paired_gain("bayes", "margin", 77, *rival, trials=97 * 60, world=world).mean > 0
    assert paired_gain("bayes", "one-way", 200, *rival, trials=97 * 30, world=world).mean > 0


def test_it_beats_the_papers_best_without_being_told_that_the_first_stage_is_useless():
    options = {"world": "trec-dl:quality=0", "judge": "like-flan-t5-xl:lexical=0"}
    assert paired_gain("bayes", "margin", 150, "mohajer:as_published=true", "randomized", None, **options).low > 0


def test_the_first_stage_weighs_more_where_the_judge_sees_more_trend_and_is_less_consistent():
    def weight(trend, noise):
        rng, prior = np.random.default_rng(0), rank_prior(np.arange(1, 101))
        strength = rng.normal(size=100) + trend * prior
        matrix = np.subtract.outer(strength, strength) + noise * rng.normal(size=(100, 100))
        posterior = duelrank.rank(matrix, budget=200).posterior
        return posterior.first_stage[0] / (posterior.mean - posterior.first_stage)[:20].std() / prior[0]

    assert weight(0, 0.05) < weight(0, 0.5) < weight(0.4, 0.5) < weight(0.8, 0.5)


@pytest.mark.parametrize("algorithm", ["bayes", "mixed"])
def test_it_does_no_harm_to_a_strong_first_stage(data, algorithm):
    world = duelrank.load_world(data / "trec-dl" / "dl19.e5.run", data / "trec-dl" / "dl19.qrels")
    judge, budgets = data / "scores" / "dl19.e5.flan-t5-xl.tsv.gz", [1000, 3000, 6000, 13_000, None]
    options = {"unit": "tokens", "trials": 4 * 43, "progress": False}
    assert (duelrank.simulate(algorithm, judge=judge, world=world, budgets=budgets, **options)["gain"] > 0).all()


def test_low_trust_keeps_a_poor_judge_from_doing_harm():
    options = {"judge": "like-flan-t5-base", "trials": 400}
    assert paired_gain("mohajer", "randomized", None, "first-stage", "auto", 0, **options).high < -0.1
    assert paired_gain("bayes:trust=0.02", "margin", None, "first-stage", "auto", 0, **options).low > -0.01
    assert duelrank.rank(margins(), algorithm="bayes:trust=0").calls == 0


def test_a_batch_is_one_round():
    ranking = duelrank.rank(margins(), algorithm="bayes:batch=10", budget=50)
    assert (ranking.calls, ranking.rounds) == (50, 5)
