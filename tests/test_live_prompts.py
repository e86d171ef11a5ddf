"""Budgets in tokens, and prompts of one passage or several: live, through the store, exported and replayed."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_reranking import MatrixJudge, N, make_lists, own_folder  # noqa: F401

import duelrank
from duelrank.api.reranking import query_seed
from duelrank.cli.main import run
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_prompts
from duelrank.oracles.llm.designs import draw_sample
from duelrank.oracles.prompt import Lengths
from duelrank.outputs.tables import read_table

STRENGTH = np.random.default_rng(3).normal(size=N)
EXAMPLE = Path(__file__).parents[1] / "examples" / "sourdough.json"
pytestmark = pytest.mark.filterwarnings("ignore:.*no usable answer")


def any_size(strength=STRENGTH, refuses=lambda shown: False):
    def judge(query, *passages):
        judge.asked.append(shown := [int(text.split()[1]) for text in passages])
        scores = strength[shown]
        return None if refuses(shown) else scores if len(shown) > 2 else scores[0] - scores[1:].sum()

    judge.sizes, judge.identity, judge.asked = {1, 2, 3, 4}, "any size", []
    return judge


@pytest.mark.parametrize("algorithm", ["pointwise", "setwise", "setwise:children=3"])
def test_live_stored_exported_and_replayed(algorithm):
    def rerank(judge, **more):
        return duelrank.rerank_lists(make_lists(3), judge, k=5, algorithm=algorithm, **more)

    live = rerank(judge := any_size(), store="s.sqlite")
    assert all(each.order[:5] == np.argsort(-STRENGTH)[:5].tolist() for each in live.rankings)
    assert live.paid == len(judge.asked) == len(live.judgements) == sum(each.calls for each in live.rankings)
    again = rerank(any_size(), store="s.sqlite")
    assert (again.paid, again.rankings) == (0, live.rankings) and rerank(any_size()).rankings == live.rankings
    assert run(["export", "s.sqlite", "j.tsv"]) == 0
    for source in ("s.sqlite", "j.tsv", live.judgements):
        assert rerank(duelrank.Replay(source)).rankings == live.rankings


def test_a_set_that_shows_one_text_twice_can_still_be_exported():
    passages = ["passage 1", "passage 1", "passage 2", "passage 3", "passage 4"]
    duelrank.rerank("q", passages, any_size(), algorithm="setwise", store="s.sqlite")
    assert run(["export", "s.sqlite", "j.tsv"]) == 0 and len(read_prompts("j.tsv"))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda *given: duelrank.rerank_lists(*given, algorithm="pointwise"), "one passage"),
        (lambda *given: duelrank.rerank_lists(*given, algorithm="setwise"), "3 passages"),  # its first prompt is a pair
        (lambda *given: duelrank.record(*given, design=["pairs", "singles"]), "one passage"),
        (lambda *given: duelrank.record(*given, design="sets:size=4"), "4 passages"),
    ],
)
def test_a_judge_of_pairs_refuses_other_prompts_before_any_call(call, message):
    with pytest.raises(duelrank.InputError, match=f"takes no prompts of {message}"):
        call(make_lists(2), judge := MatrixJudge(2))
    assert not judge.asked


@pytest.mark.parametrize("shift", [-9, 0, 9])
@pytest.mark.parametrize("refused", [0, 5, N - 1])
def test_a_passage_that_goes_unrated_keeps_its_place(shift, refused):
    judge = any_size(STRENGTH + shift, lambda shown: shown == [refused])
    ranking = duelrank.rerank("q", make_lists(1)[0].passages, judge, algorithm="pointwise")
    others = [each for each in np.argsort(-STRENGTH).tolist() if each != refused]
    assert ranking.order == [*others[:refused], refused, *others[refused:]]
    assert [each.doc_ids for each in ranking.unanswered] == [(refused,)]


def test_a_set_that_goes_unanswered_is_a_tie():
    judge = any_size(-np.arange(N, dtype=float), lambda shown: 9 in shown)
    ranking = duelrank.rerank("q", make_lists(1)[0].passages, judge, k=N, algorithm="setwise")
    assert ranking.order == list(range(N)) and any(len(each.doc_ids) == 3 for each in ranking.unanswered)


def test_designs_of_single_prompts_and_sets():
    assert sorted(draw_sample([3, 2], ["singles"], 99, 0)) == [(q, ((d,), 0)) for q in (0, 1) for d in range(3 - q)]
    sample = draw_sample([30] * 5, ["sets:size=4"], 102, 0)
    seats = Counter((query, frozenset(shown), *seat) for query, (shown, _) in sample for seat in enumerate(shown))
    assert len(sample) == 100 and set(seats.values()) == {1} and len(seats) == 25 * 4 * 4
    table = duelrank.record(make_lists(2), any_size(), 36, ["singles", "sets", "pairs"])
    assert table["shown"].map(lambda ids: len(json.loads(ids or "[0, 0]"))).value_counts().tolist() == [12] * 3
    for ids, scores in table.loc[table["shown"] != "", ["shown", "scores"]].map(json.loads).to_numpy():
        assert scores == STRENGTH[list(map(int, ids))].tolist()


class Counting(MatrixJudge):
    def lengths(self, query, passages):
        return Lengths(np.arange(len(passages)) * 7, 5)

    def answer(self, prompts):
        for answers in super().answer(prompts):
            yield {at: each._replace(tokens=48 + 7 * sum(self.batches[-1][at][1:])) for at, each in answers.items()}


def test_a_budget_in_tokens_goes_by_the_judges_own_counts():
    judge, lists, settings = Counting(2), make_lists(2), {"budget": 3000, "unit": "tokens"}
    live = duelrank.rerank_lists(lists, judge, **settings)
    for each, matrix, ranking in zip(lists, judge.matrices, live.rankings, strict=True):
        given = {"lengths": np.arange(N) * 7, "query_length": 5, "scores": each.scores}
        assert ranking == duelrank.rank(matrix, seed=query_seed(0, each.query_id), **given, **settings)
    replay = duelrank.Replay(live.judgements, tokens_of=judge)
    assert duelrank.rerank_lists(lists, replay, **settings).rankings == live.rankings
    with pytest.raises(duelrank.InputError, match="needs the texts to count tokens, and query q0"):
        duelrank.rerank_lists([replace(lists[0], passages=[""] * N)], replay, **settings)


@pytest.mark.parametrize("algorithm", ["auto", "pointwise", "setwise"])
def test_a_local_model_never_reads_more_than_the_budget(algorithm):
    pytest.importorskip("transformers")
    judge = duelrank.llm_judge("google/flan-t5-small", device="cpu", passage_tokens=24)
    (each,) = read_candidates(EXAMPLE)
    ranking = duelrank.rerank(each.query, each.passages, judge, budget=500, unit="tokens", algorithm=algorithm)
    assert 500 - 1.2 * ranking.tokens / ranking.calls - 30 < ranking.tokens <= 500


def test_a_replay_counts_tokens_as_the_model_named_beside_it(capsys):
    pytest.importorskip("transformers")
    rerank = ["rerank", str(EXAMPLE), "--unit", "tokens", "--budget", "1500"]
    model, replay = ["--model", "google/flan-t5-small", "--passage-tokens", "24"], ["--replay", "a/judgements.tsv"]
    assert run([*rerank, *model, "--out", "a"]) == 0
    assert run([*rerank, *model, *replay, "--store", "unused.sqlite", "--out", "b"]) == 0
    live, replayed = (read_prompts(f"{out}/judgements.tsv").drop(columns="time", errors="ignore") for out in "ab")
    assert live.equals(replayed) and not Path("unused.sqlite").exists()
    assert run([*rerank[:-1], "15000", *replay]) == 1 and "name it with --model" in capsys.readouterr().err


def test_the_commands(capsys):
    Path("j.py").write_text(
        "def f(q, *texts):\n    n = list(map(len, texts))\n    return n if n[2:] else n[0] - sum(n[1:])\n\n"
        "f.sizes = [1, 2, 3]\n"
    )
    rerank = ["rerank", str(EXAMPLE), "--algorithm", "setwise", "--unit", "tokens", "--budget", "2000"]
    assert run([*rerank, "--model", "j.py:f", "--out", "a"]) == 0
    assert run([*rerank, "--replay", "a/judgements.tsv", "--out", "b"]) == 0
    assert run([*rerank, "--replay", "a/judgements.tsv", "--max-rounds", "2", "--out", "c"]) == 0
    live, replayed, cut = (read_table(f"{out}/results.csv") for out in "abc")
    assert live.equals(replayed) and 1600 < live["tokens"][0] <= 2000 and cut["rounds"][0] == 2
    record = ["record", str(EXAMPLE), "--model", "j.py:f", "--design", "singles,sets", "--calls", "24", "--out", "d"]
    assert run(record) == 0 and read_table("d/results.csv")["calls"].tolist() == [24]
    assert "Unanswered" not in capsys.readouterr().out
