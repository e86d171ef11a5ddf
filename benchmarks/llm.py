"""Real judges: prompts a second beside llm-rankers' way, agreement with fp32, and what scheduling costs.

python -m benchmarks.llm [--candidates FILE] [--prompts 16] [--agreement 0]
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import duelrank
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.llm.judge import Answer, TextJudge
from duelrank.oracles.llm.prompts import Prompt
from tests.mock_server import MockServer

from .timing import timed

EXAMPLE = Path(__file__).parents[1] / "examples" / "sourdough.json"
DELAY = 0.05


def _prompts(candidates: Path | None, count: int) -> list[Prompt]:
    """Both orders of random pairs. The example's passages are joined up to about MS MARCO's length."""
    random = np.random.default_rng(0)
    lists = read_candidates(candidates or EXAMPLE)
    prompts = []
    for _ in range(count // 2):
        each = lists[random.integers(len(lists))]
        texts = [each.passages[at] for at in random.permutation(len(each.passages))]
        a, b = texts[:2] if candidates else (" ".join(texts[at : at + random.integers(1, 5)]) for at in (0, 4))
        prompts += [Prompt(each.query, a, b), Prompt(each.query, b, a)]
    return prompts


def _margins(judge: Any, prompts: Sequence[Prompt]) -> np.ndarray:
    batches = (prompts[at : at + judge.batch_size] for at in range(0, len(prompts), judge.batch_size))
    return np.array([each.margin for batch in batches for part in judge.answer(batch) for each in part.values()])


def _generate(model: Any, judge: Any, prompts: Sequence[Prompt]) -> list[str]:
    """llm-rankers' way: fp32 `generate`, on the two orders of one pair at a time."""
    start = judge.tokenizer(["<pad> Passage"] * 2, add_special_tokens=False, return_tensors="pt").input_ids
    replies = []
    for at in range(0, len(prompts), 2):
        inputs = judge.tokenizer.pad(
            {"input_ids": [judge.encode(each) for each in prompts[at : at + 2]]}, return_tensors="pt"
        )
        tokens = model.generate(**inputs, decoder_input_ids=start, max_new_tokens=2)
        replies += judge.tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return replies


def model_speed(name: str, prompts: list[Prompt]) -> dict[str, Any]:
    import torch
    from transformers import AutoModelForSeq2SeqLM

    judge: Any = duelrank.llm_judge(name, device="cpu")
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    alone = _margins(judge, prompts[:1])  # these two also warm up
    _generate(model, judge, prompts[:2])
    seconds, margins = timed(_margins, judge, prompts)
    peer_seconds, replies = timed(_generate, model, judge, prompts)
    same = sum(
        reply == ("Passage A" if margin > 0 else "Passage B") for reply, margin in zip(replies, margins, strict=True)
    )
    tokens = np.mean([len(judge.encode(prompt)) for prompt in prompts])
    return {
        "case": f"{name} in {judge.precision}, {len(prompts)} prompts of {tokens:.0f} tokens",
        "seconds": seconds,
        "peer": "llm-rankers' way",
        "peer_seconds": peer_seconds,
        "note": f"{len(prompts) / seconds:.2f} against {len(prompts) / peer_seconds:.2f} prompts a second; "
        f"{same} verdicts alike; a margin alone differs by {abs(alone[0] - margins[0]):.4f}",
    }


def agreement(name: str, prompts: list[Prompt]) -> dict[str, Any]:
    seconds, fast = timed(_margins, duelrank.llm_judge(name, precision="bf16"), prompts)
    peer_seconds, exact = timed(_margins, duelrank.llm_judge(name, precision="fp32"), prompts)
    return {
        "case": f"{name} in bf16, {len(prompts)} prompts, with loading",
        "seconds": seconds,
        "peer": "our fp32",
        "peer_seconds": peer_seconds,
        "note": f"{np.sum(np.sign(fast) == np.sign(exact))} verdicts alike; margins differ by "
        f"{np.abs(fast - exact).mean():.3f} on average and {np.abs(fast - exact).max():.3f} at most",
    }


class _InstantJudge(TextJudge):
    batch_size = 16

    @property
    def identity(self) -> dict[str, Any]:
        return {"model": "instant"}

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer]]:
        yield {at: Answer(1.0 if prompt.first > prompt.second else -1.0, 0) for at, prompt in enumerate(prompts)}


def _lists(queries: int) -> list[CandidateList]:
    ids = [str(number) for number in np.random.default_rng(0).permutation(100)]
    passages = [f"passage {number} " + "of some length " * 25 for number in ids]
    return [CandidateList(str(query), f"query {query}", ids, passages, None) for query in range(queries)]


def overhead(queries: int, algorithm: str) -> dict[str, Any]:
    duelrank.rerank_lists(_lists(1), _InstantJudge(), algorithm=algorithm, budget=5)
    with tempfile.TemporaryDirectory() as folder:
        done = duelrank.rerank_lists(_lists(queries), _InstantJudge(), algorithm=algorithm, store=Path(folder, "store"))
    return {
        "case": f"scheduler and store, {algorithm}, {queries} queries, {done.paid:,} calls",
        "seconds": done.seconds,
        "peer": "1 ms a call",
        "peer_seconds": done.paid / 1000,
        "note": f"{1000 * done.seconds / done.paid:.2f} ms a call",
    }


def served(queries: int, algorithm: str) -> dict[str, Any]:
    with MockServer(delay=DELAY) as server:
        judge = duelrank.llm_judge(base_url=server.url, api_key="unused")
        duelrank.rerank_lists(_lists(1), judge, algorithm=algorithm, budget=1)
        done = duelrank.rerank_lists(_lists(queries), judge, algorithm=algorithm)
    rounds = max(ranking.rounds for ranking in done.rankings)
    return {
        "case": f"a server with {1000 * DELAY:.0f} ms of delay, {algorithm}, {queries} queries",
        "seconds": done.seconds,
        "peer": "rounds x delay",
        "peer_seconds": rounds * DELAY,
        "note": f"{rounds} rounds; its {done.paid:,} calls one by one would take {done.paid * DELAY:.1f} s",
    }


def run(quick: bool, candidates: Path | None = None, prompts: int = 16, checked: int = 0) -> list[dict[str, Any]]:
    rows = [overhead(1, "heap"), overhead(5 if quick else 50, "mohajer")]
    if find_spec("openai"):
        rows += [served(1, "pac")] if quick else [served(1, "pac"), served(1, "mohajer"), served(5, "mohajer")]
    name = "google/flan-t5-small" if quick else "google/flan-t5-large"
    if find_spec("transformers") and prompts:
        rows.append(model_speed(name, _prompts(candidates, prompts)))
    if checked:
        rows.append(agreement(name, _prompts(candidates, checked)))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use flan-t5-small")
    parser.add_argument("--candidates", type=Path, help="candidate JSON or JSONL to draw the prompts from")
    parser.add_argument("--prompts", type=int, default=16, help="how many to time")
    parser.add_argument("--agreement", type=int, default=0, help="how many to ask in both bf16 and fp32")
    given = parser.parse_args()
    for row in run(given.quick, given.candidates, given.prompts, given.agreement):
        print("{case}: {seconds:.2f} s; {peer}: {peer_seconds:.2f} s; {note}".format(**row))
