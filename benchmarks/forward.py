"""T5 on any device, from text to margins, beside plain batched transformers. Weights and words are made up here.

python -m benchmarks.forward [--device cuda] [--shapes large xl] [--prompts 2048] [--batches 64 256]
"""

import argparse
import re
import string
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

import duelrank
from duelrank.oracles.llm.devices import PRECISIONS, choose_device
from duelrank.oracles.llm.prompts import DEFAULT_TEMPLATE, LABELS, SET_TEMPLATE, SINGLE_TEMPLATE, Prompt, fill

from .timing import row, timed

SHAPES = {
    "tiny": {"d_model": 64, "d_ff": 128, "num_heads": 2, "num_layers": 2},
    "large": {"d_model": 1024, "d_ff": 2816, "num_heads": 16, "num_layers": 24},
    "xl": {"d_model": 2048, "d_ff": 5120, "num_heads": 32, "num_layers": 24},
}
CANDIDATES, CALLS, REPEATS = 100, 100, 3
_RANDOM = np.random.default_rng(0)
_WORDS = sorted({"".join(_RANDOM.choice(list(string.ascii_lowercase), 4)) for _ in range(30_000)})


def _texts(count: int, log_length: float) -> list[str]:
    """New ones each time, so that nothing is tokenised already. A word is a token, and lengths are like DL19's."""
    lengths = np.minimum(_RANDOM.lognormal(log_length, 0.4, count), 128).astype(int) + 1
    return [" ".join(_WORDS[at] for at in _RANDOM.integers(len(_WORDS), size=length)) for length in lengths]


def _list() -> tuple[str, list[str]]:
    return _texts(1, 2.0)[0], _texts(CANDIDATES, 4.4)


def _prompts(count: int) -> list[Prompt]:
    prompts = []
    while len(prompts) < count:
        query, passages = _list()
        prompts += [Prompt(query, *(passages[at] for at in _RANDOM.permutation(CANDIDATES)[:2])) for _ in range(CALLS)]
    return prompts[:count]


def _build(shape: str, device: torch.device, folder: str) -> Any:
    templates = re.findall("[A-Za-z]+", " ".join([DEFAULT_TEMPLATE, SINGLE_TEMPLATE, SET_TEMPLATE, *LABELS]))
    pieces = [f"\u2581{word}" for word in sorted({"", *_WORDS, *templates})]
    pieces += [*_WORDS[::15], *string.ascii_letters, *string.punctuation]
    tokenizer = transformers.T5Tokenizer([(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", *pieces)], extra_ids=0)
    config = transformers.AutoConfig.for_model(
        "t5", vocab_size=32128, d_kv=64, feed_forward_proj="gated-gelu", decoder_start_token_id=0, **SHAPES[shape]
    )
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def ours(judge: Any, prompts: list[Prompt]) -> np.ndarray:
    """Margins, or a single prompt's score, in the batches that a run would form."""
    batches = (prompts[at : at + judge.batch_size] for at in range(0, len(prompts), judge.batch_size))
    return np.array([each.scores[0] for batch in batches for part in judge.answer(batch) for each in part.values()])


@torch.inference_mode()
def _plain(model: Any, tokenizer: Any, batch: int, prompts: list[Prompt]) -> np.ndarray:
    """One padded forward pass for each batch."""
    start, a, b = tokenizer.convert_tokens_to_ids(["\u2581Passage", "\u2581A", "\u2581B"])
    margins = []
    for at in range(0, len(prompts), batch):
        texts = [fill(DEFAULT_TEMPLATE, each.query, each.passages) for each in prompts[at : at + batch]]
        inputs = tokenizer(texts, padding=True, return_tensors="pt").to(model.device)
        decoded = torch.tensor([[0, start]] * len(texts), device=model.device)
        logits = model(**inputs, decoder_input_ids=decoded, use_cache=False).logits[:, -1].float()
        margins += (logits[:, a] - logits[:, b]).tolist()
    return np.array(margins)


def _seconds(work: Callable[[Any], object], make: Callable[[], Any], repeats: int = REPEATS) -> float:
    return float(np.median([timed(work, make())[0] for _ in range(repeats)]))


def measure(shape: str, device: str, count: int, batches: list[int]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        model = _build(shape, choose_device(device), folder)
        judge: Any = duelrank.llm_judge(folder, device=device)
        first_call, _ = timed(ours, judge, _prompts(1))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    plain = partial(_plain, model.to(PRECISIONS[judge.precision]), tokenizer)
    sample = _prompts(min(count, max(batches)))  # this warms both up
    agreement = np.corrcoef(ours(judge, sample), plain(max(batches), sample))[0, 1]
    tokens = np.mean([len(each) for each in judge.encode(sample)])

    seconds = _seconds(partial(ours, judge), partial(_prompts, count))
    peer_seconds, best = min((_seconds(partial(plain, batch), partial(_prompts, count)), batch) for batch in batches)
    one, peer_one = (_seconds(work, partial(_prompts, 1), 11) for work in (partial(ours, judge), partial(plain, 1)))
    duelrank.rerank(*_list(), judge, budget=2)
    query = _seconds(lambda each: duelrank.rerank(*each, judge, budget=CALLS), _list)
    name = f"T5 {shape} on {judge.device} in {judge.precision}"
    speeds = f"{count / seconds:.1f} against {count / peer_seconds:.1f} a second; margins correlate at {agreement:.3f}"
    return [
        row(f"{name}, {count} prompts of {tokens:.0f} tokens", seconds, f"batches of {best}", peer_seconds, speeds),
        row(f"{name}, one prompt", one, "transformers", peer_one, f"the first, with loading, took {first_call:.1f} s"),
        row(f"{name}, one query of the default ranker, {CALLS} calls", query),
    ]


def show(rows: list[dict[str, Any]]) -> None:
    for each in rows:
        peer = each["peer"] and "{peer}: {peer_seconds:.4f} s, {0:.2f} times ours".format(
            each["peer_seconds"] / each["seconds"], **each
        )
        print("; ".join(filter(None, ["{case}: {seconds:.4f} s".format(**each), peer, each["note"]])), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["large", "xl"])
    parser.add_argument("--prompts", type=int, default=2048, help="how many to time")
    parser.add_argument("--batches", nargs="+", type=int, default=[64, 256], help="for transformers; the best counts")
    given = parser.parse_args()
    for shape in given.shapes:
        show(measure(shape, given.device, given.prompts, given.batches))
