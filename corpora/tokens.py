"""How many tokens T5 makes of a text, estimated without its tokenizer."""

import string
from collections.abc import Sequence

import numpy as np

# Tokens for each, fitted to BM25's lists for TREC DL 2019 by benchmarks/fit_presets.py.
WEIGHTS = {"words": 0.747, "lower": 0.109, "upper": 0.246, "digits": 0.132, "marks": 0.819, "other": 0.855}

_MEMBERS = (string.whitespace, string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation)
_SPACE, _OTHER, _UNCOUNTED = 0, len(_MEMBERS), len(WEIGHTS)
_KIND = np.full(256, _UNCOUNTED, np.uint8)  # of each byte of UTF-8
_KIND[0xC0:] = _OTHER  # only these start a character outside ASCII
for kind, members in enumerate(_MEMBERS):
    _KIND[list(members.encode())] = kind


def estimate_tokens(texts: Sequence[str]) -> np.ndarray:
    """For English passages, a sum is within a few percent and one text within about a tenth."""
    return np.rint(tally(texts) @ list(WEIGHTS.values())).astype(np.int32)


def tally(texts: Sequence[str]) -> np.ndarray:
    """For each text, how many it holds of each thing in `WEIGHTS`."""
    encoded = [f" {text} ".encode(errors="replace") for text in texts]
    kinds = _KIND[np.frombuffer(b"".join(encoded), np.uint8)]
    kinds[(kinds == _SPACE) & (np.roll(kinds, 1) == _SPACE)] = _UNCOUNTED  # which leaves one space after each word
    starts = np.cumsum([0, *map(len, encoded)])[:-1]
    return np.column_stack([np.add.reduceat(kinds == kind, starts, dtype=np.int32) for kind in range(len(WEIGHTS))])
