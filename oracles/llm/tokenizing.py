"""A local model's tokenizer, asked in batches, and about each text once. T5's is asked about each word once."""

import bisect
import itertools
import re
import string
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from tokenizers import pre_tokenizers

from ...support.errors import InputError
from .cuts import Piece, well_formed
from .prompts import LABELS, defuser

LONGEST_TOKEN = 100  # characters
TEXTS_HELD = 65536
_BETWEEN_WORDS = re.compile(r"\n|(?<=[!-~]) (?=[!-~])")  # beside an accent, a space may be part of a character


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
    ids: bytes  # of int32, which are quick to join
    ends: Sequence[int]  # in characters
    unknown: Sequence[tuple[int, int]]  # the spans that become <unk>


class Tokenizer:
    def __init__(self, tokenizer: Any, model: str) -> None:
        self._backend = backend = tokenizer.backend_tokenizer
        self._model, self._unknown = model, tokenizer.unk_token_id
        added = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        controls = sorted({*added, *tokenizer.all_special_tokens})
        self._defuse, self._openers = defuser(map(re.escape, controls)), {token[0] for token in controls}
        self._made_safe = lru_cache(TEXTS_HELD)(self._made_safe)
        self._known: dict[str, _Tokens] = {}
        steps = backend.pre_tokenizer
        self._by_word = (
            isinstance(steps, pre_tokenizers.Sequence)
            and isinstance(steps[0], pre_tokenizers.WhitespaceSplit)
            and tokenizer.encode("a b") == [*self._ids("a"), *self._ids("b"), *tokenizer.encode("")]
        )
        self._end = np.array(tokenizer.encode(""), np.int32).tobytes()

    def labels(self, yes: list[str], no: list[str]) -> Labels:
        """Letters count up to the first that does not take one token of its own, where A and B part."""
        spelt = [self._ids(label) for label in LABELS]
        at = next((at for at, (a, b) in enumerate(zip(*spelt[:2], strict=False)) if a != b), None)
        if at is None:
            raise InputError(f"the tokenizer of {self._model} cannot tell {LABELS[0]!r} from {LABELS[1]!r}")
        further = itertools.takewhile(lambda ids: ids[:-1] == spelt[0][:at], spelt[2:])
        words = ([ids[0] for ids in map(self._ids, word) if len(ids) == 1] for word in (yes, no))
        return Labels(spelt[0][:at], [ids[at] for ids in (*spelt[:2], *further)], *words)

    def cut(self, texts: Sequence[str], tokens: int) -> list[Piece]:
        longest = LONGEST_TOKEN * tokens  # no tokenizer need read a whole book
        starts = [self._made_safe(text[:longest]) for text in texts]
        pieces = []
        for text, start, (parts, found) in zip(texts, starts, self._tokenize(starts), strict=True):
            before = [0, *itertools.accumulate([len(each.ends) for each in found])]
            if before[-1] > tokens:
                last = bisect.bisect_left(before, tokens) - 1
                parts = [*parts[:last], parts[last][: found[last].ends[tokens - 1 - before[last]]]]
                start = start[: sum(map(len, parts)) + last]
            lost = "".join([part[at:end] for part, each in zip(parts, found, strict=False) for at, end in each.unknown])
            is_cut = before[-1] > tokens or len(text) > longest
            pieces.append(Piece(start, min(before[-1], tokens), is_cut, lost.strip()))
        return pieces

    def encode(self, texts: Sequence[str], special: bool) -> list[np.ndarray]:
        """`special` adds the tokens that the tokenizer puts around a text, such as T5's end token."""
        if not self._by_word:  # byte-pair tokenizers join characters across the edges of a passage
            return [np.array(each.ids, np.int32) for each in self._batch(texts, special)]
        joined = (b"".join([each.ids for each in found]) + self._end * special for _, found in self._tokenize(texts))
        return [np.frombuffer(ids, np.int32) for ids in joined]

    def _ids(self, text: str) -> list[int]:
        return self._batch([text])[0].ids

    def _batch(self, texts: Sequence[str], special: bool = False) -> list[Any]:
        """Without transformers' wrapper, which takes longer over a word than the tokenizer does."""
        if self._backend.padding or self._backend.truncation:  # as its file, or the wrapper's last caller, left it
            self._backend.no_padding()
            self._backend.no_truncation()
        return self._backend.encode_batch(list(texts), add_special_tokens=special)

    def _made_safe(self, text: str) -> str:
        if text.isascii() and self._openers <= set(string.punctuation) and not any(c in text for c in self._openers):
            return text
        text = well_formed(text)
        # Normalise first: T5's tokenizer would turn full-width brackets into a control token.
        if (normalizer := self._backend.normalizer) is not None:
            normal = normalizer.normalize_str(text)
            text = normal if self._defuse(normal) != normal else text
        return self._defuse(text)

    def _tokenize(self, texts: Sequence[str]) -> list[tuple[list[str], list[_Tokens]]]:
        """Each text's parts, which lie one character apart, and their tokens. Parts not met before go in one batch."""
        if len(self._known) > TEXTS_HELD:
            self._known = {}  # not cleared, since another thread may be reading it
        known, parts = self._known, [_words(text) if self._by_word else [text] for text in texts]
        new = [part for part in set().union(*parts) if part not in known]
        for part, found in zip(new, self._batch(new) if new else (), strict=True):
            ids, spans = found.ids, found.offsets
            lost = tuple(span for span, token in zip(spans, ids, strict=True) if token == self._unknown)
            known[part] = _Tokens(array("i", ids).tobytes(), array("i", [end for _, end in spans]), lost)
        return [(each, [known[part] for part in each]) for each in parts]


def _words(text: str) -> list[str]:
    return text.replace("\n", " ").split(" ") if text.isascii() else _BETWEEN_WORDS.split(text)
