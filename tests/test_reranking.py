"""Reranking texts: the scheduler, the store, replays, designed samples and the report. No model is needed."""

import json
import sqlite3
import sys
import threading
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank.algorithms.registry import PAIRWISE
from duelrank.api.items import read_scores
from duelrank.api.passages import read_passages
from duelrank.api.reranking import query_seed
from duelrank.cli.main import run
from duelrank.corpora.judgements import read_judgements, write_judgements
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.llm.designs import draw_sample
from duelrank.oracles.llm.habits import describe_habits
from duelrank.oracles.llm.judge import Answer, Cut, TextJudge
from duelrank.oracles.llm.store import Store

N = 14


class MatrixJudge(TextJudge):
    """Reads the numbers in the texts, and looks their margin up."""

    def __init__(self, queries=1, batch_size=8, name="matrix"):
        random = np.random.default_rng(1)
        strength = random.normal(size=(queries, N, 1))
        self.matrices = strength - strength.transpose(0, 2, 1) + random.normal(0.4, 0.6, (queries, N, N))
        self.batch_size, self.name, self.batches = batch_size, name, []

    @property
    def identity(self):
        return {"model": self.name}

    @property
    def asked(self):
        return [prompt for batch in self.batches for prompt in batch]

    def answer(self, prompts):
        self.batches.append([tuple(int(text.split()[1]) for text in prompt) for prompt in prompts])
        yield {at: Answer((self.matrices[numbers], 0), 10) for at, numbers in enumerate(self.batches[-1])}


def make_lists(queries):
    passages, scores = [f"passage {number}" for number in range(N)], np.linspace(9, 2, N).tolist()
    return [
        CandidateList(f"q{q}", f"query {q}", [f"{d:03}" for d in range(N)], passages, scores) for q in range(queries)
    ]


def as_table(matrices):
    rows = [
        (f"q{q}", f"{a:03}", f"{b:03}", each[a, b])
        for q, each in enumerate(matrices)
        for a, b in permutations(range(N), 2)
    ]
    return pd.DataFrame(rows, columns=["query_id", "first", "second", "margin"])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("algorithm", PAIRWISE)
@pytest.mark.parametrize(
    "oracle, as_published, budget",
    [("randomized", False, 30), ("bidirectional", True, None), ("randomized", True, None), ("auto", False, 60)],
)
def test_live_replay_and_matrix_agree(algorithm, oracle, as_published, budget):
    settings = {"k": 4, "algorithm": algorithm, "oracle": oracle, "as_published": as_published, "budget": budget}
    judge, lists = MatrixJudge(3), make_lists(3)
    live = duelrank.rerank_lists(lists, judge, seed=5, **settings)
    replayed = duelrank.rerank_lists(lists, duelrank.Replay(as_table(judge.matrices)), seed=5, **settings)
    pd.testing.assert_frame_equal(live.judgements.drop(columns="time", errors="ignore"), replayed.judgements)
    assert len(judge.asked) == len(set(judge.asked)) == len(live.judgements) == live.paid
    for each, matrix, *rankings in zip(lists, judge.matrices, live.rankings, replayed.rankings, strict=True):
        direct = duelrank.rank(matrix, seed=query_seed(5, each.query_id), scores=each.scores, **settings)
        assert [(r.order, r.calls, r.rounds) for r in rankings] == [(direct.order, direct.calls, direct.rounds)] * 2


def test_rerank_is_rank_over_texts():
    judge, (each,) = MatrixJudge(), make_lists(1)
    expected = duelrank.rank(judge.matrices[0], k=3, budget=25, seed=7).order

    def function(query, first, second):
        return judge.matrices[0, int(first.split()[1]), int(second.split()[1])]

    class WithMargins:
        margins = judge.margins

    for own in (judge, function, WithMargins()):
        assert duelrank.rerank(each.query, each.passages, own, k=3, budget=25, seed=7).order == expected
    assert duelrank.rerank("q", [], function).order == [] and duelrank.rerank("q", ["x"], function).order == [0]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"passages": ["passage 1", None]}, "passage 1 has no text"),
        ({"passages": "passage 1"}, "list of texts"),
        ({"passages": {"passage 1", "passage 2"}}, "first-stage order"),
        ({"passages": {"passage 1": 0.5, "passage 2": 0.4}}, "has no text"),
        ({"passages": {"id": "d1", "text": "passage 1"}}, "maps each id to its text"),
        ({"passages": pd.DataFrame({"left": ["passage 1"], "right": ["passage 2"]})}, "passage 0"),
        ({"passages": pd.DataFrame({"text": ["passage 1", None]})}, "passage 1"),
        ({"passages": pd.DataFrame({"text": ["passage 1", "passage 2"], "id": [1, None]})}, "passage 1 has no id"),
        ({"passages": pd.DataFrame({"text": ["passage 1", "passage 2"], "qid": [1, 2]})}, "several queries"),
        ({"passages": pd.DataFrame({"text": ["passage 1", "passage 2"], "rank": [2, 1]})}, "sort them"),
        ({"passages": pd.DataFrame({"text": ["passage 1"] * 3, "score": [2, 1, 3]})}, "sort them"),
        ({"store": "/dev/null/s.sqlite"}, "cannot use the store"),
        ({"query": ""}, "the query has no text"),
        ({"scores": [1, 2, 3]}, "scores"),
        ({"algorithm": "bogus"}, "unknown algorithm"),
        ({"judge": 3}, "judge of texts"),
        ({"judge": lambda *_: 1, "store": "s.sqlite"}, "identity"),
    ],
)
def test_bad_input_fails_before_the_first_call(arguments, message):
    judge = MatrixJudge()
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.rerank(**{"query": "query 0", "passages": ["passage 1", "passage 2"], "judge": judge, **arguments})
    assert not judge.asked


TEXTS = {"b": "xx", "c": "", "a": "xxx"}


@pytest.mark.parametrize(
    "passages, ids",
    [
        (list(TEXTS.values()), [2, 0, 1]),
        (np.array(list(TEXTS.values())), [2, 0, 1]),
        (TEXTS, list("abc")),
        (pd.Series(TEXTS), list("abc")),
        (pd.DataFrame({"text": TEXTS, "year": 1999}), list("abc")),
        (pd.DataFrame({"docno": list(TEXTS), "Contents": TEXTS.values(), "rank": [0, 1, 2], "qid": "q"}), list("abc")),
        ([{"id": name, "text": text} for name, text in TEXTS.items()], list("abc")),
        ({name: {"title": "", "text": text} for name, text in TEXTS.items()}, list("abc")),
    ],
)
def test_passages_in_any_plain_container(passages, ids):
    def longer(query, first, second):
        seen.update([first, second])
        return len(first) - len(second)

    seen = set()
    ranking = duelrank.rerank("q", passages, longer, algorithm="heap")
    assert (ranking.order, ranking.ids, seen) == ([2, 0, 1], ids, set(TEXTS.values()))


def test_labelled_scores_follow_their_passages():
    frame = pd.DataFrame({"docno": list("bca"), "text": list("xyz")}, index=[7, 0, 1])
    scores = pd.Series([3.0, 2.0, 1.0], frame.index)
    for given in (scores, scores[::-1], {"a": 1, "b": 3, "c": 2}, [3, 2, 1]):
        assert read_scores(given, frame, read_passages(frame)[1]) == [3, 2, 1]


@pytest.mark.parametrize("call", [duelrank.rerank_lists, duelrank.record])
@pytest.mark.parametrize(
    "change, message",
    [
        ({"query_id": "q0"}, "query q0 appears twice"),
        ({"doc_ids": ["same"] * N}, "document same appears twice in query q69"),
        ({"doc_ids": ["a"]}, "14 passages, but 1 ids"),
        ({"query_id": "\ud83d"}, "not valid text"),
        ({"scores": [np.nan] * N}, "query q69: .*scores"),
    ],
)
def test_a_fault_in_the_last_list_is_found_before_the_first_call(call, change, message):
    judge, lists = MatrixJudge(70), make_lists(70)
    with pytest.raises(duelrank.InputError, match=message):
        call([*lists[:-1], replace(lists[-1], **change)], judge)
    assert not judge.asked


@pytest.mark.parametrize(
    "doc_id, out, message",
    [("a b", "o", "space"), ("a", "link/o", "broken link"), ("a", "o/" + "x" * 300, "too long"), ("a", "s", "both")],
)
def test_what_could_not_be_written_is_not_paid_for(tmp_path, capsys, doc_id, out, message):
    (tmp_path / "link").symlink_to("nowhere")
    (tmp_path / "in.csv").write_text(f"qid,docid,score\nq,{doc_id},2\nq,z,1\n")
    (tmp_path / "c.tsv").write_text(f"{doc_id}\tone\nz\ttwo\nq\twhy\n")
    (tmp_path / "j.py").write_text("def f(*texts):\n    open('called', 'w').close()\n    return 1\n")
    command = ["rerank", "in.csv", "--corpus", "c.tsv", "--queries-file", "c.tsv", "--model", "j.py:f", "--store", "s"]
    assert run([*command, "--out", out]) == 1 and message in capsys.readouterr().err
    assert not (tmp_path / "called").exists()
    assert run(command) == 0 and (tmp_path / "called").exists()


def test_every_list_is_inspected_before_the_first_call_and_cuts_are_reported(tmp_path, monkeypatch, capsys):
    class Cutting(MatrixJudge):
        def inspect(self, query, passages):
            if query == "query 69":
                raise duelrank.InputError(f"cannot read passage {list(passages)[3]}")
            return Cut(query=True, passages=3) if query == "query 1" else Cut()

    judge, lists = Cutting(70), make_lists(70)
    with pytest.raises(duelrank.InputError, match="query q69: cannot read passage 003"):
        duelrank.rerank_lists(lists, judge)
    assert not judge.asked
    with pytest.warns(UserWarning, match="only the start"):
        assert duelrank.rerank_lists(lists[:3], judge, algorithm="heap").cuts == {"q1": Cut(True, 3)}
        assert duelrank.rerank("query 1", lists[1].passages, judge, algorithm="heap").cut == Cut(True, 3)
    monkeypatch.setattr("duelrank.cli.judging.Judging.lists", lambda _: lists[:3])
    monkeypatch.setattr("duelrank.cli.judging.Judging.judge", lambda _: judge)
    for command in ("rerank", "record"):
        assert run([command, "lists", "--out", command]) == 0
        assert "Cut to fit: 1 of 3 queries, and 3 of 42 passages" in capsys.readouterr().out
        notes = json.loads((tmp_path / command / "manifest.json").read_text())["notes"]
        assert notes["cuts"] == {"q1": Cut(True, 3)._asdict()}


def test_batches_serve_many_queries_and_a_subset_gives_the_same():
    judge, lists = MatrixJudge(70), make_lists(70)
    whole = duelrank.rerank_lists(lists, judge, k=2, algorithm="heap", budget=12)
    assert max(map(len, judge.batches)) == 8 and len(judge.asked) / len(judge.batches) > 7
    part = duelrank.rerank_lists(lists[:60:-1], judge, k=2, algorithm="heap", budget=12)
    assert part.run.items() <= whole.run.items() and len(part.run) == 9


def test_without_a_store_lists_with_one_query_still_share_their_answers():
    (each,), asked = make_lists(1), []
    lists = [each, replace(each, query_id="other", query="query 1"), replace(each, query_id="again")]
    for judge in (MatrixJudge(2), lambda *prompt: asked.append(prompt) or 1):
        assert duelrank.rerank_lists(lists, judge, algorithm="all-pairs", oracle="one-way").paid == N * (N - 1)
    assert len(asked) == len(set(asked))


def test_a_resumed_run_forms_the_same_batches():
    class Interrupted(MatrixJudge):
        def answer(self, prompts):
            if len(self.batches) == 9:
                raise KeyboardInterrupt
            return super().answer(prompts)

    whole, broken, resumed = MatrixJudge(5), Interrupted(5), MatrixJudge(5)
    duelrank.rerank_lists(make_lists(5), whole, algorithm="quick")
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        duelrank.rerank_lists(make_lists(5), broken, algorithm="quick", store="s.sqlite")
    assert threading.active_count() <= threads + 1  # tqdm may start a monitor
    duelrank.rerank_lists(make_lists(5), resumed, algorithm="quick", store="s.sqlite")
    assert broken.batches + resumed.batches == whole.batches


@pytest.mark.filterwarnings("ignore:.*will not use")
def test_the_store_is_keyed_by_judge_and_texts_and_not_by_ids():
    def paid(lists, name="matrix"):
        return duelrank.rerank_lists(
            lists, MatrixJudge(name=name), algorithm="all-pairs", oracle="bidirectional", store="s"
        ).paid

    (each,) = make_lists(1)
    renamed = CandidateList("other", each.query, [f"x{doc}" for doc in each.doc_ids], each.passages, None)
    edited = CandidateList("q0", each.query, each.doc_ids, ["passage 0 edited", *each.passages[1:]], None)
    assert [paid([each]), paid([each]), paid([renamed])] == [N * (N - 1), 0, 0]
    with Store("s") as store:
        assert store.prompts()["query_id"].value_counts().to_dict() == {"q0": N * (N - 1), "other": N * (N - 1)}
    assert [paid([edited]), paid([each], "another")] == [2 * (N - 1), N * (N - 1)]
    with Store("s") as store:
        assert len(store.prompts(2)) == N * (N - 1)
        with pytest.raises(duelrank.InputError, match="2 is model='another'"):
            store.prompts()
        with pytest.raises(duelrank.InputError, match="different texts"):
            store.prompts(1)


@pytest.mark.parametrize(
    "script, message",
    [
        ("CREATE TABLE mine (x)", "not a store"),
        ("CREATE TABLE t (x); PRAGMA application_id = 1685415276; PRAGMA user_version = 99", "upgrade"),
        (None, "not a database"),
    ],
)
def test_a_foreign_file_is_refused_and_left_alone(tmp_path, script, message):
    path = tmp_path / "file"
    if script:
        sqlite3.connect(path).executescript(script).connection.close()
    else:
        path.write_text("my notes\n" * 100)
    before = path.read_bytes()
    with pytest.raises(duelrank.InputError, match=message):
        Store(path)
    assert path.read_bytes() == before


def test_export_replays_and_a_missing_judgement_is_named():
    lists = make_lists(2)
    live = duelrank.rerank_lists(lists, MatrixJudge(2), algorithm="heap", store="s.sqlite")
    assert run(["export", "s.sqlite", "j.tsv"]) == 0
    assert run(["export", "s.sqlite", "j.tsv"]) == run(["export", "s.sqlite", "s.sqlite", "--overwrite"]) == 1
    for source in ("j.tsv", "s.sqlite"):
        assert duelrank.rerank_lists(lists, duelrank.Replay(source), algorithm="heap").run == live.run
    table = read_judgements("j.tsv")
    assert sorted(table["margin"]) == sorted(live.judgements["margin"])
    query_id, first, second = table.iloc[5, :3]
    with pytest.raises(duelrank.JudgeError, match=f"query {query_id} with {first} first and {second} second"):
        duelrank.rerank_lists(lists, duelrank.Replay(table.drop(index=5)), algorithm="heap")


@pytest.mark.parametrize(
    "design, unit", [("pairs", 2), ("triples", 1), ("repeats:times=3", 6), ("all-pairs:top=4", 12)]
)
def test_designs_fit_their_calls_and_hold_both_orders(design, unit):
    sample = draw_sample([30] * 10, [design], 100, seed=0)
    assert 100 - max(unit, 6) < len(sample) == len(set(sample)) <= 100 and len(sample) % unit == 0
    assert {(query, ((b, a), replicate)) for query, ((a, b), replicate) in sample} == set(sample)
    assert len({query for query, _ in sample[:12]}) > 3
    assert set(sample) < set(draw_sample([30] * 10, [design], 200, seed=0))
    if design == "triples":
        edges = {(query, a, b) for query, ((a, b), _) in sample}
        assert all(any({(q, a, c), (q, b, c)} <= edges for c in range(30)) for q, a, b in edges)


def test_designs_share_calls_run_dry_and_refuse_too_few():
    mixed = Counter(replicate for _, (_, replicate) in draw_sample([50], ["pairs", "repeats:times=2"], 80, 0))
    assert mixed[1] in (20, 22) and mixed.total() > 76
    assert len(draw_sample([4, 1, 3], ["pairs"], 1000, 0)) == 12 + 6
    with pytest.raises(duelrank.InputError, match="132 calls at least"):
        draw_sample([50], ["all-pairs"], 100, 0)
    with pytest.raises(duelrank.InputError, match="enough candidates"):
        draw_sample([2], ["triples"], 100, 0)


@pytest.mark.parametrize("name, warned", [("flan-t5-base", True), ("flan-t5-large", False)])
def test_the_report_tells_the_weak_model_from_the_sound_one(data, name, warned):
    table = read_judgements(data / "judgements" / f"{name}.tsv")
    docs = table.groupby("query_id")["first"].unique()
    lists = [CandidateList(query_id, "", list(ids), [""] * len(ids), None) for query_id, ids in docs.items()]
    assert any("Warning" in line for line in describe_habits(table, lists)) == warned


@pytest.mark.parametrize("oracle", ["randomized", "one-way"])
def test_the_report_warns_of_one_position(oracle):
    lists = make_lists(3)
    for judge, warned in ((lambda *_: -3.0, True), (MatrixJudge(3), False)):
        reranked = duelrank.rerank_lists(lists, judge, algorithm="quick", oracle=oracle)
        assert any("nearly always" in line for line in describe_habits(reranked.judgements, lists)) == warned


def test_the_command_agrees_with_ir_measures(tmp_path, capsys):
    ir_measures = pytest.importorskip("ir_measures")
    write_judgements(as_table(MatrixJudge(4).matrices), "j.tsv")
    grades = np.random.default_rng(2).integers(0, 4, (3, 22))
    lines = [f"q{q} Q0 {d:03} {d + 1} {20 - d} bm25\n" for q in range(4) for d in range(20)]
    (tmp_path / "in.run").write_text("".join(lines))
    (tmp_path / "qrels").write_text("".join(f"q{q} 0 {d:03} {grade}\n" for (q, d), grade in np.ndenumerate(grades)))
    assert run(["rerank", "in.run", "--replay", "j.tsv", "--qrels", "qrels", "-n", str(N), "--out", "out"]) == 0
    report, measure = capsys.readouterr().out, ir_measures.nDCG @ 10
    for name, path in (("first stage", "in.run"), ("reranked", "out/reranked.run")):
        value = measure.calc_aggregate(ir_measures.read_trec_qrels("qrels"), ir_measures.read_trec_run(path))
        assert f"{name} {value:.4f}" in report
    assert "NDCG@10 on 3 queries" in report and "Left out 1 query" in report
    assert len((tmp_path / "out/reranked.run").read_text().splitlines()) == len(lines)
    assert json.loads((tmp_path / "out/manifest.json").read_text())["notes"]["paid"] == 0
    assert not (tmp_path / "judgements.sqlite").exists()


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(duelrank.DuelrankError, match=r"pip install '\.\[llm\]'"):
        duelrank.llm_judge()
