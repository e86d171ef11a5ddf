"""A local model's tokenizer, asked in batches and about each text once."""

import itertools
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from tokenizers import pre_tokenizers

from ...support.errors import InputError
from .cuts import Piece, well_formed
from .prompts import LABELS, defuser

LONGEST_TOKEN = 100  # characters
TEXTS_HELD = 32768
_AFTER_HEADING = re.compile(r"(?<=:) (?=[!-~])")


class Labels(NamedTuple):
    """The tokens that a reply is read from."""

    prefix: list[int]  # those that every passage's label starts with
    letters: list[int]
    yes: list[int]
    no: list[int]

    @property
    def tokens(self) -> list[int]:
        return [*self.letters, *self.yes, *self.no]

    def read(self, logits: np.ndarray, size: int) -> list[float]:
        """From the logits of `tokens`, a number for each reply that a prompt of this size allows."""
        if size > 1:
            return (logits[:size] - logits[:size].max()).tolist()
        return [float(np.logaddexp.reduce(each)) for each in np.split(logits[len(self.letters) :], [len(self.yes)])]


class _Tokens(NamedTuple):
    ids: np.ndarray
    ends: np.ndarray  # in characters
    unknown: list[tuple[int, int]]  # the spans that become <unk>


class Tokenizer:
    def __init__(self, tokenizer: Any, model: str) -> None:
        self._tokenizer, self._model = tokenizer, model
        added = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._defuse = defuser(map(re.escape, sorted({*added, *tokenizer.all_special_tokens})))
        self._made_safe = lru_cache(TEXTS_HELD)(self._made_safe)
        self._known: dict[str, _Tokens] = {}

    def labels(self, yes: list[str], no: list[str]) -> Labels:
        """Letters count up to the first that does not take one token of its own, where A and B part."""
        spelt = [each.ids.tolist() for each in self._tokenize(LABELS)]
        at = next((at for at, (a, b) in enumerate(zip(*spelt[:2], strict=False)) if a != b), None)
        if at is None:
            raise InputError(f"the tokenizer of {self._model} cannot tell {LABELS[0]!r} from {LABELS[1]!r}")
        further = itertools.takewhile(lambda ids: ids[:-1] == spelt[0][:at], spelt[2:])
        words = ([int(each.ids[0]) for each in self._tokenize(word) if len(each.ids) == 1] for word in (yes, no))
        return Labels(spelt[0][:at], [ids[at] for ids in (*spelt[:2], *further)], *words)

    def cut(self, texts: Sequence[str], tokens: int) -> list[Piece]:
        longest = LONGEST_TOKEN * tokens  # no tokenizer need read a whole book
        starts = [self._made_safe(text[:longest]) for text in texts]
        pieces = []
        for text, start, (_, ends, unknown) in zip(texts, starts, self._tokenize(starts), strict=True):
            shown = start[: ends[tokens - 1]] if len(ends) > tokens else start
            lost = "".join(shown[begin:end] for begin, end in unknown).strip()
            pieces.append(Piece(shown, min(len(ends), tokens), len(ends) > tokens or len(text) > longest, lost))
        return pieces

    def encode_by_parts(self, texts: Sequence[str]) -> list[np.ndarray]:
        """With the end token. If white space always ends a token, a passage met in another prompt is not read again."""
        if self._end is None:
            return [np.array(ids, np.int32) for ids in self._tokenizer(list(texts), verbose=False).input_ids]
        parts = [_parts(text) for text in texts]
        found = iter(self._tokenize(list(itertools.chain.from_iterable(parts))))
        return [np.concatenate([*(next(found).ids for _ in each), self._end]) for each in parts]

    @cached_property
    def _end(self) -> np.ndarray | None:
        """What follows the tokens of a text. None if they may not be those of its parts, put together."""
        steps = self._tokenizer.backend_tokenizer.pre_tokenizer
        splits = isinstance(steps, pre_tokenizers.Sequence) and isinstance(steps[0], pre_tokenizers.WhitespaceSplit)
        end, sample = self._tokenizer.encode(""), f"{LABELS[0]}: yes\n\nno"
        apart = [token for each in self._tokenize(_parts(sample)) for token in each.ids.tolist()]
        return np.array(end, np.int32) if splits and self._tokenizer.encode(sample) == apart + end else None

    def _made_safe(self, text: str) -> str:
        text = well_formed(text)
        # Normalise first: T5's tokenizer would turn full-width brackets into a control token.
        if (normalizer := self._tokenizer.backend_tokenizer.normalizer) is not None:
            normal = normalizer.normalize_str(text)
            text = normal if self._defuse(normal) != normal else text
        return self._defuse(text)

    def _tokenize(self, texts: Sequence[str]) -> list[_Tokens]:
        if len(self._known) > TEXTS_HELD:
            self._known = {}  # not cleared, since another thread may be reading it
        known = self._known
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            found = self._tokenizer(new, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            unknown = self._tokenizer.unk_token_id
            for text, ids, spans in zip(new, found.input_ids, found.offset_mapping, strict=True):
                lost = [span for span, token in zip(spans, ids, strict=True) if token == unknown]
                known[text] = _Tokens(np.array(ids, np.int32), np.array([end for _, end in spans], np.int32), lost)
        return [known[text] for text in texts]


def _parts(text: str) -> list[str]:
    """Its lines, each split after a heading such as `Passage A:`."""
    return [part for line in text.split("\n") for part in _AFTER_HEADING.split(line, maxsplit=1)]
