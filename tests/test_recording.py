"""The shipped recording must keep replaying: a change to what these rankers ask would void the published figures."""

import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

import duelrank
from duelrank.api.answers import load_judge
from duelrank.api.reranking import rerank_lists
from duelrank.cli.main import run as run_command
from duelrank.corpora import shipped
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.trec import read_run
from duelrank.oracles.llm.replay import Replay, load_judgements

NAME, FOLDER = "flan-t5-large-dl19", Path(__file__).parents[1] / "recordings"
RECORDING = FOLDER / f"{NAME}.tsv"
QUIETLY = {"budgets": None, "trials": 1, "threads": 1, "progress": False}


@pytest.mark.parametrize(
    ("algorithm", "oracle", "budget", "ndcg"),
    [
        ("mohajer:as_published=true", "randomized", None, 62.27),
        ("pac:as_published=true", "randomized", None, 59.65),
        ("bayes", "margin", 100, 66.49),
    ],
)
def test_it_replays_to_the_published_figure(data, algorithm, oracle, budget, ndcg):
    run, qrels = data / "trec-dl" / "dl19.run", data / "trec-dl" / "dl19.qrels"
    lists = read_candidates(run, depth=100, needs_text=False)
    reranked = rerank_lists(lists, Replay(RECORDING), budget=budget, algorithm=algorithm, oracle=oracle)
    assert 100 * duelrank.load_world(run, qrels).ndcg(reranked.run, 10).mean() == pytest.approx(ndcg, abs=0.005)


@pytest.mark.parametrize("year", ["dl19", "dl20"])
def test_mixed_still_asks_what_the_live_recording_holds(data, year):
    run, qrels = data / "trec-dl" / f"{year}.run", data / "trec-dl" / f"{year}.qrels"
    world, replay = duelrank.load_world(run, qrels), Replay(FOLDER / "live" / f"{year}.bm25.parquet")
    lists = [each for each in read_candidates(run, depth=100, needs_text=False) if each.query_id in world.query_ids]
    reranked = rerank_lists(lists, replay, budget=45)
    assert {each.algorithm for each in reranked.rankings} == {"mixed"}
    assert world.ndcg(reranked.run, 10).mean() > 0.6


def test_the_dense_recording_keeps_each_answer_once_and_is_whole():
    pairs, run = shipped.shipped_pairs(NAME), read_run(shipped.own_run(NAME))
    assert not pairs.duplicated(["query_id", "first", "second"]).any()
    world = duelrank.load_world(run, run[["query_id", "doc_id"]].assign(relevance=1))
    assert world.query_count == 43 and len(run) == 4300 and load_judge(NAME).depth(world) >= 30


def test_its_lists_are_bm25s_and_pointwise_gets_its_figure(data):
    run, qrels = data / "trec-dl" / "dl19.run", data / "trec-dl" / "dl19.qrels"
    top = read_run(run).query("rank <= 100").reset_index(drop=True)
    pd.testing.assert_frame_equal(read_run(shipped.own_run(NAME)), top)
    table = duelrank.simulate("pointwise", judge=NAME, world=duelrank.load_world(run, qrels), **QUIETLY)
    assert 100 * table["ndcg"].item() == pytest.approx(66.3, abs=0.05)


@pytest.mark.parametrize(("algorithm", "oracle"), [("heap", "bidirectional"), ("bayes", "margin")])
def test_simulating_on_it_is_replaying_it(data, algorithm, oracle):
    world = duelrank.load_world(shipped.own_run(NAME), data / "trec-dl" / "dl19.qrels")
    lists = read_candidates(shipped.own_run(NAME), depth=12, needs_text=False)
    replay = Replay(shipped.shipped_pairs(NAME))
    reranked = rerank_lists(lists, replay, budget=None, algorithm=algorithm, oracle=oracle)
    table = duelrank.simulate(algorithm, oracle, NAME, world, n=12, **QUIETLY)
    assert table["ndcg"].item() == pytest.approx(world.ndcg(reranked.run, 10).mean(), abs=1e-9)


def test_the_tool_asks_only_what_is_lacking_and_keeps_it_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    pd.DataFrame({"query_id": "q", "doc_id": list("abcd"), "score": [4.0, 3, 2, 1]}).to_parquet(shipped.own_run(NAME))
    Path(f"{NAME}.tsv").write_text("query_id\tfirst\tsecond\tmargin\nq\ta\tc\t7\n")
    pd.DataFrame({"query_id": ["q"], "first": "b", "second": "a", "margin": 8.0}).to_parquet(f"{NAME}.pairs.parquet")
    Path("model.py").write_text("def judge(query, first, second):\n    return float(ord(second) - ord(first))\n")
    for name, docs in (("lists.jsonl", "abcd"), ("others.jsonl", "bacd")):
        hits = [{"docid": doc, "content": doc} for doc in docs]
        Path(name).write_text(json.dumps({"qid": "q", "query": "query", "hits": hits}))
    main = runpy.run_path(str(FOLDER / "extend.py"))["main"]

    main(["record", "lists.jsonl", "--depth", "3", "--model", "model.py:judge"])
    main(["pack", "judgements.sqlite", f"{NAME}.tsv"])
    kept = {first + second: margin for _, first, second, margin in shipped.shipped_pairs(NAME).to_numpy()}
    assert kept == {"ab": 1, "ba": 8, "ac": 7, "ca": -2, "bc": 1, "cb": -1}
    assert len(shipped.shipped_pairs(NAME)) == 6 and len(load_judgements("judgements.sqlite")) == 4
    with pytest.raises(SystemExit):
        main(["record", "others.jsonl", "--depth", "4", "--model", "model.py:judge"])


def test_the_command_needs_only_qrels(tmp_path, capsys):
    lists = read_run(shipped.own_run(NAME))
    lists.loc[lists["rank"] == 1, ["query_id", "doc_id"]].assign(relevance=1).to_csv(tmp_path / "q.csv", index=False)
    flags = ["--algorithms", "first-stage,heap", "--budgets", "0", "--trials", "43", "--threads", "1"]
    assert run_command(["simulate", "--judge", NAME, "--qrels", str(tmp_path / "q.csv"), *flags]) == 0
    printed = capsys.readouterr()
    assert "100.00" in printed.out and "is whole to that depth" in printed.err
