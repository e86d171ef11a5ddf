"""Causal chat models as judges: the reply is started with `Passage`, and the next token decides."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from torch.nn.utils.rnn import pad_sequence

from ...support.errors import InputError
from .local import CPU_PROMPTS_A_PASS, PRECISIONS, LocalJudge, read_config
from .prompts import ANSWERS

UNSTATED_CONTEXT = 2048
TOKENS_A_PASS = 32768  # bounds the memory that a batch of long prompts takes
_THOUGHT = r"(?:<[^<>]*(?i:think|thought)[^<>]*>|\[/?THINK\])"
_NO_THOUGHT = re.compile(rf"{_THOUGHT}\s*{_THOUGHT}|</think>|<\|channel>thought\s*<channel\|>|\s")
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DAY = datetime(2025, 1, 1)  # some chat templates state today's date, which would change the answers daily


class _LabelHead(torch.nn.Module):
    """Two rows of an output head, in float32: bf16 logits are so coarse that the labels would often tie."""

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
        self.form = self.form.within(self._room_in(context))

    def _check_length(self, tokens: int) -> None:
        if tokens > self.form.room:
            raise InputError(
                f"{self.model} has room for {self.form.room:,} tokens of text, and the query and two passages "
                f"come to {tokens:,}: cut them shorter"
            )

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(self._opening(text), add_special_tokens=False, verbose=False) + self._labels[0]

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
        theirs, answered, _ = self._render(question, ANSWERS[0]).rpartition(question)[2].partition(ANSWERS[0])
        ours, theirs = _NO_THOUGHT.sub("", ours), _NO_THOUGHT.sub("", theirs)
        return bool(answered) and ours == theirs and not re.search(rf"{_THOUGHT}\Z", ours)

    def _margins(self, encoded: list[list[int]]) -> list[float]:
        lengths = torch.tensor([len(tokens) for tokens in encoded])
        at_once = CPU_PROMPTS_A_PASS if self.device.type == "cpu" else len(encoded)
        margins = torch.empty(len(encoded))
        for rows in lengths.argsort(stable=True).split(max(1, min(at_once, TOKENS_A_PASS // int(lengths.max())))):
            # Padding on the right needs no mask, since no token looks ahead.
            tokens = pad_sequence([torch.tensor(encoded[row]) for row in rows], batch_first=True).to(self.device)
            logits = self._model(input_ids=tokens, use_cache=False).logits.cpu()
            last = logits[torch.arange(len(rows)), lengths[rows] - 1].float()
            margins[rows] = last[:, 0] - last[:, 1]
        return margins.tolist()

    @cached_property
    def _model(self) -> Any:
        model = self._load(transformers.AutoModelForCausalLM, PRECISIONS[self.precision]).to(self.device)
        model.set_output_embeddings(_LabelHead(model.get_output_embeddings(), list(self._labels[1])))
        return model
