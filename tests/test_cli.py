import subprocess
import sys

import pytest

import duelrank
from duelrank import InputError
from duelrank.cli.main import COMMANDS, run
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.tables import read_table
from duelrank.support.notation import parse_budgets, parse_whole, split_specs

SMALL = ["simulate", "--trials", "2e2", "--n", "20", "--oracles", "randomized"]


def test_lists_as_people_type_them():
    assert parse_budgets(["5, 10", "100:200:50", "None"]) == [5, 10, 100, 150, 200, None]
    assert split_specs(["heap, pac:m=5,anchors=3,quick", "a.py:f"]) == ["heap", "pac:m=5,anchors=3", "quick", "a.py:f"]
    assert {parse_whole(text) for text in ("1e6", "1_000_000", "1,000,000")} == {10**6}
    for text in ("1,000", "5:1:1", "1:5", "1.5", "0:1e18:1"):
        with pytest.raises(InputError):
            parse_budgets(text)


def test_help_loads_nothing_heavy(tmp_path):
    script = """
import sys
from duelrank.cli.main import COMMANDS, run
assert not any(run(words) for words in [[], *([name, "--help"] for name in COMMANDS)])
assert not {"jax", "torch", "seaborn", "numba", "pandas"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Usage:") == 1 + len(COMMANDS)


def test_simulate_prints_and_writes_what_python_returns(tmp_path, capsys):
    assert run([*SMALL, "--algorithms", "heap", "pac:m=2", "--budgets", "10", "none", "--out", str(tmp_path)]) == 0
    table = duelrank.simulate(["heap", "pac:m=2"], ["randomized"], n=20, budgets=[10, None], trials=200)
    assert read_table(tmp_path / "results.csv")["ndcg"].tolist() == pytest.approx(table["ndcg"].tolist(), rel=1e-14)
    assert f"{100 * table['ndcg'][3]:.2f}±{197.196 * table['ndcg_se'][3]:.2f}" in capsys.readouterr().out  # t, 199
    assert read_manifest(tmp_path)["files"] == [
        "curves.pdf",
        "curves.png",
        "curves.txt",
        "differences.csv",
        "differences.pdf",
        "differences.png",
        "differences.txt",
        "report.html",
        "report.md",
        "results.csv",
        "tables.tex",
    ]
    assert run([*SMALL, "--out", str(tmp_path)]) == 1
    assert "holds a different run" in capsys.readouterr().err


def test_simulate_says_which_queries_were_left_out(tmp_path, capsys):
    (tmp_path / "run").write_text("".join(f"{q} Q0 d{d} 0 {-d} x\n" for q in "wxyz" for d in range(3)))
    (tmp_path / "qrels").write_text("x 0 d0 1\ny 0 d2 1\n")
    files = ["--run", str(tmp_path / "run"), "--qrels", str(tmp_path / "qrels")]
    assert run([*SMALL, *files, "--algorithms", "first-stage", "--budgets", "0", "--judge", "perfect"]) == 0
    printed = capsys.readouterr().out
    assert "Left out 2 queries of the run for having no judgements" in printed
    assert "75.00±317.66" in printed  # NDCGs of 1 and 0.5, and t with one degree of freedom


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--algorithms", "mohajr"], 1, "unknown algorithm 'mohajr'; known: bubble"),
        (["--budgets", "-5"], 1, "budget must be"),
        (["--n", "1e9"], 1, "n must be"),
        (["--k", "many"], 2, "'many' is not a whole number"),
        (["--budget", "5"], 2, "No such option"),
        (["--qrels", "none.qrels"], 1, "--run together with --qrels"),
        (["--run", "none.run", "--qrels", "none.qrels"], 1, "none.qrels: No such file"),
    ],
)
def test_errors_are_one_line(capsys, words, status, message):
    assert run([*SMALL, *words]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("duelrank: error: ")
    assert message in line
