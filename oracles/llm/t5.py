"""Flan-T5 and its kin as judges: the decoder is started with `<pad> Passage`, and the next token decides."""

from dataclasses import replace
from functools import cached_property

import transformers

from ...support.errors import InputError
from .local import PRECISIONS, LocalJudge
from .t5_forward import T5Margins

CONTEXT = 512  # what T5's own tokenizer allows. Longer prompts run, since its positions are relative
PASSAGE_TOKENS = 128  # as in the published figures
MAX_TOKENS = 4096  # memory grows with the square


class T5Judge(LocalJudge):
    def _prepare(self) -> None:
        room = max(self._room_in(CONTEXT), CONTEXT // 2)
        passage_tokens = self.form.passage_tokens or PASSAGE_TOKENS
        self.form = replace(self.form.within(room), passage_tokens=passage_tokens)
        if (self.form.query_tokens or room // 3) + 2 * passage_tokens > MAX_TOKENS:
            raise InputError(f"for a T5, the cuts of the query and two passages may come to {MAX_TOKENS:,} tokens")

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, verbose=False)

    def _margins(self, encoded: list[list[int]]) -> list[float]:
        return self._forward(encoded)

    @cached_property
    def _forward(self) -> T5Margins:
        model = self._load(transformers.AutoModelForSeq2SeqLM, "auto")
        prefix, labels = self._labels
        start = model.config.decoder_start_token_id
        return T5Margins(model, [start, *prefix], labels, PRECISIONS[self.precision], self.device)
