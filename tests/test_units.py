"""Budgets in tokens, at every door. Where all passages are equally long, a budget in tokens is one in calls."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import planted_world

import duelrank
from duelrank.cli.main import run
from duelrank.outputs.tables import read_table
from duelrank.paper_figs.redraw import draw
from duelrank.sim.collection import Collection
from duelrank.sim.engine import Engine
from duelrank.sim.report import format_curves
from duelrank.support.tidy import records, rows_where

PAIR, SINGLE = 43 + 7 + 2 * 50, 27 + 7 + 50  # the template, the query and the passages
QUIET = {"progress": False, "threads": 1}
STUDIES = {
    "warmup": {"ns": 8, "ks": 2, "noises": 1, "qualities": 1, "phase_noises": 1, "oracles": "randomized"},
    "pac-m": {"noises": 1, "qualities": 1, "anchors": 0, "oracles": "randomized"},
    "reciprocity": {"parts": 3, "biases": 1, "noises": 1},
    "paper": {"ks": 2},
}


@pytest.fixture(scope="module")
def world():
    plain = planted_world([[3], [5, 1], [7], [2, 6]], n=8)
    return Collection(plain.run.assign(passage_length=50, query_length=7), plain.qrels)


@pytest.fixture
def files(tmp_path, world, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.run").write_text("".join(f"{q} Q0 {d} {rank} {score} x\n" for q, d, rank, score, *_ in records(world.run)))
    Path("a.qrels").write_text("".join(f"{q} 0 {d} {grade}\n" for q, d, grade in records(world.qrels)))
    Path("corpus.tsv").write_text("".join(f"d{doc}\t{'word ' * 900}\n" for doc in range(8)))
    Path("queries.tsv").write_text("".join(f"q{query}\t{'why ' * 90}\n" for query in range(4)))
    return "--run a.run --qrels a.qrels --corpus corpus.tsv --queries-file queries.tsv --n 8 --k 2 --trials 8"


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_in_tokens_is_the_study_in_calls_at_one_price(name, world):
    calls, tokens = (
        duelrank.study(name, world=world, n=8, k=2, trials=8, unit=unit, **STUDIES[name], **QUIET)
        for unit in ("calls", "tokens")
    )
    assert f"Budgets are in tokens, of which a call on a pair takes about {PAIR}." in tokens.report
    assert (calls.settings["unit"], tokens.settings["unit"]) == ("calls", "tokens")
    for key, table in tokens.tables.items():
        expected = calls.tables[key]
        if "calls" in table:
            assert table["tokens"].tolist() == pytest.approx((PAIR * table["calls"]).tolist()) and "rounds" in table
        if (name, key) == ("warmup", "results"):  # as published, one token to spare buys a call
            table, expected = (rows_where(own, mode="sound defaults") for own in (table, expected))
        if "budget" in table and len(table) and key != "curves":
            price = 1 if key.startswith("latency") else PAIR
            assert set(table["unit"]) == {"calls" if price == 1 else "tokens"}
            assert table["budget"].tolist() == (price * expected["budget"]).tolist()
            for column in {"ndcg", "gain", "advantage", "difference", "calls"} & {*table}:
                assert table[column].tolist() == pytest.approx(expected[column].tolist())


def test_savings_are_in_the_unit_and_table_1_stays_in_calls():
    result = duelrank.study("paper", trials=4, ks=10, unit="tokens", **QUIET)
    row = records(result.tables["savings"])[0]
    assert row.saving == pytest.approx(row.sort_tokens / row.mohajer_tokens)
    assert row.saving != pytest.approx(row.sort_calls / row.mohajer_calls)
    assert result.tables["results"]["published"].isna().all() and "Table 1 is by budgets of calls" in result.report


def test_in_tokens_single_prompts_win_where_pairs_cannot_cover_the_list(world):
    options = {"unit": "tokens", "algorithms": ["pointwise", "setwise"], "price": 0.001, "trials": 12, **QUIET}
    advice = duelrank.advise(8, 1, 8 * SINGLE, "perfect", world, **options)
    assert (advice.algorithm, advice.budget, advice.unit) == ("pointwise", 8 * SINGLE, "tokens")
    assert (advice.best.calls, advice.best.tokens, advice.best.rounds, advice.best.ndcg) == (8, 8 * SINGLE, 1, 1)
    assert f"--budget {8 * SINGLE} --unit tokens" in advice.report and "in 1 round a query" in advice.report
    assert f"a price of {8 * SINGLE} for 1,000 queries" in advice.report
    assert advice.figures()["advice"].axes[0].get_xlabel() == "Budget (tokens per query)"


def test_default_budgets_in_tokens_run_from_one_reading_of_the_list_to_500_pairs():
    table = duelrank.simulate(["pointwise", "all-pairs"], "margin", unit="tokens", trials=20, **QUIET)
    assert table["calls"].iloc[0] == 100 and 450 < table["calls"].iloc[-1] < 550
    assert "by budget of tokens" in format_curves(table, 10)


@pytest.mark.parametrize(
    "command", ["simulate --budgets 700", "advise --budget 700 --pairs-only", "study pac-m --set noises=1"]
)
def test_a_command_prices_prompts_by_the_given_texts(command, files, monkeypatch):
    monkeypatch.setattr("duelrank.paper_figs.redraw.draw", lambda *_: {})
    assert run(f"{command} {files} --unit tokens --out o".split()) == 0
    table = read_table("o/results.csv").query("calls > 0")
    assert np.allclose(table["tokens"] / table["calls"], 43 + 32 + 2 * 128) and len(table)  # every text is cut
    assert json.loads(Path("o/manifest.json").read_text())["settings"]["unit"] == "tokens"
    Path("corpus.tsv").write_text("".join(f"d{doc}\tword\n" for doc in range(8)))
    assert run(f"{command} {files} --unit tokens --out o".split()) == 1  # a different run


def test_a_sweep_crosses_units_on_texts_beside_it(files, tmp_path, monkeypatch):
    Path("s.toml").write_text(
        'run = "a.run"\nqrels = "a.qrels"\ncorpus = "corpus.tsv"\nqueries-file = "queries.tsv"\nn = 8\nk = 2\n'
        'trials = 4\nalgorithms = ["heap", "pointwise", "setwise"]\noracle = "margin"\nunits = ["calls", "tokens"]\n'
        "budgets = {calls = 3, tokens = 993}"
    )
    monkeypatch.chdir(tmp_path.parent)
    table = duelrank.sweep(tmp_path / "s.toml", tmp_path / "o", trace=0, **QUIET)
    assert table["unit"].tolist() == ["calls"] * 3 + ["tokens"] * 3
    assert table["calls"].tolist() == [3, 3, 3, 3, 993 // (27 + 32 + 128), 2]
    labels = [ax.get_xlabel() for ax in draw("sweep", {"results": table}, {})["curves"].axes]
    assert labels == ["Budget (calls per query)", "Budget (tokens per query)"]
    singles = rows_where(read_table(tmp_path / "o/trace-0.csv"), setting=1)
    assert singles["shown"].tolist() == ["0", "1", "2"] and singles["first_relevance"].isna().all()


def test_a_folder_of_0_2_0_is_redrawn_in_calls():
    folder = Path(__file__).parent / "formats/written-by-0.2.0/simulate-1"
    settings = json.loads((folder / "manifest.json").read_text())["settings"]
    figure = draw("simulate", {"results": read_table(folder / "results.csv")}, settings)["curves"]
    assert figure.axes[0].get_xlabel().startswith("Budget (calls per query")


@pytest.mark.parametrize("name", ["warmup", "reciprocity", "paper"])
def test_a_study_takes_other_prompts_than_pairs(name, world):
    result = duelrank.study(name, world=world, n=8, k=2, trials=4, algorithms=["pointwise", "setwise"], **STUDIES[name])
    table = result.tables["top_k" if name == "reciprocity" else "results"]
    assert {"pointwise", "setwise"} <= set(table["algorithm"])


@pytest.mark.parametrize(
    "start",
    [
        lambda **given: duelrank.simulate(**given),
        lambda **given: duelrank.advise(**given),
        lambda **given: duelrank.study("warmup", **given),
        lambda **given: duelrank.sweep(given),
        lambda judge, **given: duelrank.study(
            "validate", world=planted_world([[1]] * 2, 4), judgements=pd.DataFrame(), **given
        ),
    ],
)
def test_a_judge_of_pairs_refuses_them_before_any_trial(start, monkeypatch):
    monkeypatch.setattr(Engine, "__call__", lambda *_: pytest.fail("trials were run"))
    with pytest.raises(duelrank.InputError, match="setwise shows one candidate or several"):
        start(judge="uniform", algorithms=["heap", "setwise"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate --unit words", "calls, tokens"),
        ("advise --unit words", "calls, tokens"),
        ("study pac-m --unit words", "calls, tokens"),
        ("simulate --corpus c.tsv", "--run together with --corpus"),
    ],
)
def test_bad_flags_name_their_cause(command, message, capsys):
    assert run(command.split()) == 1
    assert message in capsys.readouterr().err
