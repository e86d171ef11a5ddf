import numpy as np
import pytest
from planted import planted_world
from printed import assert_printable, spoiled_text
from scipy import stats

import duelrank
from duelrank.experiments.studies.frontier.choosing import held_out
from duelrank.experiments.studies.frontier.report import finding
from duelrank.outputs.markdown import tables_in
from duelrank.support.tidy import levels, records, rows_where

SIZES = {"n": 12, "k": 3, "trials": 60, "threads": 1, "progress": False}
PAIRWISE = ["first stage", "bayes", "anchor", "the paper's rankers"]


@pytest.fixture(scope="module")
def result():
    return duelrank.study("frontier", algorithms=["tournament", "cascade"], budgets=[800, 3_000], rounds=2, **SIZES)


def test_choosing_among_noise_gains_nothing():
    values = np.random.default_rng(0).normal(size=(40, 30, 2_000))
    means = held_out(values, values, np.ones(40), 0).mean(axis=0)
    assert abs(means.mean()) < 4 * stats.sem(means)
    assert values.mean(axis=0).max(axis=0).mean() > 0.3  # as hindsight would have it


def test_a_groups_own_scores_do_not_choose_its_setting():
    values = np.zeros((9, 2, 1))
    values[:, 0], values[4, 1] = 1, 1_000
    assert held_out(values, values, np.ones(9), 0)[4, 0] == pytest.approx(1)


def test_every_family_is_there_and_the_report_has_one_table(result):
    families = levels(result.tables["results"], "family")
    assert families[1:8] == ["pointwise", "pointwise + prior", "cascade", "mixed", "setwise", "listwise", "realm"]
    assert families[8:] == [*PAIRWISE[1:], "tournament", "cascade as given"]
    (table,) = tables_in(result.report)
    assert table.header == ["Family", "800 tokens", "3,000 tokens", "2 rounds"] and len(table.rows) == len(families)
    assert result.report.split("\n\n")[1].startswith("**Pairs alone") and "chose its setting" in result.report


def test_a_family_of_one_setting_is_what_simulate_gives(result):
    rows = rows_where(result.tables["results"], family="tournament", cost="tokens")
    table = duelrank.simulate("tournament", "auto", budgets=rows["limit"].tolist(), unit="tokens", **SIZES)
    for column in ("ndcg", "gain", "tokens", "rounds"):
        assert rows[column].to_numpy() == pytest.approx(table[column].to_numpy(), abs=1e-9)


def test_every_setting_keeps_its_limit_and_hindsight_picks_the_best(result):
    settings = result.tables["settings"]
    for cost in ("tokens", "rounds"):
        rows = rows_where(settings, cost=cost)
        assert (rows[cost] <= rows["limit"] + 1e-9).all()
    assert records(settings, algorithm="pointwise", cost="rounds", limit=1)[0].calls == pytest.approx(12)
    best = settings.groupby(["family", "cost", "limit"])["ndcg"].max()
    for row in records(result.tables["results"]):
        assert row.ndcg_tuned == pytest.approx(best[row.family, row.cost, row.limit], abs=1e-8)


def test_differences_are_from_the_baseline_and_only_the_shown_are_tested(result):
    results = result.tables["results"]
    baseline = np.tile(rows_where(results, family="pointwise + prior")["ndcg"], len(levels(results, "family")))
    assert (results["ndcg"] - baseline).to_numpy() == pytest.approx(results["difference"].to_numpy(), abs=1e-8)
    assert results["p_holm"].count() == 3 * 12


@pytest.mark.parametrize(
    ("difference", "p_holm", "words"),
    [
        (0.02, 0.01, "**Pairs alone beat yes-or-no prompts within 800 and 3,000 tokens, and 2 rounds.**"),
        (0.02, 0.2, "pairs alone are not shown to differ (+2.0 points)"),
        (-0.02, 0.01, "not shown to beat yes-or-no prompts within 800 or 3,000 tokens, or 2 rounds.**"),
    ],
)
def test_the_finding_follows_the_tests(result, difference, p_holm, words):
    assert words in finding({"kinds": result.tables["kinds"].assign(difference=difference, p_holm=p_holm)})


def test_its_figure_prints(result, tmp_path):
    result.save(tmp_path, width="column")
    assert_printable(tmp_path, [3.25])
    (figure,) = duelrank.figures(tmp_path).values()
    assert figure.caption == result.figures()["frontier"].caption and spoiled_text(figure) == []


def test_a_judge_of_pairs_alone_is_set_against_the_first_stage():
    result = duelrank.study("frontier", "uniform:p=0.99", **SIZES)
    assert levels(result.tables["results"], "family") == PAIRWISE
    assert "**Pairs alone beat the first stage" in result.report and "`mixed`, `setwise`" in result.report
    assert "less first stage" in result.figures()["frontier"].caption


def test_a_recording_leaves_out_the_sets(data):
    world = duelrank.load_world("flan-t5-large-dl19", data / "trec-dl/dl19.qrels")
    result = duelrank.study("frontier", "flan-t5-large-dl19", world, **SIZES)
    assert "on these lists: `setwise`, `listwise` and `realm`." in result.report
    assert "cascade" in levels(result.tables["results"], "family")


def test_the_smallest_case_runs():
    world = planted_world([[1], [0]], 2)
    assert duelrank.study("frontier", "perfect", world, n=2, k=5, trials=2, most_tokens=1).figures()


def test_a_budget_past_the_curves_end_is_refused():
    with pytest.raises(duelrank.InputError, match="past most_tokens"):
        duelrank.study("frontier", budgets=900, most_tokens=800, **SIZES)
