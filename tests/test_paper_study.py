"""The paper study: against closed forms, the published files, and counts made outside it."""

import math

import numpy as np
import pandas as pd
import pytest
from printed import spoiled_text
from scipy import stats

import duelrank
from duelrank.experiments.framework import published
from duelrank.experiments.framework.cases import make_case
from duelrank.experiments.studies.paper.latency import count_batches
from duelrank.experiments.studies.paper.savings import against_sorts, calls_to_peak
from duelrank.experiments.studies.paper.scores import METRICS, Grouped, main_worlds, run_all
from duelrank.experiments.studies.paper.tables import CELLS, budgets_of, run_grid, table_1, to_completion
from duelrank.outputs.tables import read_table, write_table
from duelrank.paper_figs.redraw import draw
from duelrank.support.tidy import records, rows_where

N = 16


@pytest.fixture(scope="module")
def result():
    """The best of 16, with a judge that is never wrong and never ties."""
    options = {"ks": (1, 4), "batch_size": 3, "seconds_per_call": 2, "algorithms": "all-pairs"}
    return duelrank.study("paper", "perfect", "gaussian", n=N, k=1, trials=400, threads=1, progress=False, **options)


def is_plausible(hits, count, rate):
    return stats.binomtest(int(hits), count, rate).pvalue > 0.001


def test_savings_in_closed_form(result):
    """One knockout and one bubble pass both ask n - 1 questions."""
    savings = rows_where(result.tables["savings"], sort="bubble", as_published=False)
    assert savings["mohajer_calls"].tolist() == pytest.approx([N - 1] * 2)
    assert savings[["saving", "saving_low", "saving_high"]].to_numpy().tolist() == pytest.approx(
        np.c_[[2, 1]] * [1, 1, 1]
    )
    peak = records(result.tables["peak"], as_published=False, step=1)[0]
    assert (peak.bidirectional, peak.randomized, peak.saving) == (2 * (N - 1), N - 1, 0.5)


def test_a_perfect_judge_finishes_perfectly_at_every_k(result):
    for table in (result.tables["completion"], rows_where(result.tables["k_sweep"], budget=math.inf)):
        assert table.query("algorithm in ('heap', 'quick', 'mohajer', 'all-pairs')")["ndcg"].min() == pytest.approx(1)
    assert set(result.tables["k_sweep"]["k"]) == {1, 4}
    assert result.tables["results"]["published"].isna().all()  # not the paper's n and k


def test_latency_in_closed_form(result):
    """The knockout's rounds hold 8, 4, 2 and 1 calls: 3 + 2 + 1 + 1 batches of 3."""
    last = rows_where(result.tables["latency"], as_published=False, oracle="randomized", budget=10 * N)
    rows = {row.algorithm: (row.rounds, row.batches, row.seconds, row.seconds_unbatched) for row in records(last)}
    assert rows["mohajer"] == pytest.approx((4, 7, 14, 30))
    assert rows["bubble"] == pytest.approx((15, 15, 30, 30))
    assert rows["all-pairs"] == pytest.approx((1, 40, 80, 240))


@pytest.mark.parametrize("algorithm", ["mohajer", "pac", "quick", "heap"])
@pytest.mark.parametrize("as_published", [False, True])
def test_batches_are_those_that_a_live_judge_would_get(algorithm, as_published):
    margins, sizes = np.random.default_rng(0).normal(size=(20, 20)), []
    live = duelrank.Batched(lambda prompts: sizes.append(len(prompts)) or [margins[prompt] for prompt in prompts])
    choices = {"k": 4, "algorithm": algorithm, "oracle": "bidirectional", "as_published": as_published}
    duelrank.rank(live, n=20, budget=90, frozen=True, **choices)
    case = make_case(margins, "gaussian", 20, 4, 2, 0, threads=1, show=False)
    scores = run_all(case, case.worlds, {0: {**choices, "budgets": range(91)}}, 2, each_trial=True)[0]
    counted = count_batches(scores["calls"].values[0], scores["rounds"].values[0], 5)
    assert counted[0, -1] == sum(math.ceil(size / 5) for size in sizes)


def test_paired_tests_find_what_is_planted_and_nothing_else(result):
    table = rows_where(result.tables["significance"], as_published=False, algorithm="mohajer")
    halved = records(table, oracle="randomized", rival_oracle="bidirectional", budget=N)[0]
    assert halved.difference > 0 and halved.p_holm < 0.001 and halved.power > 0.9
    assert (rows_where(table, budget=math.inf)["p_holm"] == 1).all()


def test_the_stated_number_of_queries_gives_the_stated_power():
    tests = duelrank.study("paper", n=20, k=3, trials=2000, ks=3, threads=1, progress=False).tables["significance"]
    row = min(records(tests, as_published=False), key=lambda row: abs(np.nan_to_num(row.queries_needed, nan=1e9) - 150))
    queries, runs = int(row.queries_needed), 200
    case = make_case("like-flan-t5-xl", "trec-dl", 20, 3, 2, 1, threads=1, show=False)
    sides = {0: (row.algorithm, row.oracle), 1: (row.rival, row.rival_oracle)}
    plans = {key: {"algorithm": name, "oracle": oracle, "budgets": row.budget} for key, (name, oracle) in sides.items()}
    scores = run_all(case, case.worlds, plans, queries * runs, each_trial=True)
    differences = (scores[0]["ndcg"] - scores[1]["ndcg"]).values[0].reshape(runs, queries)
    # The study's own effect size is off by about 1 / sqrt(2000), so allow for three such errors.
    shift = 3 * math.sqrt(queries / 2000)
    low, high = stats.norm.cdf(stats.norm.ppf(0.8) + np.array([-shift, shift]))
    assert low < (stats.ttest_1samp(differences, 0, axis=1).pvalue < 0.05).mean() < high


def test_intervals_over_two_unequal_collections_cover():
    rng, runs, covered = np.random.default_rng(0), 100, np.zeros(2)
    case = make_case("perfect", "gaussian", 20, 3, 2, 0)

    def grouped(means):
        values = [
            rng.normal(mean, spread, (size, 1)) for mean, spread, size in zip(means, (5, 9), (30, 80), strict=True)
        ]
        return Grouped(values, [np.ones(30), np.ones(80)])

    for _ in range(runs):
        sort, own = (dict.fromkeys(METRICS, grouped(means)) for means in ((200, 400), (50, 150)))
        row = records(against_sorts(case, {cell: own if cell[2] == "mohajer" else sort for cell in CELLS}))[0]
        covered += row.saving_low <= 3 <= row.saving_high, row.mohajer_lead_low <= -200 <= row.mohajer_lead_high
    assert all(is_plausible(hits, runs, 0.95) for hits in covered), covered


def test_our_rule_for_a_peak_gives_the_papers_budgets():
    curves = np.array([published.TABLE_1[oracle, "mohajer"] for oracle in ("bidirectional", "randomized")]) / 100
    assert calls_to_peak(np.array(published.TABLE_1_BUDGETS), curves, curves[:, -1]).tolist() == [450, 250]


def test_the_published_figures_are_copied_right(data):
    for row in records(pd.read_csv(data / "paper/budget-curves.csv")):
        ours = published.TABLE_1[row.oracle, row.algorithm][published.TABLE_1_BUDGETS.index(row.budget)]
        assert ours == pytest.approx(100 * row.ndcg)
    for row in records(pd.read_csv(data / "paper/to-completion.csv")):
        ours = published.TO_COMPLETION[row.model, row.oracle, row.algorithm][
            published.COLLECTIONS.index(row.collection)
        ]
        assert ours == pytest.approx(100 * row.ndcg)


def test_table_1_is_the_mean_of_dl19_and_dl20_whatever_else_is_given(data):
    names = ("beir/touche2020", "trec-dl/dl20", "trec-dl/dl19")
    worlds = [duelrank.load_world(data / f"{name}.run", data / f"{name}.qrels") for name in names]
    case = make_case("like-flan-t5-xl", worlds, 100, 10, 100, 0, threads=1, show=False)
    grid = run_grid(case, main_worlds(case), budgets_of(case), case.trials)
    # PAC has not finished asking at 100 calls, so this cell is BM25's 49.27 for any judge.
    cell = records(table_1(case, grid), as_published=True, oracle="bidirectional", algorithm="pac", budget=100)[0]
    assert cell.residual == pytest.approx(0, abs=5e-5)
    ends = rows_where(to_completion(case, grid), as_published=True, oracle="randomized", algorithm="mohajer")
    assert ends["collection"].tolist() == ["touche2020", "dl20", "dl19"]
    assert ends["first_stage"].round(4).tolist() == [0.4422, 0.4796, 0.5058]
    assert ends["published"].tolist() == pytest.approx([0.272, 0.6763, 0.6873])


def test_figures_are_drawn_alike_from_the_saved_tables(result, tmp_path):
    for name, table in result.tables.items():
        write_table(table, tmp_path / f"{name}.csv")
    again = draw(
        result.command, {path.stem: read_table(path) for path in tmp_path.iterdir()}, result.settings, "column"
    )
    captions = {name: figure.caption for name, figure in result.figures().items()}
    assert len(captions) == 6 and captions == {name: figure.caption for name, figure in again.items()}
    assert [spoiled for figure in again.values() for spoiled in spoiled_text(figure)] == []
