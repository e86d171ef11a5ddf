import errno
import io
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from duelrank import InputError, __version__
from duelrank.outputs.folder import Output
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.tables import read_table
from duelrank.support import progress

TABLE = pd.DataFrame({"algorithm": ["=1+1", "@x", "'=y", "pac"], "gain": [-1.5, 0.1 + 0.2, 0, 1]})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_manifest_and_tables(tmp_path):
    Output(tmp_path / "a/b", "simulate", {"seed": 3, "budgets": range(2)}).write({"results": TABLE})
    manifest = read_manifest(tmp_path / "a/b")
    assert (manifest["version"], manifest["seed"], manifest["settings"]["budgets"]) == (__version__, 3, [0, 1])
    assert (tmp_path / "a/b/results.csv").read_text().splitlines()[1] == "'=1+1,-1.5"
    assert read_table(tmp_path / "a/b/results.csv").equals(TABLE)


def test_a_different_run_is_refused_before_the_work(tmp_path):
    Output(tmp_path, "simulate", {"seed": 0}).write({"results": TABLE, "extra": TABLE})
    (tmp_path / "mine.txt").write_text("mine")
    Output(tmp_path, "simulate", {"seed": 0})
    with pytest.raises(InputError, match="seed was 0, now 1"):
        Output(tmp_path, "simulate", {"seed": 1})
    Output(tmp_path, "simulate", {"seed": 1}, overwrite=True).write({"results": TABLE})
    assert set(contents(tmp_path)) == {"manifest.json", "results.csv", "tables.tex", "report.html", "mine.txt"}


def test_a_run_that_finished_meanwhile_is_kept(tmp_path):
    slow = Output(tmp_path, "simulate", {"seed": 0})
    Output(tmp_path, "simulate", {"seed": 1}).write({"results": TABLE})
    with pytest.warns(UserWarning, match="different run"):
        paths = slow.write({"results": TABLE})
    assert (read_manifest(tmp_path)["seed"], read_manifest(paths[0].parent)["seed"]) == (1, 0)


@pytest.mark.filterwarnings("ignore:.*different run")
@pytest.mark.parametrize(
    "seeds, overwrite, folders", [([0, 1, 2, 3], False, 4), ([0, 1, 2, 3], True, 1), ([0] * 4, False, 1)]
)
def test_runs_that_finish_together_spoil_nothing(tmp_path, monkeypatch, seeds, overwrite, folders):
    def slow_publish(*arguments):
        time.sleep(0.05)
        publish(*arguments)

    def finish(output):
        seed = str(output.identity["settings"]["seed"])
        output.write(files={"a": seed, f"b{seed}": seed, "last": lambda path: (path.touch(), together.wait(30))})

    publish, together = Output._publish, threading.Barrier(4)
    monkeypatch.setattr(Output, "_publish", slow_publish)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(finish, [Output(tmp_path, "simulate", {"seed": seed}, overwrite) for seed in seeds]))
    manifests = list(tmp_path.rglob("manifest.json"))
    assert len(manifests) == folders
    for folder in (path.parent for path in manifests):
        seed = str(read_manifest(folder)["seed"])
        files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file() and not path.suffix}
        assert files == {"a": seed, f"b{seed}": seed, "last": ""}


@pytest.mark.parametrize("edited, given", [("shards/part-1", "shards"), ("shards/all.zip", "shards/all.zip/run")])
def test_an_edited_shard_or_archive_is_a_different_run(tmp_path, edited, given):
    (tmp_path / "shards").mkdir()
    (tmp_path / edited).write_text("a")
    Output(tmp_path / "out", "simulate", {"run": tmp_path / given}).write({"results": TABLE})
    Output(tmp_path / "out", "simulate", {"run": tmp_path / given})
    (tmp_path / edited).write_text("b")
    with pytest.raises(InputError, match="content differs"):
        Output(tmp_path / "out", "simulate", {"run": tmp_path / given})


def test_an_edited_input_is_a_different_run(tmp_path):
    (tmp_path / "run").write_text("a")
    Output(tmp_path, "simulate", {"run": tmp_path / "run"}).write({"results": TABLE})
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    Output(tmp_path, "simulate", {"run": moved})
    moved.write_text("b")
    with pytest.raises(InputError, match="run file's content differs"):
        Output(tmp_path, "simulate", {"run": moved})


def test_other_peoples_files_are_never_lost(tmp_path):
    (tmp_path / "run.txt").write_text("mine")
    with pytest.warns(UserWarning, match="not written by duelrank"):
        Output(tmp_path, "rerank", {}).write({"results": TABLE}, files={"run.txt": "ours"})
    assert {b"mine", b"ours"} <= set(contents(tmp_path).values())
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(InputError, match="unknown origin"):
        Output(tmp_path, "rerank", {})
    with pytest.raises(InputError, match="is a file"):
        Output(tmp_path / "run.txt/below", "rerank", {})


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_write_changes_nothing(tmp_path, failure):
    def fail(path):
        path.write_text("half")
        raise failure

    Output(tmp_path, "simulate", {}).write({"results": TABLE})
    before = contents(tmp_path)
    with pytest.raises(type(failure)):
        Output(tmp_path, "simulate", {}).write({"results": TABLE.head(1)}, files={"last": fail})
    assert contents(tmp_path) == before


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99, "version": "9.0"}))
    with pytest.raises(InputError, match="newer duelrank"):
        Output(tmp_path, "simulate", {}, overwrite=True)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_redraws_only_in_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.progress(range(3), description="work")) == [0, 1, 2]
    assert ("\r" in stream.getvalue()) == terminal
    assert "3/3" in stream.getvalue()
