import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank import InputError
from duelrank.cli.main import run
from duelrank.experiments.sweep.grid import read_grid
from duelrank.experiments.sweep.plan import plan_sweep
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.tables import read_table
from duelrank.paper_figs import sweep as drawing
from duelrank.sim.engine import cluster as remote
from duelrank.sim.engine import dispatch, identity, threads
from duelrank.sim.engine.checkpoints import Checkpoints, Tally
from duelrank.support.errors import DuelrankError

SMALL = {"algorithms": ["mohajer", "pac:m=2"], "oracles": "randomized", "n": 20, "budgets": [10, 40], "trials": 300}
LONG = {"algorithms": ["mohajer", "quick"], "oracles": "randomized", "budgets": [100, 300], "trials": 50_000}
# The command line, with shards short enough to be caught between them.
SHORT_SHARDS = """
from duelrank.sim.engine import dispatch
from duelrank.cli.main import main
dispatch.SHARD_SECONDS = 0.01
main()
"""


@pytest.fixture(autouse=True)
def no_figure(request, monkeypatch):
    if "figure" not in request.node.name:
        monkeypatch.setattr(drawing, "figures", lambda tables, settings: {})


@pytest.fixture
def shards_run(monkeypatch):
    """The trials of each shard that this process runs."""
    done, run_for = [], threads.run_for

    def counted(*arguments):
        shard = run_for(*arguments)
        done.append(len(shard.trials))
        return shard

    monkeypatch.setattr(threads, "run_for", counted)
    return done


@pytest.fixture(scope="module")
def long_table():
    return duelrank.simulate(**LONG)


def as_file(folder, settings):
    (folder / "sweep.toml").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return folder / "sweep.toml"


def assert_same(table, simulated):
    pd.testing.assert_frame_equal(table[simulated.columns].reset_index(drop=True), simulated, check_exact=True)


def finished_trials(settings, out):
    return sum(tally.count for tally in Checkpoints(out).tallies(read_grid(settings).settings))


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_sweep_crosses_settings_and_equals_simulate(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 1e-4)
    table = duelrank.sweep(SMALL | {"k": [1, 5], "vary": {"judge": {"bias": [0, 1.5]}}}, tmp_path, threads=3)
    assert len(table) == 2 * 2 * 2 * 2
    for (k, bias), rows in table.groupby(["k", "judge.bias"]):
        assert_same(rows, duelrank.simulate(**SMALL, k=k, judge=f"like-flan-t5-xl:bias={bias}"))
    pd.testing.assert_frame_equal(read_table(tmp_path / "results.parquet"), table, check_exact=True)
    pd.testing.assert_frame_equal(read_table(tmp_path / "results.csv"), table, check_dtype=False, rtol=1e-14)
    assert read_manifest(tmp_path)["settings"]["k"] == [1, 5]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_resumes_and_redoes_nothing(tmp_path, how, shards_run, long_table):
    file, out = as_file(tmp_path, LONG), tmp_path / "out"
    command = [sys.executable, "-c", SHORT_SHARDS, "sweep", file, "--out", out, "--threads", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: process.poll() is not None or any(out.glob("checkpoints/[0-9a-f]*.npz")))
        process.send_signal(how)
        errors = process.communicate()[1]
    assert process.returncode == (130 if how == signal.SIGINT else -how), errors
    assert "Traceback" not in errors
    assert not (out / "results.csv").exists()
    saved = finished_trials(file, out)
    assert 0 < saved < 100_000
    shards_run.clear()
    assert_same(duelrank.sweep(file, out), long_table)
    assert sum(shards_run) == 100_000 - saved


def test_changed_settings_or_code_reuse_nothing(tmp_path, monkeypatch, shards_run):
    duelrank.sweep(SMALL, tmp_path)
    duelrank.sweep(SMALL, tmp_path)
    assert sum(shards_run) == 600
    with pytest.raises(InputError, match="seed was 0, now 1"):
        duelrank.sweep(SMALL | {"seed": 1}, tmp_path)
    duelrank.sweep(SMALL | {"seed": 1}, tmp_path, overwrite=True)
    assert sum(shards_run) == 1200
    monkeypatch.setattr(identity, "CODE", "edited")
    with pytest.raises(InputError, match="different run"):
        duelrank.sweep(SMALL | {"seed": 1}, tmp_path)
    duelrank.sweep(SMALL, tmp_path, overwrite=True)
    assert sum(shards_run) == 1800


def test_files_are_found_beside_the_sweep_and_an_edit_is_noticed(tmp_path):
    (tmp_path / "a.run").write_text("".join(f"{q} Q0 d{d} 0 {-d} x\n" for q in "xyz" for d in range(5)))
    (tmp_path / "a.qrels").write_text("x 0 d3 1\ny 0 d1 2\n")
    file, out = as_file(tmp_path, SMALL | {"run": "a.run", "qrels": "a.qrels"}), tmp_path / "out"
    duelrank.sweep(file, out, per_trial=True)
    assert list(pd.read_parquet(out / "trials.parquet")["query_id"][:6]) == list("xxyyxx")
    (tmp_path / "a.qrels").write_text("x 0 d3 1\ny 0 d1 2\ny 0 missed 3\n")
    with pytest.raises(InputError, match="different run"):
        duelrank.sweep(file, out)
    world = duelrank.load_world(tmp_path / "a.run", tmp_path / "a.qrels")
    assert_same(duelrank.sweep(file, out, overwrite=True), duelrank.simulate(**SMALL, world=world))


@pytest.mark.parametrize("writes", [1, 2, 5])
def test_a_full_disk_spoils_nothing(tmp_path, monkeypatch, capsys, writes):
    file, out, room = as_file(tmp_path, SMALL), tmp_path / "out", iter(range(writes))
    expected = duelrank.simulate(**SMALL)
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 600)  # on one thread, each setting is then one shard

    def sync(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", sync)
        assert run(["sweep", str(file), "--out", str(out), "--threads", "1"]) == 1
    assert re.search(r"duelrank: error: \S+: No space left on device\n$", capsys.readouterr().err)
    assert [path.name for path in out.iterdir()] == ["checkpoints"]
    assert finished_trials(file, out) >= 300
    assert_same(duelrank.sweep(file, out), expected)


def test_a_damaged_checkpoint_is_run_again(tmp_path):
    table = duelrank.sweep(SMALL, tmp_path)
    path = next(tmp_path.glob("checkpoints/*"))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.warns(UserWarning, match="damaged"):
        assert duelrank.sweep(SMALL, tmp_path).equals(table)


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_no_damage_to_a_checkpoint_changes_a_result(tmp_path):
    settings = read_grid(SMALL | {"trials": 2}).settings
    duelrank.sweep(SMALL | {"trials": 2}, tmp_path)
    saved, other = Checkpoints(tmp_path).tallies(settings)
    path, whole, sums = saved.path, saved.path.read_bytes(), saved.sums
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 3))
    for content in (b"", other.path.read_bytes(), *flipped):
        path.write_bytes(content)
        tally = next(Checkpoints(tmp_path).tallies(settings))
        assert tally.count == 0 or (tally.finished == [range(2)] and np.array_equal(tally.sums, sums))


def test_sweeps_that_race_on_one_folder_spoil_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 1e-4)
    expected = duelrank.simulate(**SMALL)
    with ThreadPoolExecutor(3) as pool:
        for table in pool.map(lambda _: duelrank.sweep(SMALL, tmp_path, threads=1), range(3)):
            assert_same(table, expected)
    assert_same(duelrank.sweep(SMALL, tmp_path), expected)


def test_a_dry_run_counts_and_writes_nothing(tmp_path, capsys):
    file, out = as_file(tmp_path, SMALL), tmp_path / "out"
    assert run(["sweep", str(file), "--out", str(out), "--dry-run"]) == 0
    assert capsys.readouterr().out.startswith("2 settings, 4 rows, 600 trials. Time: about")
    assert not out.exists()
    assert plan_sweep(file, out).seconds > 0
    duelrank.sweep(file, out)
    assert (plan_sweep(file, out).finished_trials, plan_sweep(file, out).seconds) == (600, 0)


def test_per_trial_rows_and_the_trace_with_its_figure(tmp_path, monkeypatch):
    monkeypatch.setattr("duelrank.experiments.sweep.details._ROWS_AT_ONCE", 140)
    table = duelrank.sweep(SMALL | {"algorithms": "pac", "k": [2, 5]}, tmp_path, per_trial=True, trace=77)
    rows = pd.read_parquet(tmp_path / "trials.parquet")
    metrics = ["ndcg", "gain", "recall", "exact", "calls", "rounds"]
    np.testing.assert_allclose(rows.groupby(["setting", "budget"])[metrics].mean(), table[metrics], atol=1e-12)
    calls = read_table(tmp_path / "trace-77.csv").groupby("setting").size()
    assert list(calls) == list(rows.query("trial == 77 and budget == 40")["calls"])
    monkeypatch.setattr(drawing, "figures", lambda tables, settings: {})
    duelrank.sweep(SMALL | {"algorithms": "pac", "k": [2, 5]}, tmp_path)
    assert {"curves.png", "trace-77.png", "trials.parquet"} <= {path.name for path in tmp_path.iterdir()}


def test_a_stopped_study_resumes(tmp_path, shards_run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("duelrank.sim.engine.checkpoints._BYTES_WORTH_A_SECOND", np.inf)
    arguments = {"trials": 20, "n": 20, "k": 3, "out": tmp_path}
    with monkeypatch.context() as stopped, pytest.raises(KeyboardInterrupt):
        stopped.setattr("duelrank.experiments.framework.study.Result.save", interrupt)
        duelrank.study("pac-m", **arguments)
    before = sum(shards_run)
    monkeypatch.setattr("duelrank.experiments.framework.study.Result.figures", lambda *_: {})
    resumed = duelrank.study("pac-m", **arguments).tables["results"]
    assert sum(shards_run) == before > 0
    assert resumed.equals(duelrank.study("pac-m", **arguments | {"out": None}).tables["results"])
    assert not (tmp_path / "checkpoints").exists()


@pytest.fixture
def old_sweep(tmp_path):
    """A sweep file, and the folder that duelrank 0.2.0 wrote from it."""
    folder = shutil.copytree(Path(__file__).parent / "formats" / "sweep-1", tmp_path / "old")
    return folder / "sweep.toml", folder / "out"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sweep_of_format_1_opens_and_its_figure_is_redrawn(old_sweep, tmp_path):
    file, out = old_sweep
    assert run(["figures", str(out), "--out", str(tmp_path / "new")]) == 0
    assert (tmp_path / "new" / "curves.png").exists()
    assert_same(duelrank.sweep(file), read_table(out / "results.parquet"))


def test_a_rerun_neither_uses_nor_loses_what_an_older_version_wrote(old_sweep, shards_run):
    file, out = old_sweep
    before, checkpoints = contents(out), contents(out / "checkpoints")
    table, trials = read_table(out / "results.parquet"), read_table(out / "trials.parquet")
    with pytest.raises(InputError, match="different run"):
        duelrank.sweep(file, out)
    assert contents(out) == before
    assert_same(duelrank.sweep(file, out, overwrite=True, per_trial=True), table)
    assert_same(read_table(out / "trials.parquet"), trials)
    assert sum(shards_run) == 2 * 4 * 6
    assert len(checkpoints) == 4 and checkpoints.items() <= contents(out).items()


def test_a_sweep_file_as_people_type_it(tmp_path):
    text = '\ufeff[sweep]\r\nAlgorithm = "mohajer, pac:m=2"\r\noracle = ["randomized"]\r\nN = "20"\r\n'
    (tmp_path / "a.toml").write_bytes(f'{text}budgets = "10:40:30"\r\ntrials = 3e2 # few\r\n'.encode())
    assert read_grid(tmp_path / "a.toml").settings == read_grid(SMALL).settings


def test_with_no_oracle_named_an_algorithm_that_reads_margins_gets_them():
    labels = read_grid({"algorithms": ["bayes", "heap"]}).labels
    assert [each["oracle"] for each in labels] == ["margin", "bidirectional", "randomized"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sets nothing"),
        ("k = 1\nn = ten", "line 2"),
        ("trails = 5", "unknown setting 'trails'; known: .*trials"),
        ("n = []", "n is an empty list"),
        ("budgets = [-1]", "budget must be"),
        ("algorithm = 'heap'\nalgorithms = 'pac'", "set twice"),
        ("run = 'a.run'", "one qrels"),
        ("judge = 3", "judge must be a spec"),
        ("sweep = 3", "unknown setting 'sweep'"),
        ("[vary]\njudge.bais = [1]", "unknown setting of the judge 'bais'"),
        ("[vary]\njudge.bias = [1]\nseed = 3", r"put that above \[vary\]"),
        (f"n = {list(range(500))}\nseed = {list(range(500))}", "past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_sweep_files(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=f"a.toml: .*{message}"):
        read_grid(tmp_path / "a.toml")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process on loopback."""
    distributed = pytest.importorskip("distributed")
    processes, contact = [], tmp_path / "scheduler.json"

    def start(role, *flags):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", contact, *flags]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen([*command, *local], cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        with distributed.Client(scheduler_file=str(contact), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_bits_though_a_worker_dies(cluster, tmp_path, monkeypatch, long_table, shards_run):
    client, (scheduler, victim, _) = cluster
    shards_run.clear()
    add, doomed = Tally.add, []

    def add_then_kill(tally, *arguments):
        add(tally, *arguments)
        if doomed and tally.count > 5000:
            doomed.pop().kill()

    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 0.02)
    monkeypatch.setattr(dispatch, "_BOOKKEEPING_SHARE", 100)
    monkeypatch.setattr(Tally, "add", add_then_kill)
    doomed.append(victim)
    file, out = as_file(tmp_path, LONG), tmp_path / "out"
    assert run(["sweep", str(file), "--out", str(out), "--scheduler", client.scheduler.address]) == 0
    assert victim.wait(timeout=10) == -signal.SIGKILL
    assert_same(read_table(out / "results.parquet"), long_table)

    offsets = np.arange(20.0)
    objects = SMALL | {"judge": lambda first, second: offsets[first] - offsets[second], "trials": 5}
    assert_same(duelrank.sweep(objects, scheduler=client), duelrank.simulate(**objects))
    assert sum(shards_run) == 10  # simulate's

    with monkeypatch.context() as edited, pytest.raises(DuelrankError, match="other duelrank code"):
        edited.setattr(remote, "CODE", "edited")
        duelrank.sweep(SMALL, scheduler=client)

    doomed.append(scheduler)
    with pytest.raises(DuelrankError, match="lost the Dask scheduler"):
        duelrank.sweep(LONG, tmp_path / "cut", scheduler=client.scheduler.address)
    assert finished_trials(LONG, tmp_path / "cut") > 5000
