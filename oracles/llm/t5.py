"""Flan-T5 and its kin as judges: the decoder is started with `<pad> Passage`, or `<pad>` alone for yes or no."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import transformers

from ...support.errors import InputError
from ..prompt import PASSAGE_CUT
from .devices import PRECISIONS
from .local import LocalJudge
from .prompts import SINGLE_TEMPLATE
from .t5_forward import T5Forward

CONTEXT = 512  # what T5's own tokenizer allows. Longer prompts run, since its positions are relative
MAX_TOKENS = 4096  # memory grows with the square


class T5Judge(LocalJudge):
    _single_template = SINGLE_TEMPLATE

    def _prepare(self) -> None:
        self._fit_into(CONTEXT, least=CONTEXT // 2)
        self.form = replace(self.form, passage_tokens=self.form.passage_tokens or PASSAGE_CUT)
        if not self._fits(2):
            raise InputError(f"for a T5, the cuts of the query and two passages may come to {MAX_TOKENS:,} tokens")

    def _fits(self, size: int) -> bool:
        form = self.form
        return (form.query_tokens or form.room // 3) + size * (form.passage_tokens or 0) <= MAX_TOKENS

    def _yes_and_no(self) -> tuple[list[str], list[str]]:
        """As the template spells them, which a T5 follows."""
        return (["Yes"], ["No"]) if re.search(r"\bYes\b", self._template(self.form, 1)) else (["yes"], ["no"])

    def _encode(self, texts: Sequence[str], sizes: Sequence[int]) -> list[np.ndarray]:
        return self._tokenizer.encode(texts, special=True)

    def _logits(self, encoded: list[np.ndarray], sizes: Sequence[int]) -> dict[int, np.ndarray]:
        logits = self._passes.run(encoded, partial(self._forward, with_prefix=set(sizes) != {1}))
        return {at: each[0 if sizes[at] == 1 else -1] for at, each in logits.items()}

    @cached_property
    def _forward(self) -> T5Forward:
        model = self._load(transformers.AutoModelForSeq2SeqLM, "auto")
        start = [model.config.decoder_start_token_id, *self._labels.prefix]
        return T5Forward(model, start, self._labels.tokens, PRECISIONS[self.precision], self.device)
