"""Causal chat models as judges: the reply is started with `Passage`, or not at all for yes or no."""

import copy
import inspect
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
import transformers
from jinja2 import TemplateError
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from ...support.errors import InputError
from .devices import PRECISIONS, padded
from .local import LocalJudge, read_config
from .prefixes import group_by_prefix
from .prompts import LABELS
from .stopping import stop_signal

UNSTATED_CONTEXT = 2048
CPU_PASS_COST, ACCELERATOR_PASS_COST = 32, 4096  # about how many tokens can be read in the time that any pass takes
_THOUGHT = r"(?:<[^<>]*(?i:think|thought)[^<>]*>|\[/?THINK\])"
_NO_THOUGHT = re.compile(rf"{_THOUGHT}\s*{_THOUGHT}|</think>|<\|channel>thought\s*<channel\|>|\s")
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DAY = datetime(2025, 1, 1)  # some chat templates state today's date, which would change the answers daily


class _LabelHead(torch.nn.Module):
    """The labels' rows of an output head, in float32: bf16 logits are so coarse that the labels would often tie."""

    def __init__(self, head: Any, labels: list[int]) -> None:
        super().__init__()
        self.weight = head.weight[labels].float()
        self.bias = None if head.bias is None else head.bias[labels].float()

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(hidden.float(), self.weight, self.bias)


class ChatJudge(LocalJudge):
    def _prepare(self) -> None:
        if not self.tokenizer.chat_template:
            raise InputError(f"{self.model} has no chat template: a judge must be a T5 or a chat model")
        if not self._can_start_reply():
            raise InputError(
                f"in the chat format of {self.model} a reply cannot start with the answer, since thoughts or a header "
                "come first: serve the model, and give the server's base_url"
            )
        config = read_config(self.model, self._source["revision"]).get_text_config()
        context = getattr(config, "max_position_embeddings", None) or UNSTATED_CONTEXT
        self._fit_into(context)

    def _check_length(self, tokens: int) -> None:
        if tokens > self.form.room:
            raise InputError(
                f"{self.model} has room for {self.form.room:,} tokens of text, and the query and two passages "
                f"come to {tokens:,}: cut them shorter"
            )

    def _yes_and_no(self) -> tuple[list[str], list[str]]:
        return ["yes", "Yes"], ["no", "No"]

    def _encode(self, texts: Sequence[str], sizes: Sequence[int]) -> list[np.ndarray]:
        found = self._tokenizer.encode([self._opening(text) for text in texts], special=False)
        prefix = np.array(self._labels.prefix, np.int32)
        return [tokens if size == 1 else np.append(tokens, prefix) for tokens, size in zip(found, sizes, strict=True)]

    def _opening(self, question: str) -> str:
        text = self._render(question)
        return text + "</think>\n\n" if re.search(r"<think>\s*\Z", text) else text  # it has no switch for thinking

    def _render(self, *turns: str) -> str:
        template = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), self.tokenizer.get_chat_template())
        try:
            return self.tokenizer.apply_chat_template(
                [{"role": role, "content": text} for role, text in zip(("user", "assistant"), turns, strict=False)],
                tokenize=False,
                add_generation_prompt=len(turns) == 1,
                enable_thinking=False,
                chat_template=template,
            )
        except TemplateError as error:
            raise InputError(f"the chat template of {self.model} fails: {error}") from error

    def _can_start_reply(self) -> bool:
        """Whether the template puts a finished answer just where we start one, but for an empty thought."""
        question = "Which passage?"
        ours = self._opening(question).rpartition(question)[2]
        theirs, answered, _ = self._render(question, LABELS[0]).rpartition(question)[2].partition(LABELS[0])
        ours, theirs = _NO_THOUGHT.sub("", ours), _NO_THOUGHT.sub("", theirs)
        return bool(answered) and ours == theirs and not re.search(rf"{_THOUGHT}\Z", ours)

    def _logits(self, encoded: list[np.ndarray], sizes: Sequence[int]) -> dict[int, np.ndarray]:
        logits = {}
        cost = CPU_PASS_COST if self.device.type == "cpu" else ACCELERATOR_PASS_COST
        for shared, rows in group_by_prefix(encoded, cost) if self._can_share else [(0, list(range(len(encoded))))]:
            if stop_signal().is_set():
                break
            cache = transformers.DynamicCache(config=self._model.config) if shared else None
            if shared:
                self._read([encoded[rows[0]][:shared]], cache)
            found = self._passes.run([encoded[row][shared:] for row in rows], partial(self._read_on, cache), shared)
            logits |= {rows[at]: each for at, each in found.items()}
        return logits

    def _read_on(self, cache: Any, prompts: list[np.ndarray]) -> torch.Tensor:
        if cache is not None:
            cache = copy.deepcopy(cache)
            cache.batch_repeat_interleave(len(prompts))
        return self._read(prompts, cache)

    def _read(self, prompts: list[np.ndarray], cache: Any) -> torch.Tensor:
        """The logits after each prompt, which goes on from the cache and is added to it."""
        tokens, lengths = padded(prompts, self.device)  # on the right, which needs no mask, since no token looks ahead
        # transformers renamed the argument within version 5.
        name = "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"
        logits = self._model(input_ids=tokens, use_cache=cache is not None, **{name: cache}).logits
        return logits[torch.arange(len(prompts), device=self.device), lengths - 1]

    @cached_property
    def _can_share(self) -> bool:
        """Whether keys and values are all that the model keeps of a prefix. Recurrent layers keep more."""
        if getattr(self._model, "_is_stateful", False):
            return False
        layers = transformers.DynamicCache(config=self._model.config).layers
        return {type(layer) for layer in layers} <= {DynamicLayer, DynamicSlidingWindowLayer}

    @cached_property
    def _model(self) -> Any:
        model = self._load(transformers.AutoModelForCausalLM, PRECISIONS[self.precision]).to(self.device)
        model.set_output_embeddings(_LabelHead(model.get_output_embeddings(), self._labels.tokens))
        return model
