"""Each command and each kind of result has its tables and its page."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from test_reports import QRELS, RUNS, Page, page_of

import duelrank
from duelrank.cli.main import COMMANDS, run
from duelrank.corpora.candidates import read_candidates
from duelrank.outputs.manifest import read_manifest
from duelrank.sim.calibration.fit import load_fit

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def undrawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("duelrank.paper_figs.redraw.draw", lambda *_: {})


def test_every_command_with_results_takes_a_format(capsys):
    for name in set(COMMANDS) - {"export", "figures", "check"}:
        assert run([name, "--help"]) == 0 and "--format" in capsys.readouterr().out


def test_advice_and_a_recording_print_their_tables(undrawn, capsys):
    assert (
        run(
            [
                "advise",
                "--n",
                "6",
                "--k",
                "2",
                "--budget",
                "8",
                "--trials",
                "30",
                "--oracles",
                "randomized",
                "--format",
                "latex",
                "--out",
                "a",
            ]
        )
        == 0
    )
    assert (printed := capsys.readouterr().out) == Path("a/tables.tex").read_text() and printed.count(r"\textbf") == 1
    shutil.copytree(FORMATS / "written-by-0.2.0", ".", dirs_exist_ok=True)
    assert (
        run(["record", "lists.jsonl", "--model", "judge.py:number", "--calls", "12", "--format", "csv", "--out", "b"])
        == 0
    )
    assert capsys.readouterr().out == Path("b/results.csv").read_text() and "q1" in page_of("b").texts["td"]


def test_the_call_on_a_page_repeats_a_run_from_python(undrawn):
    Path("run.json").write_text(json.dumps(RUNS[2]))
    world, sizes = duelrank.load_world(Path("run.json"), QRELS), {"n": 3, "k": 1, "trials": 12}
    duelrank.study("pac-m", world=world, **sizes, oracles="randomized", noises=1).save("study")
    duelrank.sweep({"algorithms": ["heap"], "budgets": [2], **sizes}, "sweep")
    call = page_of("study").texts["pre"][0].splitlines()[-1]
    assert "world=duelrank.load_world('run.json', qrels={" in call
    assert eval(call).report + "\n" == Path("study/report.md").read_text()
    table = eval(page_of("sweep").texts["pre"][0].splitlines()[-1])
    assert duelrank.report(table).to_latex() == Path("sweep/tables.tex").read_text()


def test_figures_gives_an_old_folder_a_page(tmp_path):
    folder = shutil.copytree(FORMATS / "written-by-0.2.0/simulate-1", tmp_path / "old")
    manifest = read_manifest(folder)
    assert run(["figures", str(folder)]) == 0
    assert len(page_of(folder).sources) == 1 and read_manifest(folder) == manifest


def test_fits_and_rankings_in_a_notebook(undrawn):
    fit = load_fit(FORMATS / "fit-1.json")
    assert Page(fit._repr_html_()).texts["td"][:2] == ["signal", f"{fit.parameters['signal']:.4g}"]
    ranking = duelrank.rank(np.subtract.outer([0.0, 4, 2], [0.0, 4, 2]), k=2, algorithm="heap")
    assert Page(ranking._repr_html_()).texts["td"][1::4] == ["1", "2"]

    def longer(query, first, second):
        return len(first) - len(second)

    ranking = duelrank.rerank("q", {"a": "x", "<b>": "xx"}, longer, algorithm="heap")
    assert Page(ranking._repr_html_()).texts["td"][1::4] == ["<b>", "a"]
    reranked = duelrank.rerank_lists(
        read_candidates(FORMATS / "written-by-0.2.0/lists.jsonl"), longer, algorithm="heap"
    )
    assert Page(reranked._repr_html_()).texts["td"][:2] == ["q1", str(reranked.rankings[0].calls)]
