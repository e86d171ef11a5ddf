"""Who was preferred to whom, for the order of a run that is cut short."""

from ..native.buffers import Longs
from ..native.kernels import inline
from ..native.structs import Struct, struct


@struct
class Verdicts(Struct):
    keeps: bool  # if not, they are dropped whenever room is short
    overrides: bool  # a pair that is asked again goes by its later verdict, and not by both
    count: int
    packed: Longs


@inline
def note(verdicts: Verdicts, first: int, second: int, votes: int, is_news: bool) -> None:
    """`votes` are the calls for the first less those for the second. The caller has made room."""
    verdicts.packed[verdicts.count] = (votes << 32) + (first << 16) + second  # overwritten next, if it is no news
    verdicts.count += is_news


@inline
def verdict_at(verdicts: Verdicts, index: int) -> tuple[int, int, int]:
    packed = verdicts.packed[index]
    return packed >> 16 & 0xFFFF, packed & 0xFFFF, packed >> 32
