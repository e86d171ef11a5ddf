"""The reciprocity study's simulated parts, on judges whose answers are known."""

import math

import numpy as np
import pytest
from printed import spoiled_text
from scipy import integrate, stats
from scipy.special import expit

import duelrank
from duelrank.experiments.framework.cases import make_case
from duelrank.experiments.studies.reciprocity.equivalence import FAILS, PASSES, equivalence
from duelrank.experiments.studies.reciprocity.judges import Subject, unbiased
from duelrank.experiments.studies.reciprocity.probe import Answers, ask_pairs
from duelrank.experiments.studies.reciprocity.shrinkage import exact_preference, preferences, shrinkage
from duelrank.experiments.studies.reciprocity.top_k import oracle_map
from duelrank.oracles.judges.presets import SyntheticJudge
from duelrank.outputs.tables import read_table, write_table
from duelrank.paper_figs.redraw import draw
from duelrank.support.errors import InputError
from duelrank.support.tidy import records, rows_where

SMALL = {"n": 20, "k": 3, "progress": False, "threads": 1}


def case_of(seed=0, trials=500, world="gaussian", threads=1):
    return make_case("perfect", world, 20, 3, trials, seed, threads=threads, show=False)


def is_plausible(hits, count, rate):
    return stats.binomtest(int(hits), count, rate).pvalue > 0.001


@pytest.fixture(scope="module")
def result():
    options = {"margin": 0.1, "biases": (0, 1, 50), "noises": (1, 2), "cache": 1}
    return duelrank.study("reciprocity", "perfect:misread=1,bias=0.8", trials=2000, **SMALL, **options)


def test_the_coin_passes_and_the_negative_controls_fail(result):
    table = result.tables["equivalence"]
    assert set(rows_where(table, oracle="randomized")["verdict"]) == {PASSES}
    assert set(rows_where(table, oracle="bidirectional")["verdict"]) == {PASSES}
    for oracle in ("one-way", "bidirectional, as published"):
        assert set(rows_where(table, oracle=oracle).query("judge != 'no bias'")["verdict"]) == {FAILS}
    assert records(table, judge="no bias", oracle="one-way")[0].verdict == PASSES
    assert list(rows_where(table, judge="always first")["excess"].round(1)) == [0, 1, -1, 0]
    assert table["power"].min() > 0.9
    assert "tests only the coin" in result.report


def test_biases_that_cancel_on_average_still_fail(result):
    row = records(result.tables["equivalence"], judge="bias by item", oracle="one-way")[0]
    assert abs(row.excess) < row.excess_high - row.excess_low and row.verdict == FAILS


def test_a_planted_excess_is_recovered_on_any_number_of_threads():
    judge = SyntheticJudge(signal=0, bias=0.5, temperature=1)
    one, two = (ask_pairs(case_of(threads=threads), judge, "one-way", 60, 50, 400) for threads in (1, 2))
    assert np.array_equal(one.forward, two.forward)
    found = equivalence(one, 0.02)
    assert abs(found["excess"] - (2 * expit(0.5) - 1)) < found["excess_high"] - found["excess_low"]


@pytest.mark.parametrize("excess", [0, 0.03])
def test_the_equivalence_test_has_its_stated_power_and_level(excess):
    rng, runs = np.random.default_rng(0), 300

    def draw():
        chances = np.array([[0.5 + excess], [0.5], [0.5]])
        forward, backward = rng.binomial(110, chances, (3, 50)) / 110, rng.binomial(110, 0.5, (3, 50)) / 110
        return equivalence(Answers(np.arange(3), forward, backward), 0.03)

    found = [draw() for _ in range(runs)]
    passes = sum(one["verdict"] == PASSES for one in found)
    if excess:  # one pair right on the margin
        assert stats.binomtest(passes, runs, 0.05, alternative="greater").pvalue > 0.001
    else:
        assert is_plausible(passes, runs, np.mean([one["power"] for one in found]))


@pytest.mark.parametrize(("temperature", "drift"), [(1, 0), (1, 0.5), (0.1, 2), (0, 1)])
def test_the_exact_preference_agrees_with_integration(temperature, drift):
    def first_wins(margin):
        if not temperature:
            return stats.norm.cdf(margin / drift)
        return integrate.quad(lambda z: stats.norm.pdf(z) * expit((margin + drift * z) / temperature), -9, 9)[0]

    found = exact_preference(SyntheticJudge(temperature=temperature, drift=drift), np.array([1.5]), np.array([0.2]))
    assert found[0] == pytest.approx((first_wins(1.5) - first_wins(0.2)) / 2, abs=2e-4)


def test_the_kept_preference_is_covered_at_the_stated_rate():
    """A frozen judge keeps a pair if its gap, which is normal with variance 2, is wider than the bias."""
    judge, truth = SyntheticJudge(signal=0, misread=1, bias=1), 2 * stats.norm.cdf(-1 / math.sqrt(2))
    found = [shrinkage(preferences(case_of(seed), Subject(judge, unbiased(judge)))) for seed in range(150)]
    assert is_plausible(sum(one["kept_low"] <= truth <= one["kept_high"] for one in found), 150, 0.95)
    assert is_plausible(sum(one["kept_error_low"] <= 0 <= one["kept_error_high"] for one in found), 150, 0.95)


def test_signs_are_erased_by_a_frozen_judge_and_reversed_only_by_a_boost_in_one_slot(result):
    rows = {row.judge: row for row in records(result.tables["shrinkage"])}
    assert all(abs(row.kept_error) < row.kept_error_high - row.kept_error_low for row in rows.values())
    assert (rows["always first"].kept_exact, rows["always first"].sign_erased) == pytest.approx((0, 1))
    assert rows["no bias"].kept_exact == pytest.approx(1)
    assert [rows[name].sign_kept for name in ("constant bias", "bias by item")] == pytest.approx([1, 1])
    assert 0 < rows["constant bias, frozen"].sign_erased < 1
    assert [name for name, row in rows.items() if row.seen_reversed] == ["bias by item and slot"]
    assert rows["bias by item and slot"].seen_reversed <= rows["bias by item and slot"].sign_reversed


def test_a_judge_without_bias_changes_no_top_k():
    tables = duelrank.study("reciprocity", "perfect:misread=1", trials=50, parts=3, biases=0, noises=1, **SMALL).tables
    assert (tables["top_k"]["change"] == 0).all() and (tables["top_k"]["shared"].round(9) == 1).all()
    assert (rows_where(tables["oracle_map"], budget=math.inf)["advantage"] == 0).all()


def test_the_map_finds_both_oracles_winning(result):
    cells = rows_where(result.tables["oracle_map"], algorithm="mohajer", as_published=False, noise=1)
    assert records(cells, bias=0, budget=40)[0].advantage_low > 0  # the same answers at half the price
    swamped = records(cells, bias=50, budget=math.inf)[0]  # every pair flips, so bidirectional keeps the first stage
    first_stage = duelrank.simulate("first-stage", "one-way", n=20, k=3, budgets=0, trials=1000, progress=False)
    assert swamped.ndcg_bidirectional == pytest.approx(first_stage["ndcg"][0]) and swamped.advantage_high < 0


def test_the_map_covers_a_true_difference_of_zero():
    """The judge knows nothing and the first stage is random, so every order is as good as any other."""
    grid = {"biases": (1,), "noises": (1,)}

    def cell(seed):
        case = make_case("perfect:signal=0", "gaussian:quality=0", 6, 2, 100, seed, options=grid, threads=1, show=False)
        return records(oracle_map(case), algorithm="mohajer", as_published=False, budget=math.inf)[0]

    assert is_plausible(sum(row.advantage_low <= 0 <= row.advantage_high for row in map(cell, range(60))), 60, 0.95)


def test_a_cache_spares_reciprocity_but_stops_repeats_from_averaging(result):
    rows = {row.judge: row for row in records(result.tables["dependent_pairs"])}
    assert {row.verdict for row in rows.values()} == {PASSES}
    assert rows["cache"].stray_variance_low > 0.01 > 100 * abs(rows["independent calls"].stray_variance)
    assert rows["cache"].seen_reversed > 0 == rows["independent calls"].seen_reversed
    assert rows["drift"].kept_high < rows["independent calls"].kept_low
    repeats = records(result.tables["dependent_top_k"], judge="cache", measure="gain from five repeats")[0]
    assert repeats.change < 0 and repeats.p_holm < 0.05


def test_figures_are_drawn_alike_from_the_saved_tables(result, tmp_path):
    for name, table in result.tables.items():
        write_table(table, tmp_path / f"{name}.csv")
    again = draw(
        result.command, {path.stem: read_table(path) for path in tmp_path.iterdir()}, result.settings, "column"
    )
    captions = {name: figure.caption for name, figure in result.figures().items()}
    assert len(captions) == 7 and captions == {name: figure.caption for name, figure in again.items()}
    assert [spoiled for figure in again.values() for spoiled in spoiled_text(figure)] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [({"judge": "uniform"}, "without position bias"), ({"parts": 5}, "--judgements"), ({"n": 1}, "2 candidates")],
)
def test_what_cannot_be_studied_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        duelrank.study("reciprocity", **options)
