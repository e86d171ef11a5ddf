import math

import numpy as np
import pytest
from planted import covers, planted_world

import duelrank
from duelrank.experiments.framework.crossings import may_be_best, shortfall
from duelrank.experiments.studies.pac_m import multipliers
from duelrank.support.tidy import records, rows_where

SMALL = {"noises": [1], "qualities": [1], "anchors": [0], "oracles": ["randomized"], "progress": False}
PAPER = {"mode": "sound defaults", "placement": "spread"}


def planted(ranks, **options):
    return duelrank.study("pac-m", "perfect", planted_world([ranks] * 3, 16), 16, 2, trials=3, **SMALL | options)


def test_the_planted_m_is_found():
    """The relevant candidate enters the pool at m = 5, and no larger m can add anything."""
    result = planted([9])
    (best,) = records(result.tables["best"], budget=math.inf, **PAPER)
    assert (best.m, best.m_low, best.verdict) == (5, 5, "not defensible")
    assert best.shortfall == pytest.approx(1)
    losses = rows_where(result.tables["results"], budget=math.inf, **PAPER)
    assert losses["pool_loss"].tolist() == pytest.approx([1] * 4 + [0] * 4)
    assert "**m = 3 falls more than 1 point short of the best m" in result.report


def test_m_3_is_defensible_where_the_pool_holds_everything():
    (best,) = records(planted([4]).tables["best"], budget=math.inf, **PAPER)
    assert (best.m, best.shortfall_high, best.verdict) == (3, 0, "defensible")


def test_each_loss_has_its_planted_size():
    """One call changes nothing, as published: of three relevant candidates one is second and two are far down."""
    rows = rows_where(planted([1, 7, 12], budgets=[1]).tables["results"], mode="as published", budget=1)
    ideal = 1 + 1 / math.log2(3)
    small, large = (records(rows, m=m, placement="spread")[0] for m in (2, 4))
    assert (small.pool_loss, small.selection_loss) == pytest.approx((1 - 1 / ideal, 0), abs=1e-8)
    assert (large.pool_loss, large.selection_loss) == pytest.approx((0, 1 - 1 / ideal), abs=1e-8)
    assert large.ordering_loss == pytest.approx((1 - 1 / math.log2(3)) / ideal)


def test_results_are_simulate_s_and_the_losses_add_up():
    shared = {"n": 20, "k": 4, "trials": 300, "seed": 5, "progress": False}
    result = duelrank.study("pac-m", **SMALL | shared | {"budgets": [40], "noises": [2]})
    rows = rows_where(result.tables["results"], noise=1)
    perfect = duelrank.simulate("all-pairs", "one-way", "perfect", budgets=None, **shared)["ndcg"][0]
    total = rows[["ndcg", "pool_loss", "selection_loss", "ordering_loss"]].sum(axis=1)
    assert total.to_numpy() == pytest.approx(perfect)
    direct = duelrank.simulate("pac:m=4,placement=pool", "randomized", budgets=40, as_published=True, **shared)
    (row,) = records(rows, mode="as published", m=4, placement="pool", budget=40)
    assert row.ndcg == pytest.approx(direct["ndcg"][0])


@pytest.mark.parametrize("means", [[0, 0, 0, 0, 0, 0.01], [0, 0.1, 0.2, 0.3, 0.35, 0.4], [0, 0, 0, 0, 0, 1]])
def test_the_best_m_and_the_shortfall_are_covered(means):
    samples = np.random.default_rng(0).normal(means, 1, (400, 40, 6))
    sets, gaps = [may_be_best(own) for own in samples], [shortfall(own, 2) for own in samples]
    assert covers([own[-1] for own in sets])
    assert covers([low <= max(means) - means[2] <= high for _, low, high, _ in gaps])
    if max(means) == 1:
        assert np.mean([own.sum() for own in sets]) < 1.5


def test_no_shortfall_is_seldom_significant():
    samples = np.random.default_rng(1).normal(0, 1, (600, 40, 10))
    assert covers([shortfall(own, 2)[3] >= 0.05 for own in samples])


def test_multipliers_run_from_1_to_everything():
    assert multipliers(100, 10) == list(range(1, 11))
    assert multipliers(15, 10) == [1, 2, 3]
    assert multipliers(1000, 1)[-1] == 1000
    assert len(multipliers(20_000, 1)) < 50


def test_no_m_is_crowned_for_returning_the_first_stage():
    """The first stage is perfect and the judge is perverse, so an m that cannot finish does best."""
    world = planted_world([[0, 1]] * 3, 16)
    result = duelrank.study("pac-m", "perfect:signal=-1", world, 16, 2, trials=30, **SMALL | {"budgets": [30]})
    (row,) = records(result.tables["best"], mode="as published", placement="spread", budget=30)
    assert (row.gain, row.verdict) == (0, "PAC does not help") and row.paper_gain < 0
    assert result.tables["best"]["m"].isna().all() and result.tables["tuned"]["m"].isna().all()
    assert "PAC does not help at any budget" in result.report
    assert "is within" not in result.report and "nan" not in result.report
    assert len(result.figures()) == 4


def test_a_gain_within_the_tolerance_crowns_no_m():
    (best,) = records(planted([1], tolerance=50).tables["best"], budget=math.inf, **PAPER)
    assert best.gain == pytest.approx(1 - 1 / math.log2(3)) and math.isnan(best.m)


def test_pac_may_help_at_one_budget_and_not_at_another():
    result = planted([4], budgets=[1])
    rows = records(result.tables["best"], mode="as published", placement="spread")
    assert [row.verdict for row in rows] == ["PAC does not help", "defensible"]
