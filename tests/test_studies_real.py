"""The studies with a recording or a file of scores as the judge, and the shape of every report."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
from planted import planted_world
from scipy import stats

import duelrank
from duelrank.cli.main import run
from duelrank.outputs.tables import read_table
from duelrank.support.tidy import records, rows_where

N, QUIET = 12, {"threads": 1, "progress": False}
RELEVANT = [[5], [7, 2], [9], [11, 4], [6], [3, 10]]
WORLD = planted_world(RELEVANT, N + 3)
STRENGTH = np.random.default_rng(0).uniform(0, 1, (len(RELEVANT), N))
for query, ranks in enumerate(RELEVANT):
    STRENGTH[query, ranks] += 1
GAPS = np.array([abs(own[a] - own[b]) for own in STRENGTH for a, b in itertools.combinations(range(N), 2)])
SCORES = pd.DataFrame(
    [(f"q{query}", f"d{doc}", score) for (query, doc), score in np.ndenumerate(STRENGTH)],
    columns=["query_id", "doc_id", "score"],
)


def recording(bias, verdicts=False):
    table = pd.DataFrame(
        [
            (f"q{query}", f"d{a}", f"d{b}", own[a] - own[b] + bias)
            for query, own in enumerate(STRENGTH)
            for a, b in itertools.permutations(range(N), 2)
        ],
        columns=["query_id", "first", "second", "margin"],
    )
    return table.assign(winner=np.where(table.pop("margin") > 0, "first", "second")) if verdicts else table


def reciprocity(judge, **options):
    return duelrank.study("reciprocity", judge, WORLD, **{"k": 3, "trials": 120, "margin": 0.2} | QUIET | options)


@pytest.mark.parametrize("verdicts", [False, True])
def test_a_recording_loses_exactly_the_pairs_that_are_closer_than_its_bias(verdicts):
    result = reciprocity(recording(0.5, verdicts))
    tables, (own, _) = result.tables, records(result.tables["shrinkage"])
    assert (own.kept, own.sign_erased) == pytest.approx([np.mean(GAPS > 0.5), np.mean(GAPS < 0.5)])
    assert records(tables["rates"], measure="flip")[0].rate == pytest.approx(own.sign_erased)
    assert tables["flips"]["count"].sum() == len(GAPS)
    assert not {"oracle_map", "shrinkage_by_bias", "dependent_pairs"} & {*tables}
    assert result.report.split("\n\n")[1].startswith("**No: a random order hides")


def test_a_recording_without_its_bias_is_the_recording_of_a_judge_that_has_none():
    top_k = reciprocity(recording(0.8), parts=3).tables["top_k"]
    for row in records(top_k, algorithm="mohajer"):
        plain, biased = (
            duelrank.simulate("mohajer", row.oracle, recording(bias), WORLD, k=3, budgets=None, trials=120, **QUIET)
            for bias in (0, 0.8)
        )
        assert (row.ndcg_unbiased, row.ndcg) == pytest.approx((plain["ndcg"][0], biased["ndcg"][0]))
        assert row.change < 0


def test_the_mean_change_is_that_of_the_papers_six_rankers_and_paired_by_query():
    tables = reciprocity(recording(0.8), parts=3).tables
    (mean,) = records(tables["mean_change"], oracle="one-way")
    six = rows_where(tables["top_k"], oracle="one-way")["algorithm"][:6]

    def by_query(bias):
        shared = {"k": 3, "budgets": None, "trials": 1, **QUIET}
        worlds = (WORLD.only([query_id]) for query_id in WORLD.query_ids)
        return [duelrank.simulate(six, "one-way", recording(bias), it, **shared)["ndcg"].mean() for it in worlds]

    referee = stats.ttest_rel(by_query(0.8), by_query(0))
    assert (mean.change_low, mean.change_high) == pytest.approx(referee.confidence_interval(), abs=1e-6)


def test_a_recording_with_no_bias_has_none_to_remove():
    result = reciprocity(recording(0), parts=[2, 3, 5])
    assert (result.tables["top_k"]["change"] == 0).all() and "**There is no bias to remove" in result.report


@pytest.mark.parametrize("temperature", [0, 0.5])
def test_scores_keep_the_preference_that_their_terms_imply(temperature):
    judge = duelrank.load_judge(SCORES, bias=1, query_bias=0, item_bias=0, cycles=0, order_noise=0)
    result = reciprocity(judge.replace(temperature=temperature), parts=2, trials=10_000)
    own, gaps = records(result.tables["shrinkage"])[0], GAPS / judge.spread
    first_wins = stats.logistic(scale=temperature or 1e-9).cdf
    kept = np.mean(first_wins(1 + gaps) - first_wins(1 - gaps)) / np.mean(first_wins(gaps) - first_wins(-gaps))
    assert abs(own.kept - kept) < 4 * math.sqrt(0.25 / own.pairs)
    assert abs(own.kept_error) < own.kept_error_high - own.kept_error_low
    assert "if the model has the position bias that is assumed here" in result.report


def test_real_answers_cannot_be_given_a_cache():
    with pytest.raises(duelrank.InputError, match="part 4"):
        reciprocity(recording(0.5), parts=4)


def test_a_shallow_recording_still_tells_the_two_laws_apart():
    """With k = 1 the published code shows its winner after the n - 1 matches of its one knockout."""
    result = duelrank.study("warmup", recording(0), WORLD, k=1, trials=6, ks=1, oracles="randomized", **QUIET)
    found = rows_where(result.tables["results"], algorithm="mohajer", mode="as published", threshold="half_gain")
    assert dict(zip(found["n"], found["budget"], strict=True)) == {12: 11, 6: 5, 9: 8}
    assert "rules out k x k at 3, n - k at 0 and n + k at 0" in result.report


@pytest.mark.parametrize("judge", ["like-flan-t5-xl", recording(0.5), SCORES], ids=["synthetic", "recording", "scores"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("warmup", {"ns": [8, 12], "ks": [1, 3], "phase_noises": 1}),
        ("pac-m", {"anchors": [0, 2], "noises": [1, 2]}),
        ("reciprocity", {"margin": 0.2, "biases": 1, "noises": 1}),
        ("paper", {"ks": 2}),
    ],
)
def test_a_report_opens_with_its_finding_and_has_one_short_table(name, options, judge):
    report = duelrank.study(name, judge, WORLD, N, 2, 12, **options, **QUIET).report
    title, finding, *rest = report.split("\n\n")
    tables = [part for part in rest if part.startswith("|")]
    assert title.endswith("?") and finding.startswith("**") and len(tables) == 1 and tables[0] in rest[:2]
    assert len(report.splitlines()) < 40 and "intervals over the 6 queries" in report
    assert not re.search(r"\b(nan|inf|sound|none in range)\b", report)


@pytest.mark.parametrize("name", ["warmup", "pac-m", "reciprocity --set margin=0.2"])
def test_the_command_fills_a_folder_from_the_shipped_recording(name, data, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("duelrank.outputs.folder.save", lambda *_: [])  # figures are drawn, but saving is slow
    files = ["--qrels", str(data / "trec-dl/dl19.qrels"), "--out", str(tmp_path)]
    assert run([*f"study {name} --judge flan-t5-large-dl19 --k 3 --trials 86".split(), *files]) == 0
    assert "intervals over the 43 queries" in capsys.readouterr().out
    assert len(read_table(tmp_path / "results.csv"))
