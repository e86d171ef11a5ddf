"""The store: nothing paid for is lost or paid for again, whatever wrote the file and whoever shares it."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from test_reranking import MatrixJudge, N, make_lists

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_judgements, read_prompts
from duelrank.oracles.llm import function
from duelrank.oracles.llm.judge import Answer, Unanswered
from duelrank.oracles.llm.judgement import Judgement, as_judgement, digest
from duelrank.oracles.llm.prompts import Prompt
from duelrank.oracles.llm.replay import load_judgements
from duelrank.oracles.llm.store import Store, is_store
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.tables import read_table

OLD = Path(__file__).parent / "formats" / "written-by-0.2.0"
EVERY_PAIR = {"algorithm": "all-pairs", "oracle": "bidirectional"}
RERANK = ["rerank", "lists.jsonl", "--algorithm", "all-pairs", "--oracle", "bidirectional"]


@pytest.fixture(autouse=True)
def among_old_files(tmp_path, monkeypatch):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def by_ids(table):
    return table.sort_values(["query_id", "first", "second"], ignore_index=True)


def test_a_store_of_0_2_0_is_read_as_it_is_then_upgraded_whole_and_reused():
    def exported():
        for judge in "123":
            assert run(["export", "store-1.sqlite", f"{judge}.tsv", "--judge", judge, "--overwrite"]) == 0
        return [Path(f"{judge}.tsv").read_text() for judge in "123"]

    before = exported()
    assert Path("store-1.sqlite").read_bytes() == (OLD / "store-1.sqlite").read_bytes()
    pd.testing.assert_frame_equal(by_ids(read_judgements("1.tsv")), by_ids(read_judgements("rerank-1/judgements.tsv")))
    assert not read_judgements("2.tsv").attrs["has_margins"] and before[2].count("\tinf\t") == 5
    for name in ("number", "verdicts", "certain"):
        assert run([*RERANK, "--model", f"judge.py:{name}", "--store", "store-1.sqlite", "--out", name]) == 0
        assert read_manifest(name)["notes"]["paid"] == 0
        assert run([*RERANK, "--replay", f"{name}/judgements.tsv", "--out", f"{name}-again"]) == 0
        assert Path(f"{name}/reranked.run").read_text() == Path(f"{name}-again/reranked.run").read_text()
    assert sql("store-1.sqlite", "SELECT * FROM pragma_user_version, pragma_journal_mode") == [(2, "delete")]
    assert exported() == before
    for name in ("reranked.run", "judgements.tsv"):
        assert Path("number", name).read_text() == Path("rerank-1", name).read_text()
    new, old = (read_table(f"{folder}/results.csv") for folder in ("number", "rerank-1"))
    assert new.drop(columns="tokens").equals(old.drop(columns="tokens")) and new["tokens"].all()


def test_folders_of_0_2_0_open_whole():
    assert run([*RERANK, "--replay", "rerank-1/judgements.tsv", "--out", "again"]) == 0
    assert Path("again/reranked.run").read_text() == Path("rerank-1/reranked.run").read_text()
    assert read_table("simulate-1/results.csv")["ndcg"].tolist() == pytest.approx([0.5835, 0.6173], abs=5e-5)
    Path("simulate-1/curves.png").unlink()
    assert run(["figures", "simulate-1"]) == 0 and Path("simulate-1/curves.png").exists()
    assert run([*RERANK, "--model", "judge.py:verdicts", "--out", "rerank-1"]) == 1
    assert Path("rerank-1/judgements.tsv").read_bytes() == (OLD / "rerank-1/judgements.tsv").read_bytes()


def test_answers_that_0_2_0_left_in_its_side_file_are_kept():
    def judge(query, first, second):
        return 1.0

    judge.identity = "killed"
    shutil.copy("killed-1.sqlite", "alone.sqlite")
    assert sql("alone.sqlite", "SELECT count(*) FROM judgements") == [(0,)]
    reranked = duelrank.rerank_lists(read_candidates("lists.jsonl"), judge, **EVERY_PAIR, store="killed-1.sqlite")
    assert reranked.paid == 18 - 2 and not Path("killed-1.sqlite-wal").exists()
    assert len(load_judgements("killed-1.sqlite")) == 18


def test_an_upgrade_wipes_secrets_and_keeps_judges_that_differed_only_in_them():
    for number in (1, 3):
        identity = json.dumps({"model": "m", "extra_body": {"api_key": f"hunter{number}"}})
        sql("store-1.sqlite", "UPDATE judges SET identity = ? WHERE id = ?", identity, number)
    assert b"hunter" in Path("store-1.sqlite").read_bytes()
    with Store("store-1.sqlite") as store:
        assert [len(store.prompts(number)) for number in store.judges()] == [18] * 3
    assert b"hunter" not in Path("store-1.sqlite").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
def test_the_one_file_holds_all_that_a_killed_process_committed():
    script = """if True:
        import os, signal
        from duelrank.oracles.llm.judgement import Judgement
        from duelrank.oracles.llm.store import Store
        store = Store("s.sqlite")
        for number in range(20):
            store.put(store.register({}, True), {(b"prompt", number): Judgement(1, 1, 1)})
        os.kill(os.getpid(), signal.SIGKILL)"""
    assert subprocess.run([sys.executable, "-P", "-c", script], timeout=120).returncode == -signal.SIGKILL
    assert sql(shutil.copy("s.sqlite", "copy.sqlite"), "SELECT count(*) FROM judgements") == [(20,)]


def test_each_answer_is_in_the_one_file_before_the_next_is_paid_for(monkeypatch):
    monkeypatch.setattr(function, "SPARE_SECONDS", 1000)

    def judge(query, first, second):
        copies.append(len(load_judgements(shutil.copy("s.sqlite", "copy.sqlite"))) if copies else 0)
        return 1.0

    judge.identity, copies = "copying", []
    duelrank.rerank("q", ["a", "b", "c"], judge, **EVERY_PAIR, store="s.sqlite")
    assert copies == list(range(6))


def test_a_function_quicker_than_the_disk_is_saved_in_groups_and_a_failure_loses_none(monkeypatch):
    def judge(query, first, second):
        clock[0] += 1
        if (first, second) == ("x", "last"):
            raise KeyboardInterrupt
        return 1.0

    clock, groups = [0], []
    monkeypatch.setattr(function, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    prompts = [Prompt("q", "x", second) for second in [*"abcdefghijklm", "last"]]
    with pytest.raises(KeyboardInterrupt):
        for answers in function.OwnJudge(judge, {}).answer(prompts):
            groups.append(len(answers))
            clock[0] += 4
    assert groups == [1, 1, 4, 4, 3]


def test_the_first_answer_stands_but_a_failure_gives_way():
    with Store("s.sqlite") as store:
        judge, key = store.register({}, True), (b"prompt", 0)
        replies = [Judgement(None, 0, 1, unanswered="no"), Judgement(1, 5, 2), Judgement(-1, 5, 3)]
        assert [store.put(judge, {key: each}) for each in replies] == [True, True, False]
        assert store.get(judge, [key]) == {key: replies[1]}


def test_threads_pay_once_for_a_prompt():
    class Held(MatrixJudge):
        def answer(self, prompts):
            if not held.is_set():  # until every thread has had the chance to ask the same
                try:
                    together.wait(30)
                finally:
                    held.set()
            yield {at: Answer((1, 0), 1) for at in range(len(prompts))}
            self.batches.append(prompts)

    def rerank(_):
        return duelrank.rerank_lists(make_lists(1), judge, **EVERY_PAIR, store="store-1.sqlite")

    judge, together, held = Held(), threading.Barrier(4), threading.Event()
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(rerank, range(4)))
    assert len(judge.asked) == len(set(judge.asked)) == sum(each.paid for each in results) == N * (N - 1)
    assert all(each.paid and each.run == results[0].run for each in results)


class Renamed(MatrixJudge):
    """Its answers are its predecessor's, except where passage 0 comes first."""

    def unlike(self, identity, prompt):
        return "a shorter cut" if prompt.passages[0] == "passage 0" else None


def test_answers_under_another_identity_are_reused_and_the_rest_explained_before_paying():
    old = duelrank.rerank_lists(make_lists(1), MatrixJudge(), **EVERY_PAIR, store="s.sqlite")
    judge = Renamed(name="new")
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match=r"will not use.*a shorter cut"):
        duelrank.rerank_lists(make_lists(1), judge, **EVERY_PAIR, store="s.sqlite")
    assert not judge.asked
    with pytest.warns(UserWarning, match="a shorter cut"):
        new = duelrank.rerank_lists(make_lists(1), judge, **EVERY_PAIR, store="s.sqlite")
    assert new.paid == N - 1 and new.run == old.run and new.tokens == old.tokens
    with Store("s.sqlite") as store:
        assert by_ids(store.prompts(2))["margin"].equals(by_ids(old.judgements)["margin"])
    with warnings.catch_warnings(action="error"):
        assert duelrank.rerank_lists(make_lists(1), judge, **EVERY_PAIR, store="s.sqlite").paid == 0


def test_a_judge_that_took_over_every_answer_is_exported_without_being_named():
    (each,) = make_lists(1)
    duelrank.rerank(each.query, each.passages[1:4], MatrixJudge(), **EVERY_PAIR, store="s.sqlite")
    duelrank.rerank(each.query, each.passages[1:5], judge := Renamed(name="new"), **EVERY_PAIR, store="s.sqlite")
    assert len(judge.asked) == 12 - 6 and len(load_judgements("s.sqlite")) == 12


def test_unused_answers_are_explained_even_if_the_first_prompts_are_new():
    duelrank.record(make_lists(1), MatrixJudge(), calls=2, design="pairs", store="s.sqlite")
    judge = MatrixJudge(name="other")
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="another model"):
        duelrank.rerank_lists(make_lists(1), judge, algorithm="heap", store="s.sqlite")
    assert not judge.asked
    with warnings.catch_warnings(action="error"):
        duelrank.rerank_lists(make_lists(2)[1:], MatrixJudge(2, name="third"), algorithm="heap", store="s.sqlite")


def test_export_takes_steps_in_proportion_to_the_rows():
    def steps(rows):
        with Store(f"{rows}.sqlite") as store:
            judge, names = store.register({}, True), [("q", f"a{row}", "b") for row in range(rows)]
            store.put(judge, {(digest(each), 0): Judgement(1, 1, 1) for each in names}, [(n, digest(n)) for n in names])
            counted = []
            store._db.set_progress_handler(lambda: counted.append(1), 100)
            assert len(store.prompts()) == rows
        return len(counted)

    assert steps(2000) < 2.2 * steps(1000)


@pytest.mark.parametrize("name", ["j.tsv", "j.csv.xz", "j.parquet"])
@pytest.mark.parametrize("has_margins", [True, False])
def test_prompts_of_any_size_are_stored_exported_and_replayed(name, has_margins):
    scores = (
        [[-0.25], [2, 1], [0.1, float("-inf"), 3], [1, 2, 3, 4]] if has_margins else [[-1], [1, 0], [0, 0, 1], [0] * 4]
    )
    shown = [("a",), ("a", "b"), ("a", "b", 'c, "é"'), ("a", "b", "007", "=d"), ("a", "b", "d")]
    replies = [as_judgement(each, 1) for each in [*(Answer(each, 5) for each in scores), Unanswered("filtered")]]
    names = [("q", *each) for each in shown]
    with Store("s.sqlite") as store:
        keys = [(digest(each), 0) for each in names]
        judge = store.register({}, has_margins)
        store.put(judge, dict(zip(keys, replies, strict=True)), [(each, digest(each)) for each in names])
        assert json.loads(store.get(judge, keys)[keys[3]].scores) == scores[3]
    assert run(["export", "s.sqlite", name]) == 0
    for source in ("s.sqlite", name, read_prompts(name)):
        replay = duelrank.Replay(source)
        one, pair, three, four, refused = map(replay.judgement, names)
        assert [json.loads(each.scores) for each in (one, three, four)] == [scores[0], *scores[2:]]
        assert (pair.margin, refused.unanswered, replay.has_margins) == (1, "filtered", has_margins)
        with pytest.warns(UserWarning, match="1 of 5 prompts went unanswered"):
            assert load_judgements(source).drop(columns="time").values.tolist() == [["q", "a", "b", 1]]
        with pytest.raises(duelrank.JudgeError, match="query q with b, a, d"):
            replay.judgement(("q", "b", "a", "d"))


def test_only_a_database_is_a_store():
    Path("notes").write_text("my notes\n" * 100)
    Path("cut.sqlite").write_bytes(Path("store-1.sqlite").read_bytes()[:5000])
    assert [is_store(name) for name in ("store-1.sqlite", "cut.sqlite", "notes", ".", "none")] == [1, 1, 0, 0, 0]
    with pytest.raises(duelrank.InputError, match="malformed"):
        load_judgements("cut.sqlite")
