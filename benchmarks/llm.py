"""What scheduling a real judge's calls costs. `benchmarks.models` times the models themselves.

python -m benchmarks.llm
"""

import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import duelrank
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.llm.judge import Answer, TextJudge
from duelrank.oracles.llm.prompts import Prompt
from tests.mock_server import MockServer

from .timing import row

DELAY = 0.05


class _InstantJudge(TextJudge):
    batch_size = 16

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": "instant"}

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer]]:
        yield {at: Answer((1.0 if first > second else -1.0, 0.0), 0) for at, (_, first, second) in enumerate(prompts)}


def _lists(queries: int) -> list[CandidateList]:
    ids = [str(number) for number in np.random.default_rng(0).permutation(100)]
    passages = [f"passage {number} " + "of some length " * 25 for number in ids]
    return [CandidateList(str(query), f"query {query}", ids, passages, None) for query in range(queries)]


def overhead(queries: int, algorithm: str) -> dict[str, Any]:
    duelrank.rerank_lists(_lists(1), _InstantJudge(), algorithm=algorithm, budget=5)
    with tempfile.TemporaryDirectory() as folder:
        done = duelrank.rerank_lists(_lists(queries), _InstantJudge(), algorithm=algorithm, store=Path(folder, "store"))
    case = f"scheduler and store, {algorithm}, {queries} queries, {done.paid:,} calls"
    return row(case, done.seconds, "1 ms a call", done.paid / 1000, f"{1000 * done.seconds / done.paid:.2f} ms a call")


def served(queries: int, algorithm: str) -> dict[str, Any]:
    with MockServer(delay=DELAY) as server:
        judge = duelrank.llm_judge(base_url=server.url, api_key="unused")
        duelrank.rerank_lists(_lists(1), judge, algorithm=algorithm, budget=1)
        done = duelrank.rerank_lists(_lists(queries), judge, algorithm=algorithm)
    rounds = max(ranking.rounds for ranking in done.rankings)
    case = f"a server with {1000 * DELAY:.0f} ms of delay, {algorithm}, {queries} queries"
    note = f"{rounds} rounds; its {done.paid:,} calls one by one would take {done.paid * DELAY:.1f} s"
    return row(case, done.seconds, "rounds x delay", rounds * DELAY, note)


def scheduling(quick: bool) -> list[dict[str, Any]]:
    rows = [overhead(1, "heap"), overhead(5 if quick else 50, "mohajer")]
    if find_spec("openai"):
        rows += [served(1, "pac")] if quick else [served(1, "pac"), served(1, "mohajer"), served(5, "mohajer")]
    return rows


def run(quick: bool) -> list[dict[str, Any]]:
    if not find_spec("transformers"):
        return scheduling(quick)
    from . import models

    return scheduling(quick) + models.run(quick)


if __name__ == "__main__":
    for each in scheduling(quick=False):
        print("{case}: {seconds:.2f} s; {peer}: {peer_seconds:.2f} s; {note}".format(**each))
