import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from planted import planted_world
from printed import assert_printable

import duelrank
from duelrank.cli.main import run
from duelrank.experiments.framework.cases import make_case
from duelrank.outputs.folder import Output

TINY = {"n": 8, "k": 2, "trials": 60, "noises": 1, "qualities": 1, "oracles": "randomized", "progress": False}


def test_figures_are_redrawn_from_the_tables_alone(tmp_path, capsys):
    runs, new = tmp_path / "runs", tmp_path / "new"
    for name, options in {"warmup": {"ns": [6, 8, 12], "ks": [1, 2, 3], "phase_noises": 1}, "pac-m": {}}.items():
        result = duelrank.study(name, **TINY, **options)
        Output(runs / name, result.command, result.settings).write(result.tables)  # drawing twice is slow
    for command in ("advise --budget 10", "simulate --algorithms mohajer --oracles randomized"):
        assert run([*f"{command} --n 8 --k 2 --trials 60 --out".split(), str(runs / command.split()[0])]) == 0
    assert (runs / "advise/report.md").read_text() in capsys.readouterr().out

    script = "import sys; from duelrank.cli.main import run; sys.exit(run(sys.argv[1:]) or 'numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "figures", runs, "--out", new], check=True, capture_output=True)
    for suffix in ("png", "pdf", "txt"):
        counts = {folder.name: len(list(folder.glob(f"*.{suffix}"))) for folder in new.iterdir()}
        assert counts == {"warmup": 4, "pac-m": 4, "advise": 1, "simulate": 1}
    for folder in new.iterdir():
        assert_printable(folder)
    for path in ("advise/advice.png", "simulate/curves.png"):
        assert (runs / path).read_bytes() == (new / path).read_bytes()

    (runs / "advise/curves.csv").write_text("a,b\n1,2\n")
    assert run(["figures", str(runs / "advise")]) == 1
    assert "not as duelrank wrote them" in capsys.readouterr().err
    before = (runs / "pac-m/results.csv").read_bytes()
    assert run(["study", "pac-m", "--out", str(runs / "pac-m")]) == 1
    assert (runs / "pac-m/results.csv").read_bytes() == before


def test_the_command_prints_the_report_that_python_returns(capsys):
    flags = "--n 8 --k 2 --trials 60 --set noises=1 --set qualities=1 --set oracles=randomized --set budgets=5,9"
    assert run(["study", "pac-m", *flags.split()]) == 0
    assert capsys.readouterr().out == duelrank.study("pac-m", budgets=[5, 9], **TINY).report + "\n"


def test_threads_change_nothing():
    options = TINY | {"trials": 500, "anchors": 0}
    one, three = (duelrank.study("pac-m", threads=threads, **options) for threads in (1, 3))
    pd.testing.assert_frame_equal(one.tables["results"], three.tables["results"], check_exact=True)
    assert one.report == three.report


def test_another_matrix_judge_is_another_run():
    def settings(matrix):
        return make_case(matrix, "gaussian", 4, 2, 10, 0).settings

    assert settings(np.eye(4)) == settings(np.eye(4)) != settings(-np.eye(4))


def test_one_query_gives_no_interval_and_is_refused():
    with pytest.raises(duelrank.InputError, match="at least 2"):
        duelrank.study("warmup", world=planted_world([[1]], 5))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("study nope", "known: warmup"),
        ("study warmup --set min_gain=-1", "min_gain must be"),
        ("study warmup --set margin=-1", "min_gain must be"),
        ("study warmup --set ns=20,x", "ns must be"),
        ("study warmup --set ns=", "from 1 to 100 values"),
        ("study warmup --set seed=1", "unknown setting"),
        ("study warmup --trials 1", "trials must be"),
        ("study warmup --n 1", "at least 2"),
        ("study warmup --judgements a.tsv", "takes no judgements"),
        ("study warmup --run a.txt b.txt c.txt --qrels a b", "one --qrels for each"),
        ("study pac-m --algorithms heap", "takes no algorithms"),
        ("study pac-m --n 10", "more candidates than k"),
        ("figures nowhere", "found no manifest"),
    ],
)
def test_bad_input_gets_one_line(command, message, capsys):
    assert run(command.split()) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
