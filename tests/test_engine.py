"""How trials are cut into shards, and what a checkpoint's name follows."""

import os
import subprocess
import sys
import threading
from dataclasses import fields, replace

import numpy as np
import pytest

import duelrank
from duelrank.api.settings import make_setting
from duelrank.sim.engine import Engine, dispatch, threads
from duelrank.sim.engine.identity import Identities
from duelrank.sim.trials import Worker

FILES = {
    "mine.py": """
import functools
from dataclasses import dataclass
from pathlib import Path

import numba
import duelrank
import helper
from helper import cached, jitted

WEIGHT = float(Path(__file__).with_name("weight.txt").read_text())
WORDS = {"several", "words", "in", "no", "order"}

@dataclass
class Model(helper.Base):
    def __getstate__(self):
        return {}

    @functools.cached_property
    def unread(self):
        return 0

MODEL = Model()
MODEL.itself, MODEL.scale = MODEL, float(Path(__file__).with_name("scale.txt").read_text())

@duelrank.plugins.judge(jit=False)
def judge(relevance, first, second, draw, option=1):
    return WEIGHT * MODEL.scale * MODEL.shift * len(WORDS) * cached() * jitted() * helper.by_module()
""",
    "helper.py": """
import functools
import numba
import a, b, c, d

@functools.cache
def cached(): return a.VALUE

@numba.njit
def jitted(): return b.VALUE

def by_module(): return c.VALUE or by_module()

class Base:
    @property
    def shift(self): return d.VALUE
""",
    **{f"{name}.py": "VALUE = 1" for name in "abcd"},
    "weight.txt": "1",
    "scale.txt": "1",
}


def digest(**settings):
    return Identities().of(make_setting(**{"algorithm": "heap", "n": 3, "trials": 5} | settings))


@pytest.mark.parametrize(("count", "seconds"), [(1, 0.5), (3, 0.5), (3, 1e-6)])
def test_any_threads_and_shards_give_one_workers_sums(monkeypatch, count, seconds):
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", seconds)
    monkeypatch.setattr(dispatch, "_BOOKKEEPING_SHARE", 100)
    settings = [make_setting("heap", "randomized", n=20, trials=1 + 17 * seed, seed=seed) for seed in range(15)]
    for setting, sums in zip(settings, Engine(count, show=False)(settings), strict=True):
        (worker := Worker(setting)).run(0, setting.trials)
        assert np.array_equal(sums, worker.sums)


def test_one_small_setting_is_shared_among_the_threads(monkeypatch):
    all_at_work, run_for = threading.Barrier(3, timeout=60), threads.run_for

    def together(worker, trials, seconds):
        all_at_work.wait()
        return run_for(worker, trials, np.inf)

    monkeypatch.setattr(threads, "run_for", together)
    assert duelrank.simulate("heap", "randomized", trials=30, threads=3)["trials"][0] == 30


def test_many_shards_share_a_few_workers(monkeypatch):
    made = []
    monkeypatch.setattr(threads, "Worker", lambda setting: made.append(setting) or Worker(setting))
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 1e-6)
    monkeypatch.setattr(dispatch, "_BOOKKEEPING_SHARE", 100)
    duelrank.simulate("heap", "randomized", trials=200, threads=2)
    assert len(made) < 20


def test_a_judge_that_keeps_state_is_asked_in_order_from_one_thread(monkeypatch):
    def table():
        generator, callers = np.random.default_rng(0), set()

        def judge(first, second):
            callers.add(threading.get_ident())
            return generator.normal()

        found = duelrank.simulate(["heap", "quick"], "one-way", judge, n=6, k=2, trials=40, threads=3)
        assert len(callers) == 1
        return found

    expected = table()
    monkeypatch.setattr(dispatch, "SHARD_SECONDS", 1e-6)
    monkeypatch.setattr(dispatch, "_BOOKKEEPING_SHARE", 100)
    assert table().equals(expected)


def test_a_digest_follows_content():
    def function(values):
        return lambda first, second: values[first] - values[second]

    def variants():
        judges = ["perfect", "perfect:bias=1", "uniform", np.tri(3) - 0.5, 0.5 - np.tri(3)]
        judges += [function([1, 2]), function([2, 1])]
        changes = {"algorithm": "pac", "oracle": "one-way", "world": "gaussian", "k": 2, "as_published": True}
        return [*(digest(judge=judge) for judge in judges), *(digest(**{key: changes[key]}) for key in changes)]

    assert variants() == variants()
    assert len(set(variants())) == 12


def test_a_digest_follows_every_field_of_a_setting():
    setting = make_setting("heap")
    changed = [replace(setting, **{field.name: "other"}) for field in fields(setting)]
    assert len(set(map(Identities().of, [setting, *changed]))) == 1 + len(changed)


def test_a_digest_is_the_same_after_a_run(tmp_path):
    (tmp_path / "run").write_text("q Q0 a 1 2 x\nq Q0 b 2 1 x\n")
    (tmp_path / "qrels").write_text("q 0 b 1\n")
    for world in (duelrank.load_world(tmp_path / "run", tmp_path / "qrels"), "trec-dl"):
        setting = make_setting("heap", "randomized", world=world, trials=2)
        before = Identities().of(setting)
        list(Engine(1)([setting]))
        assert Identities().of(setting) == before


def test_what_cannot_be_described_matches_nothing():
    lock = threading.Lock()

    def judge(first, second):
        return lock.locked()

    assert digest(judge=judge) != digest(judge=judge)


def test_a_users_code_has_one_digest_in_any_process_until_something_that_it_reads_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    spec = f"{tmp_path / 'mine.py'}:judge"

    def loaded_afresh():
        try:
            return digest(judge=spec)
        finally:
            duelrank.support.user_files._run.cache_clear()
            for name in ("helper", *"abcd"):
                sys.modules.pop(name, None)

    script = f"from test_engine import digest; print(digest(judge={spec!r}))"
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    elsewhere = subprocess.check_output([sys.executable, "-B", "-c", script], env=environment, cwd=tmp_path, text=True)
    seen = [loaded_afresh()]
    assert seen == [elsewhere.strip()]
    for name in FILES.keys() - {"helper.py"}:
        (tmp_path / name).write_text(FILES[name].replace("1", "2"))
        seen.append(loaded_afresh())
    assert len(set(seen)) == len(FILES)
