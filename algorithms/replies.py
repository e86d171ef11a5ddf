"""What a judge's replies look like, whoever they were about: all the same, probabilities, or of what size."""

import math

from ..native.kernels import inline, kernel
from ..native.structs import Struct, struct
from .duel import Duel

HUGE = 1e100  # a size past this, or short of its inverse, says which way and not how far
_CHANCES_AFTER = 8  # replies; fewer margins often fall between 0 and 1 by luck


@struct
class Tally(Struct):
    count: int
    positive: int
    negative: int
    lowest: float
    highest: float
    mean: float
    scatter: float  # the sum of squares about the mean
    only_verdicts: bool  # none has a size other than 1

    sized: int  # those with a size, and sums over them
    logs: float
    logs_squared: float
    squares: float
    largest: float


@inline
def has_size(reply: float) -> bool:
    return 1 / HUGE < abs(reply) < HUGE


@kernel
def clear(tally: Tally) -> None:
    tally.count = tally.positive = tally.negative = tally.sized = 0
    tally.mean = tally.scatter = tally.logs = tally.logs_squared = tally.squares = tally.largest = 0.0
    tally.lowest, tally.highest, tally.only_verdicts = math.inf, -math.inf, True


@kernel
def add(tally: Tally, reply: float) -> None:
    tally.count += 1
    tally.positive += reply > 0
    tally.negative += reply < 0
    tally.lowest, tally.highest = min(tally.lowest, reply), max(tally.highest, reply)
    size = abs(reply)
    tally.only_verdicts &= size == 1 or not has_size(reply)
    finite = min(max(reply, -HUGE), HUGE)
    gap = finite - tally.mean
    tally.mean += gap / tally.count
    tally.scatter += gap * (finite - tally.mean)
    if has_size(reply):
        log = 0.0 if size == 1 else math.log(size)
        tally.sized += 1
        tally.logs += log
        tally.logs_squared += log * log
        tally.squares += size * size
        tally.largest = max(tally.largest, size)


@kernel
def catch_up(duel: Duel, replies: Tally) -> None:
    while replies.count < duel.calls():
        add(replies, duel.heard(replies.count)[2])


@inline
def all_alike(replies: Tally) -> bool:
    """Until two replies differ, nothing shows that they depend on the candidates."""
    return not replies.lowest < replies.highest


@inline
def are_chances(duel: Duel, replies: Tally) -> bool:
    """Whether they look like the chance that the first shown wins, for which 0 and 1 are the verdicts."""
    enough = replies.only_verdicts or replies.count >= _CHANCES_AFTER
    return duel.hears_margins and enough and 0 <= replies.lowest < 0.5 < replies.highest <= 1


@inline
def log_odds(chance: float) -> float:
    return math.inf if chance >= 1 else -math.inf if chance <= 0 else math.log(chance / (1 - chance))


@inline
def typical_size(tally: Tally) -> float:
    """The geometric mean, which a few wild sizes hardly move."""
    return math.exp(tally.logs / max(tally.sized, 1))


@kernel
def keeps_first_stage(duel: Duel, replies: Tally) -> bool:
    """For a scorer: if the replies are all alike, score by the first stage and say so."""
    catch_up(duel, replies)
    if all_alike(replies):
        for i in range(duel.n):
            duel.scores()[i] = -i
    return all_alike(replies)
