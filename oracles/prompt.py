"""A prompt is one or more candidates, in the order shown. This gives it a key, and a length in tokens."""

from dataclasses import dataclass

import numpy as np

from ..native.buffers import Ints
from ..native.kernels import inline
from ..native.streams import bits

LETTERS = 26  # a prompt labels its candidates from A to Z
QUERY_CUT, PASSAGE_CUT = 32, 128  # tokens, as the field cuts them for T5


@dataclass(frozen=True)
class Lengths:
    """What one list's prompts cost, in tokens. The templates' defaults are the usual prompts', for T5."""

    lengths: np.ndarray  # of each candidate, as far as a prompt shows it
    query_tokens: int = 0
    single_template: int = 27
    pair_template: int = 43
    further_template: int = 10  # for each candidate past two


@inline
def pair_key(first: int, second: int) -> int:
    return first << 32 | second


@inline
def prompt_key(prompt: Ints) -> int:
    """A pair's is exact. Any other's is 63 bits of hash, and negative, so that it is no pair's."""
    if len(prompt) == 2:
        return pair_key(prompt[0], prompt[1])
    key = np.uint64(len(prompt))
    for candidate in prompt:
        key = bits(key, candidate)
    return np.int64(key) | -(2**63)  # pyright: ignore[reportReturnType]
