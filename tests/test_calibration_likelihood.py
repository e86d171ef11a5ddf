"""The likelihood against closed forms, choix and the simulator's sampler."""

import choix
import jax
import numpy as np
import pandas as pd
import pytest
from samples import synthetic_sample
from scipy import integrate, optimize, special, stats

import duelrank
from duelrank.oracles.first_stage import rank_prior
from duelrank.sim.calibration.calibrate import read_design
from duelrank.sim.calibration.estimate import NAMES, Problem
from duelrank.sim.calibration.fit import LOGISTIC_VARIANCE
from duelrank.sim.calibration.likelihood import _fresh_verdicts
from duelrank.sim.calibration.optimise import Box, climb, reach

JUDGE = {
    **{"signal": 1.0, "lexical": 0.4, "misread": 1.1, "bias": 0.6, "query_bias": 0.3, "item_bias": 0.25},
    **{"weak_bias": 0.15, "cycles": 0.45, "order_noise": 0.3, "temperature": 0.0, "saturation": 0.0},
}


def likelihood_at(judge, design):
    """The log likelihood as a function of Theta, the judge's Theta, and the log of the margins' unit."""
    problem = Problem(design, {} if judge["temperature"] else {"temperature": 0}, tie_noise=False)
    theta = np.array([problem.units.to_theta(name, judge.get(name, 0)) for name in NAMES])
    return problem.likelihood(problem.groups), theta, np.log(problem.units.unit)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def test_margins_match_one_big_normal_and_its_numerical_gradient():
    judge = JUDGE | {"temperature": 0.2, "saturation": 0.2}
    table, labels = synthetic_sample(judge, queries=2, n=5, prompts=12, repeats=3)
    table = table.sample(frac=0.6, random_state=0)
    expected = 0.0
    for query_id, calls in table.groupby("query_id"):
        own = labels.run["query_id"] == query_id
        first, second = (np.eye(5)[calls[side].astype(int)] for side in ("first", "second"))
        both, gap = first + second, first - second
        load = gap - judge["weak_bias"] * both
        known = judge["signal"] * labels.qrels["relevance"][own] + judge["lexical"] * rank_prior(
            labels.run["rank"][own]
        )
        same_pair = both @ both.T == 2
        covariance = judge["misread"] ** 2 * load @ load.T + judge["query_bias"] ** 2
        covariance += judge["item_bias"] ** 2 * both @ both.T + judge["order_noise"] ** 2 * same_pair
        covariance += judge["cycles"] ** 2 * same_pair * (gap @ gap.T) / 2
        covariance += judge["temperature"] ** 2 * LOGISTIC_VARIANCE * np.eye(len(calls))
        squashed = judge["saturation"] * calls["margin"].to_numpy()
        normal = stats.multivariate_normal(load @ known.to_numpy() + judge["bias"], covariance)
        expected += normal.logpdf(np.arctanh(squashed) / judge["saturation"]) - np.log1p(-(squashed**2)).sum()
    likelihood, theta, log_unit = likelihood_at(judge, read_design(table, labels))
    value, scores = likelihood(theta)
    assert value - len(table) * log_unit == pytest.approx(expected, abs=1e-5)
    numerical = [(likelihood(theta + h)[0] - likelihood(theta - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(theta))]
    assert scores.sum(axis=0) == pytest.approx(numerical, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "has_margins"),
    [({"saturation": 0.3}, True), ({"temperature": 0.3}, False)],
    ids=["margins", "verdicts"],
)
def test_the_samplers_draws_have_a_mean_score_of_zero_only_at_its_own_parameters(changes, has_margins):
    judge = JUDGE | changes
    sample = synthetic_sample(judge, 600, n=8, prompts=30, repeats=2 - has_margins, has_margins=has_margins, seed=1)
    likelihood, theta, _ = likelihood_at(judge, read_design(*sample))
    active = [NAMES.index(name) for name in judge if judge[name]]

    def z_scores(at):
        scores = likelihood(at)[1][:, active]
        return scores.sum(axis=0) / np.sqrt((scores**2).sum(axis=0))

    assert np.abs(z_scores(theta)).max() < 3.5
    for place, index in list(enumerate(active))[:: 1 if has_margins else 4]:
        assert z_scores(theta * np.where(np.arange(len(theta)) == index, 0.2, 1))[place] > 3.5, NAMES[index]


def test_fresh_verdicts_are_integrated_from_soft_to_sharp():
    cases = [
        (mean, temperature, wins, calls)
        for mean in (-6.0, -2.5, -1.0, 0.3, 1.7, 4.0)
        for temperature in (0.01, 0.3, 5.0)
        for wins, calls in ((1, 1), (1, 2), (0, 5), (60, 200))
    ]
    mean, temperature, wins, calls = np.array(cases, float).T[:, :, None]
    found = np.hstack(jax.jit(_fresh_verdicts)(mean, np.ones_like(mean), wins, calls, temperature))
    x = np.linspace(-13, 13, 60_001)
    for (mean, temperature, wins, calls), (log_probability, centre, variance) in zip(cases, found, strict=True):
        log_verdicts = wins * x / temperature + calls * special.log_expit(-x / temperature)
        mass = np.exp(log_verdicts + stats.norm.logpdf(x, mean) - log_probability)
        assert integrate.trapezoid(mass, x) == pytest.approx(1, abs=0.01)
        assert np.average(x, weights=mass) == pytest.approx(centre, abs=0.02 * np.sqrt(variance))
        assert np.average((x - centre) ** 2, weights=mass) == pytest.approx(variance, rel=0.05)


def test_plain_bradley_terry_agrees_with_choix():
    random = np.random.default_rng(0)
    truth, pairs = random.normal(size=12), np.array([random.choice(12, 2, replace=False) for _ in range(6000)])
    first_wins = random.random(len(pairs)) < special.expit(truth[pairs[:, 0]] - truth[pairs[:, 1]])
    table = pd.DataFrame({"query_id": 0, "first": pairs[:, 0], "second": pairs[:, 1], "margin": 2 * first_wins - 1})
    absent = ("bias", "query_bias", "item_bias", "weak_bias", "cycles", "order_noise")
    fit = duelrank.calibrate(table, fixed=dict.fromkeys(absent, 0) | {"temperature": 1})
    ours = fit.strengths.set_index(fit.strengths["doc_id"].astype(int))["strength"].sort_index().to_numpy()
    outcomes = np.where(first_wins[:, None], pairs, pairs[:, ::-1]).tolist()
    spread = fit.uncertainty.values()["misread"]
    assert ours == pytest.approx(choix.opt_pairwise(12, outcomes, alpha=0.5 / spread**2), abs=0.01)
    assert ours == pytest.approx(choix.ilsr_pairwise(12, outcomes), abs=0.04)
    assert spread == pytest.approx(truth.std(), rel=0.1)


def test_profile_limits_match_the_closed_form_of_a_normal_sample():
    x = np.random.default_rng(0).normal(1, 0.5, 9)

    def log_likelihood(point):
        mean, variance = point
        squares = ((x - mean) ** 2).sum()
        gradient = np.array([(x - mean).sum() / variance, (squares / variance - len(x)) / (2 * variance)])
        return -(len(x) * np.log(variance) + squares / variance) / 2, gradient

    box = Box(np.array([-30, 1e-4]), np.array([30, 1e3]), np.full(2, 0.03))
    peak = climb(log_likelihood, np.array([0.0, 1.0]), box)
    assert peak.point == pytest.approx([x.mean(), x.var()], rel=0.03)
    means, variances = (
        [reach(log_likelihood, peak, box, lambda at, i=i: (at[i], np.eye(2)[i]), z) for z in (-2, 2)] for i in (0, 1)
    )
    half_width = x.std() * np.sqrt(np.expm1(4 / len(x)))
    assert np.array(means) - x.mean() == pytest.approx([-half_width, half_width], rel=0.02)
    ratios = [optimize.brentq(lambda r: len(x) * (np.log(r) + 1 / r - 1) - 4, *ends) for ends in ((0.01, 1), (1, 99))]
    assert variances == pytest.approx(x.var() * np.array(ratios), rel=0.02)
