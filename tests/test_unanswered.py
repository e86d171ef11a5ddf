"""A prompt with no usable reply is a tie that is listed, never an answer, and seldom the end of a run."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from test_reranking import MatrixJudge, N, make_lists, own_folder  # noqa: F401

import duelrank
from duelrank.api.reranking import query_seed
from duelrank.cli.main import run
from duelrank.corpora.judgements import read_judgements
from duelrank.oracles.llm.judge import Unanswered
from duelrank.oracles.llm.replay import load_judgements
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.tables import read_table

EVERY_PAIR = {"algorithm": "all-pairs", "oracle": "bidirectional"}
pytestmark = pytest.mark.filterwarnings("ignore:.*(no usable answer|went unanswered)")


class Refusing(MatrixJudge):
    def __init__(self, queries, refuses):
        super().__init__(queries, batch_size=64)
        self.refuses = refuses

    def answer(self, prompts):
        for answers in super().answer(prompts):
            numbers = self.batches[-1]
            yield {at: Unanswered("filtered") if self.refuses(*numbers[at]) else each for at, each in answers.items()}


@pytest.mark.parametrize("settings", [EVERY_PAIR, {"algorithm": "quick"}, {"budget": 60}])
def test_it_is_a_tie_that_replays_and_is_asked_again_by_the_next_run(settings):
    judge, lists = Refusing(3, lambda query, *pair: query == 1 and 2 in pair), make_lists(3)
    with pytest.warns(UserWarning, match=r"counts as a tie: query q1, documents \d+ and \d+ \(filtered\)"):
        live = duelrank.rerank_lists(lists, judge, store="s.sqlite", **settings)
    tied = judge.matrices[1].copy()
    tied[2, :] = tied[:, 2] = 0
    assert (
        live.rankings[1].order
        == duelrank.rank(tied, seed=query_seed(0, "q1"), scores=lists[1].scores, **settings).order
    )
    refused = [(f"{a:03}", f"{b:03}") for query, a, b in judge.asked if query == 1 and 2 in (a, b)]
    assert live.unanswered == [("q1", pair, "filtered") for pair in sorted(set(refused))] and len(set(refused)) == len(
        refused
    )
    assert run(["export", "s.sqlite", "j.tsv"]) == 0
    for source in (live.judgements, "s.sqlite", "j.tsv"):
        again = duelrank.rerank_lists(lists, duelrank.Replay(source), **settings)
        assert (again.run, again.unanswered) == (live.run, live.unanswered)
        assert len(answers := load_judgements(source)) == live.paid - len(refused) and answers["margin"].all()
    assert duelrank.rerank_lists(lists, judge, store="s.sqlite", **settings).paid == len(refused)
    mended = duelrank.rerank_lists(lists, MatrixJudge(3), store="s.sqlite", **settings)
    assert not mended.unanswered and mended.run == duelrank.rerank_lists(lists, MatrixJudge(3), **settings).run


@pytest.mark.parametrize(
    "queries, refuses, failures",
    [
        (1, lambda query, *pair: 0 in pair, 26),
        (6, lambda query, *pair: query == 0, 182),  # the first query, before any other has an answer
        (1, lambda query, *pair: min(pair) < 2, 50),  # 24 of 156, once the worst passage is forgiven
        (1, lambda query, *pair: min(pair) < 3, None),  # 46 of 156
        (4, lambda query, *pair: query == 0, None),
        (3, lambda query, *pair: min(pair) < 2, None),  # 124 of 520: only one query's passage is forgiven
    ],
)
def test_a_run_stops_only_if_over_a_fifth_fail(queries, refuses, failures):
    judge = Refusing(queries, refuses)
    if failures:
        assert len(duelrank.rerank_lists(make_lists(queries), judge, **EVERY_PAIR).unanswered) == failures
    else:
        with pytest.raises(duelrank.JudgeError, match=r"too many.*query q0, documents 000 and 001 \(filtered\)"):
            duelrank.rerank_lists(make_lists(queries), judge, **EVERY_PAIR)


def test_a_judge_that_answers_nothing_is_stopped_early():
    judge = Refusing(100, lambda *_: True)
    with pytest.raises(duelrank.JudgeError, match="too many"):
        duelrank.record(make_lists(100), judge, calls=10_000)
    assert len(judge.asked) <= 128
    with pytest.raises(duelrank.JudgeError, match=r"query 'q', documents . and . .the judge returned None"):
        duelrank.rerank("q", ["a", "b"], lambda *_: None)


@pytest.mark.parametrize("reply", [None, np.nan, np.float32("nan"), Unanswered("no")])
def test_an_own_function_may_pass(reply):
    def judge(query, first, second):
        return reply if (first, second) == ("x", "xxx") else len(first) - len(second)

    with pytest.warns(UserWarning, match="query 'q', documents short and long"):
        ranking = duelrank.rerank("q", {"short": "x", "mid": "xx", "long": "xxx"}, judge, **EVERY_PAIR)
    assert [each.doc_ids for each in ranking.unanswered] == [("short", "long")] and ranking.calls == 6


def test_the_commands_list_it(capsys):
    warnings.simplefilter("always")
    hits = [{"docid": f"d{number}", "content": "x" * (number + 1)} for number in range(N)]
    Path("lists.jsonl").write_text(json.dumps({"qid": "q", "query": "why", "hits": hits}))
    Path("j.py").write_text("def f(q, a, b):\n    return None if (a, b) == ('x', 'xx') else len(a) - len(b)\n")
    rerank = ["rerank", "lists.jsonl", "--algorithm", "all-pairs", "--oracle", "bidirectional"]
    record = ["record", "lists.jsonl", "--design", "pairs", "--model", "j.py:f"]
    commands = {"a": [*rerank, "--model", "j.py:f"], "b": [*rerank, "--replay", "a/judgements.tsv"], "c": record}
    for out, command in commands.items():
        assert run([*command, "--out", out]) == 0
        printed = capsys.readouterr()
        assert "Unanswered: 1 of 182" in printed.out and "query q, documents d0 and d1" in printed.err
        assert read_table(f"{out}/unanswered.csv").values.tolist() == [["q", "d0", "d1", "the judge returned None"]]
        assert read_manifest(out)["notes"]["unanswered"] == 1
        with pytest.warns(UserWarning, match="1 of 182 prompts went unanswered"):
            assert len(read_judgements(f"{out}/judgements.tsv")) == 181
    assert Path("a/reranked.run").read_text() == Path("b/reranked.run").read_text()
