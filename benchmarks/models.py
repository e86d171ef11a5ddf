"""Real models on the CPU: a T5 beside the llm-rankers package, and a chat model beside a plain padded batch.

python -m benchmarks.models [--candidates FILE] [--t5 NAME] [--prompts 32]

The peer needs `pip install --no-deps llm-rankers tiktoken accelerate psutil`, and is left out without it.
"""

import argparse
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import duelrank
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.llm.devices import PRECISIONS
from duelrank.oracles.llm.prompts import Prompt

from .forward import ours, show
from .timing import best_times, row, timed

EXAMPLE = Path(__file__).parents[1] / "examples" / "sourdough.json"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _lists(candidates: Path | None) -> list[CandidateList]:
    """The example's passages are joined up to about MS MARCO's length."""
    if candidates:
        return read_candidates(candidates)
    (each,), random = read_candidates(EXAMPLE), np.random.default_rng(0)
    texts = [" ".join(random.permutation(each.passages)[: random.integers(1, 5)]) for _ in range(100)]
    return [CandidateList(each.query_id, each.query, [str(at) for at in range(100)], texts, None)]


def t5_speed(name: str, lists: list[CandidateList], count: int) -> dict[str, Any]:
    """On both orders of random pairs, which is how the peer asks."""
    random = np.random.default_rng(0)
    chosen = [lists[at] for at in random.integers(len(lists), size=count // 2)]
    pairs = [(each.query, random.permutation(each.passages)[:2].tolist()) for each in chosen]
    prompts = [Prompt(query, *shown) for query, pair in pairs for shown in (pair, pair[::-1])]
    judge: Any = duelrank.llm_judge(name, device="cpu")
    judge.margins("warm", [("up", "first")])
    seconds, margins = timed(ours, judge, prompts)
    tokens = np.mean([len(each) for each in judge.encode(prompts)])
    case = f"{name} in {judge.precision}, {len(prompts)} prompts of {tokens:.0f} tokens"
    if not find_spec("llmrankers"):
        return row(case, seconds, note=f"{len(prompts) / seconds:.2f} a second")
    from llmrankers.pairwise import PairwiseLlmRanker  # pyright: ignore[reportMissingImports]

    peer = PairwiseLlmRanker(name, None, "cpu", method="heapsort")
    peer.compare("warm", ["up", "first"])
    cut = [(query, [peer.truncate(text, 128) for text in pair]) for query, pair in pairs]
    peer_seconds, replies = timed(lambda: [reply for each in cut for reply in peer.compare(*each)])
    alike = np.sum(np.where(margins > 0, "Passage A", "Passage B") == replies)
    note = f"{len(prompts) / seconds:.2f} against {len(prompts) / peer_seconds:.2f} a second; {alike} verdicts alike"
    return row(case, seconds, "llm-rankers", peer_seconds, note)


@torch.inference_mode()
def _padded_batches(model: Any, judge: Any, prompts: list[Prompt]) -> None:
    """The same tokens, in batches of the same size. Logits are computed for the last position only."""
    for at in range(0, len(prompts), judge.batch_size):
        tokens = {"input_ids": [each.tolist() for each in judge.encode(prompts[at : at + judge.batch_size])]}
        model(
            **judge.tokenizer.pad(tokens, padding_side="left", return_tensors="pt"), logits_to_keep=1, use_cache=False
        )


def chat_speed(lists: list[CandidateList], count: int) -> list[dict[str, Any]]:
    judge: Any = duelrank.llm_judge(CHAT, device="cpu")
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=PRECISIONS[judge.precision])
    rounds: dict[str, list[Prompt]] = {"pointwise": [], "anchor": []}
    for each in (lists * count)[: max(1, count // judge.batch_size)]:  # a batch from each query
        asked = []
        duelrank.rerank(each.query, each.passages, lambda *texts, to=asked: to.append(texts) or 0, algorithm="anchor")
        rounds["anchor"] += [Prompt(*texts) for texts in asked[: judge.batch_size]]
        rounds["pointwise"] += [Prompt(each.query, text) for text in each.passages[: judge.batch_size]]
    rows = []
    for name, prompts in rounds.items():
        seconds, plain = best_times(partial(ours, judge, prompts), partial(_padded_batches, model, judge, prompts))
        rows.append(row(f"{CHAT} in {judge.precision}, {len(prompts)} of {name}'s prompts", seconds, "padded", plain))
    return rows


def run(quick: bool) -> list[dict[str, Any]]:
    lists = _lists(None)
    return [t5_speed(f"google/flan-t5-{'small' if quick else 'large'}", lists, 16), *chat_speed(lists, 16)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=Path, help="candidate JSON or JSONL to draw the prompts from")
    parser.add_argument("--t5", default="google/flan-t5-large")
    parser.add_argument("--prompts", type=int, default=32, help="how many to time")
    given = parser.parse_args()
    lists = _lists(given.candidates)
    show([t5_speed(given.t5, lists, given.prompts)])
    show(chat_speed(lists, given.prompts))
