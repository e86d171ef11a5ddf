import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from planted import covers, planted_world

import duelrank
from duelrank.api.settings import resolve_judge, resolve_world
from duelrank.experiments.framework import crossings
from duelrank.experiments.framework.cases import make_case
from duelrank.experiments.framework.conditions import first_stages, noisier
from duelrank.experiments.studies.warmup.laws import fit_laws, ruled_out
from duelrank.experiments.studies.warmup.scan import find_thresholds, first_pass, horizon, scan
from duelrank.support.tidy import records, rows_where

SMALL = {"ns": [12], "ks": [2], "noises": [1], "qualities": [1], "phase_noises": [1], "progress": False}


def run_scan(n, k, trials, seed=0, published=False, world="trec-dl", judge="like-flan-t5-xl"):
    case = make_case(judge, world, n, k, trials, seed, threads=1, show=False)
    mohajer, *sorts = (
        case.setting(spec, "randomized", as_published=published, groups=50) for spec in ("mohajer", "heap", "bubble")
    )
    return case, scan(case, [mohajer], sorts, 0.01)


def test_thresholds_of_planted_curves():
    budgets = np.arange(101)
    ranker = np.clip(budgets - 10, 0, 40) / 100  # a point a call from call 10, ending 40 points up
    ranker[20] = 0  # "stays ahead" must wait for the dip
    sort = np.clip(budgets * 0.51, 0, 45) / 100
    found = find_thresholds(budgets, [np.tile(ranker, (3, 1))], [np.tile(sort, (3, 1))], 0.01)[0]
    assert found[:, 0].tolist() == [21, 30, 46, 21, 79]
    assert (found == found[:, :1]).all()

    flat = find_thresholds(budgets, [np.full((3, 101), 0.009)], [np.zeros((3, 101))], 0.01)
    assert np.isinf(flat).all()


def test_the_planted_warm_up_is_the_knockout():
    """With k = 1 the published code shows nothing new until its one knockout, of n - 1 matches, has ended."""
    world = planted_world([[5], [17], [9], [30]], n=37)
    result = duelrank.study("warmup", "perfect", world, n=37, k=1, trials=4, **SMALL)
    found = rows_where(result.tables["results"], n=37, algorithm="mohajer", mode="as published", threshold="ahead")
    assert {row.oracle: (row.budget, row.low, row.high) for row in records(found)} == {
        "randomized": (36, 36, 36),
        "bidirectional": (71, 71, 71),  # the paper overruns an odd budget
    }
    assert "needs 36 [36, 36] calls before it stays 1 point ahead" in result.report
    assert "over the 4 queries" in result.report


def test_a_useless_judge_has_no_threshold_and_loses_to_the_first_stage():
    result = duelrank.study("warmup", "bradley-terry:signal=0", "gaussian:quality=0.9", 20, 3, trials=400, **SMALL)
    assert np.isinf(rows_where(result.tables["results"], algorithm="mohajer")["budget"]).all()
    assert "no warm-up is long enough" in result.report and "| not reached " in result.report
    last = records(result.tables["phases"], field="sound defaults", budget=200)[0]
    assert (last.winner, last.gain) == ("first-stage", 0)
    assert last.p_holm < 0.05
    assert set(result.figures()) == {"curves", "grid", "phases"}


@pytest.mark.parametrize(("n", "k", "published"), [(60, 20, True), (60, 20, False), (40, 3, True)])
def test_refinement_finds_what_running_every_budget_finds(n, k, published):
    case, found = run_scan(n, k, 500, published=published)
    every = np.arange(horizon(n, k) + 1)
    assert len(first_pass(n, k, "randomized", 50)) < len(every) / 2
    settings = [
        case.setting(own.algorithm.spec, own.oracle, as_published=published, budgets=every, groups=50)
        for own in found.settings
    ]
    curves = [crossings.with_resamples(own.by_group("gain"), own.weights, 0) for own in case.run(settings)]
    assert found.thresholds[..., 0].tolist() == find_thresholds(every, curves[:1], curves[1:], 0.01)[..., 0].tolist()


def test_intervals_cover_a_planted_crossing_and_no_more_than_they_must():
    random, budgets, hits = np.random.default_rng(0), np.arange(400), []
    for seed in range(400):
        groups = budgets / 2000 + random.normal(0, 0.1, (50, 1))
        found = crossings.stays_from(budgets, crossings.with_resamples(groups, None, seed), 0.1)
        _, low, high = crossings.with_interval(found)
        hits.append(low <= 200 <= high)
    assert covers(hits)
    assert np.mean(hits) < 0.985


def test_intervals_cover_in_the_simulator():
    truth = run_scan(20, 3, 100_000, seed=10**6)[1].thresholds[0, :, 0]
    found = np.array([run_scan(20, 3, 500, seed)[1].thresholds[0] for seed in range(100)])
    hits = (found[:, :, 1] <= truth) & (truth <= found[:, :, 2])
    assert all(map(covers, hits.T))


def test_on_a_collection_more_trials_do_not_shrink_the_interval():
    world = planted_world([[rank] for rank in range(0, 30, 3)], n=30)
    tables = [run_scan(30, 1, trials, world=world, judge="perfect")[1].threshold_table({}) for trials in (10, 10_000)]
    few, many = (rows_where(table, threshold="half_gain")[["budget", "low", "high"]].to_numpy()[0] for table in tables)
    assert few.tolist() == many.tolist()
    assert few[1] < few[2]


@pytest.mark.parametrize(
    ("low", "high", "oracle", "expected"),
    [
        (90, 100, "randomized", ["k x k"]),
        (7, 12, "randomized", ["n - k", "n + k"]),
        (0, 100, "randomized", []),
        (150, 160, "randomized", ["k x k", "n - k"]),
        (90, 100, "bidirectional", ["k x k", "n - k", "n + k"]),
        (140, math.inf, "randomized", ["k x k"]),
    ],
)
def test_a_law_is_ruled_out_only_by_the_whole_interval(low, high, oracle, expected):
    assert ruled_out(SimpleNamespace(n=100, k=3, oracle=oracle, low=low, high=high)) == expected


def test_the_peak_of_noise_is_no_lead_and_a_planted_one_is():
    random, bump = np.random.default_rng(0), np.exp(-(np.linspace(-3, 3, 60) ** 2))

    def lead(height, seed):
        return crossings.largest(crossings.with_resamples(height * bump + random.normal(size=(43, 60)), None, seed))

    noise, planted = (np.array([lead(height, seed) for seed in range(150)]) for height in (0, 1))
    assert noise[:, 0].min() > 0.1 and covers(noise[:, 1] <= 0)
    assert (planted[:, 1] > 0).all() and covers((planted[:, 1] <= 1) & (planted[:, 2] >= 1))


def planted_grid(law):
    sizes = [(n, k) for n in (20, 50, 100, 300, 1000) for k in (1, 3, 10, 20, 50) if 2 * k <= n]
    labels = {"mode": "m", "algorithm": "a", "oracle": "randomized", "threshold": "ahead", "noise": 1, "quality": 1}
    return pd.DataFrame([labels | {"n": n, "k": k, "budget": float(law(n, k))} for n, k in sizes])


@pytest.mark.parametrize(
    ("law", "formula", "exact"),
    [
        (lambda n, k: n - k, "1 n - 1 k", ["n - k", "fitted"]),
        (lambda n, k: k * k, "1 k^2", ["k x k", "fitted"]),
        (lambda n, k: 2 * n + 7 * k, "2 n + 7 k", ["fitted"]),
    ],
)
def test_a_planted_law_is_recovered(law, formula, exact):
    laws, _ = fit_laws(planted_grid(law))
    assert records(laws, law="fitted")[0].formula == formula
    assert laws.loc[laws["worst_error"] < 1e-9, "law"].tolist() == exact


def test_held_out_points_do_not_reach_the_fit():
    grid = planted_grid(lambda n, k: 2 * n + 7 * k)
    held_out = rows_where(fit_laws(grid)[1], law="fitted")["held_out"].to_numpy(bool)
    grid.loc[held_out, "budget"] *= 1.25
    grid.loc[np.flatnonzero(~held_out)[3], "budget"] = 1  # and one wild point does not spoil it
    (fitted,) = records(fit_laws(grid)[0], law="fitted")
    assert (fitted.formula, fitted.within_tolerance) == ("2 n + 7 k", 0)
    assert fitted.median_error == pytest.approx(0.2)


def test_noise_and_quality_scale_the_given_judge_and_world():
    assert noisier(resolve_judge("bradley-terry"), [2])[2].signal == 0.5
    assert noisier(resolve_judge("uniform:p=0.9"), [2])[2].p == pytest.approx(0.75)  # odds of 9 become 3
    assert list(noisier(resolve_judge("perfect"), [2])) == [1]
    worlds = first_stages(resolve_world("gaussian:quality=0.8"), [0.5, 2])
    assert [world.quality for world in worlds.values()] == [0.4, 0.8, 1]


def test_extra_algorithms_and_the_crossed_grid():
    options = SMALL | {"noises": [2], "crossed": True, "oracles": "one-way", "algorithms": ["pac:m=2"]}
    results = duelrank.study("warmup", n=10, k=3, trials=20, **options).tables["results"]
    points = rows_where(results, algorithm="pac:m=2")[["n", "k", "noise"]]
    assert set(points.itertuples(index=False, name=None)) == {(10, 3, 1), (10, 3, 2), (12, 2, 1), (12, 2, 2)}
    assert math.isfinite(results["final_gain"].sum())
