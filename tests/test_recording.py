"""The shipped recording must keep replaying: a change to what these rankers ask would void the published figures."""

from pathlib import Path

import pytest

import duelrank
from duelrank.api.reranking import rerank_lists
from duelrank.corpora.candidates import read_candidates
from duelrank.oracles.llm.replay import Replay

RECORDING = Path(__file__).parents[1] / "recordings" / "flan-t5-large-dl19.tsv"


@pytest.mark.parametrize(
    ("algorithm", "oracle", "budget", "ndcg"),
    [
        ("mohajer:as_published=true", "randomized", None, 62.27),
        ("pac:as_published=true", "randomized", None, 59.65),
        ("bayes", "margin", 100, 67.12),
    ],
)
def test_it_replays_to_the_published_figure(data, algorithm, oracle, budget, ndcg):
    run, qrels = data / "trec-dl" / "dl19.run", data / "trec-dl" / "dl19.qrels"
    lists = read_candidates(run, depth=100, needs_text=False)
    reranked = rerank_lists(lists, Replay(RECORDING), budget=budget, algorithm=algorithm, oracle=oracle)
    assert 100 * duelrank.load_world(run, qrels).ndcg(reranked.run, 10).mean() == pytest.approx(ndcg, abs=0.005)
