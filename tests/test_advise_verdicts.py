"""The three answers of `advise`, and the command that measures a real judge."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from planted import planted_world
from scipy.stats import ttest_1samp
from test_advise import fit_with_signal

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.lists import CandidateList
from duelrank.experiments.advise.verdict import POWER, queries_needed
from duelrank.sim.calibration.fit import Unidentified

SMALL = {"n": 12, "k": 3, "budget": 20, "trials": 360, "oracles": "margin", "progress": False, "threads": 1}
JUDGE = """
import random

def judge(query, first, second):
    return float(first) - float(second) + 0.5 + random.Random(first + second).gauss(0, 0.3)
"""
RANDOM = np.random.default_rng(0)
GRADES = (RANDOM.random((20, 12)) < 0.9 / np.arange(1, 13) ** 0.6) * RANDOM.integers(1, 3, (20, 12))
IDS = [f"d{rank}" for rank in range(12)]
LISTS = [
    CandidateList(f"q{q}", f"query {q}", IDS, [str(grade + RANDOM.normal(0, 0.2)) for grade in row], None)
    for q, row in enumerate(GRADES)
]
QRELS = {f"q{q}": {f"d{rank}": int(grade) for rank, grade in enumerate(row) if grade} for q, row in enumerate(GRADES)}


def test_the_queries_needed_have_the_stated_power():
    gains = np.random.default_rng(0).normal(0.03, 0.15, (4000, queries_needed(0.15, 0.03)))
    assert np.mean(ttest_1samp(gains, 0, axis=1).pvalue < 0.05) == pytest.approx(POWER, abs=0.025)


@pytest.mark.filterwarnings("ignore:the fit does not measure")
def test_without_qrels_a_consistent_judge_and_a_hash_get_different_answers():
    def advice(**terms):
        fit = fit_with_signal(0, 0)
        measured = fit.uncertainty.measured | {name: [value] * 3 for name, value in terms.items()}
        unsure = replace(fit.uncertainty, measured=measured, open_splits=["relevance"])
        fit = replace(fit, unidentified=[Unidentified(["signal"], "no qrels", "give them")], uncertainty=unsure)
        return duelrank.advise(judge=fit, world="trec-dl:quality=2", **SMALL | {"trials": 1200})

    consistent, hashed = advice(misread=1.4, cycles=0.5), advice(misread=0.0, cycles=1.0)
    assert (consistent.rerank, hashed.rerank) == (None, False)
    assert "Cannot tell" in consistent.report and consistent.to_settle in consistent.report
    assert "--run RUN --qrels QRELS --corpus COLLECTION --model MODEL" in consistent.to_settle


def test_a_gain_that_too_few_queries_cannot_show_is_not_refused():
    ranks = [[0], [0], [0], [5], [5], [0]]
    few, many = (duelrank.advise(judge="perfect", world=planted_world(ranks * times, 12), **SMALL) for times in (1, 8))
    assert (few.rerank, many.rerank) == (None, True)
    spread = np.std([1 - (rank == 0) for (rank,) in ranks])
    assert few.queries_needed == pytest.approx(max((2.8 * spread / few.best.gain) ** 2, 20), abs=1)


def test_the_command_that_cannot_tell_names_settles_it_and_pays_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("judge.py").write_text(JUDGE)
    records = [
        {"query": it.query, "qid": it.query_id, "hits": [{"docid": d, "content": p} for d, p in zip(IDS, it.passages)]}  # noqa: B905
        for it in [*LISTS, replace(LISTS[0], query_id="unlabelled")]
    ]
    Path("my lists.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("my.qrels").write_text("".join(f"{q} 0 {d} {grade}\n" for q in QRELS for d, grade in QRELS[q].items()))
    flags = "--run 'my lists.jsonl' --qrels my.qrels --n 12 --k 3 --budget 20 --trials 360 --oracles margin --threads 1"
    assert run(["advise", *shlex.split(flags)]) == 0
    report = capsys.readouterr().out
    (command,) = [line for line in report.splitlines() if line.startswith("    duelrank advise")]
    assert "Cannot tell" in report and flags in command

    words = [*shlex.split(command.replace("MODEL", "judge.py:judge"))[1:-1], "600"]
    assert run([*words, "--out", "advice"]) == 0
    first = capsys.readouterr()
    assert "**Rerank" in first.out and "600 of those calls were paid" in first.out and "20 labelled" in first.out
    assert "takes 600 calls (600 on pairs)" in first.err
    assert json.loads(Path("advice/fit.json").read_text())["parameters"]["bias"] == pytest.approx(0.5, abs=0.1)
    assert run(words) == 0
    assert capsys.readouterr().out == first.out.replace("600 of those", "0 of those")


def test_a_function_is_told_the_price_first_and_asked_every_kind_that_it_takes(capsys):
    asked = []

    def judge(query, *passages):
        assert asked or "Measuring the judge takes" in capsys.readouterr().err
        asked.append(len(passages))
        scores = -np.array(passages, float) + np.random.default_rng(len(asked)).normal(0, 0.3, len(passages))
        return scores.tolist() if passages[2:] else scores[0] - scores[1:].sum()

    judge.sizes = {1, 2, 3, 4}
    advice = duelrank.advise(judge=judge, lists=LISTS, qrels=QRELS, calls=900, **SMALL)
    assert np.bincount(asked) == pytest.approx([0, 180, 630, 90], abs=5) and len(asked) <= 900
    assert advice.fit.parameters["signal"] < 0 and advice.rerank is False  # it prefers the worse passage


def test_a_judge_that_always_says_the_same_is_not_advised():
    advice = duelrank.advise(judge=lambda query, first, second: 1.0, lists=LISTS, qrels=QRELS, calls=120, **SMALL)
    assert advice.rerank is False and "the same answer" in advice.report


@pytest.mark.parametrize(
    "given", [{"qrels": None}, {"calls": 5}, {"budget": -1}, {"algorithms": "pointwise"}, {"world": "gaussian"}]
)
def test_bad_input_costs_no_call(given):
    with pytest.raises(duelrank.InputError):
        duelrank.advise(judge=lambda *texts: pytest.fail("asked"), **SMALL | {"lists": LISTS, "qrels": QRELS} | given)


@pytest.mark.parametrize("flags", ["--calls 500", "--model m.py:f", "--model m.py:f --judge perfect", "--store a"])
def test_flags_for_a_real_judge_need_each_other(flags, capsys):
    assert run(["advise", *flags.split()]) == 1
    assert capsys.readouterr().err.count("\n") == 1
