"""An algorithm's result at any moment, so that it can be stopped at any budget.

The result is those that are settled, then the other candidates by one of three rules:
- by default, in first-stage order, each preceded by those known to beat it;
- by falling score, once there are scores;
- as listed, for the paper's raw arrays.
"""

from typing import Any

import numpy as np

from ..native.allocation import padded
from ..native.buffers import Floats, Ints, Keys, Longs
from ..native.hints import pick, rarely, short_loops, trailing_zeros
from ..native.kernels import inline, kernel
from ..native.lists import count_up, sort_top
from ..native.structs import Key, Struct, struct
from ..oracles.verdicts import Verdicts, verdict_at

_NOBODY = np.uint64(0)
_WORTH_CHECKING = 6  # new verdicts; more would seldom leave the result as it was


@struct
class Standing(Struct):
    settled: Ints
    placed: Ints  # where `settled` lies, unless the algorithm points it at an array of its own
    listing: Ints
    backwards: bool
    scored: bool
    score: Floats
    spread: Floats
    result: Ints

    shift: int  # a set of candidates has a bit for each, in 1 << shift words
    beaten_by: Keys  # a set for each candidate, and one for a last place that everyone beat
    last_place: int
    unshown: Keys
    stack: Ints
    digested: int  # verdicts that are in `beaten_by`
    last_sum: int  # of the pair in the last of those, as a quick test for a repeat
    votes: int  # on that pair

    reached: Longs  # when each candidate was last come upon. Each new result has lower times than all before it
    unreached: int  # the lowest time that is not of the latest result
    watched: bool  # nobody has worked a result out since `watch`
    checked: int  # verdicts that leave it as it is


def prepare_standing(standing: Standing, n: int) -> None:
    shift = max((n // 64).bit_length(), 1)
    words = 1 << shift
    sets = padded((n + 1) * words, np.uint64)
    sets[n * words :] = ~_NOBODY
    standing.set(shift=shift, beaten_by=sets, last_place=n, unshown=padded(max(n // 64 + 1, 2), np.uint64))
    standing.set(**{name: padded(n + 3, np.int32) for name in ("placed", "result", "stack")})
    standing.set(score=padded(n, np.float64), spread=padded(n, np.float64), reached=padded(n + 1, np.int64))


@inline
def clear_standing(s: Standing, verdicts: Verdicts) -> None:
    """Call while the verdicts are still the last run's."""
    s.settled = s.listing = s.placed[:0]
    s.scored = s.backwards = s.watched = False
    if s.digested * 8 > len(s.beaten_by):
        s.beaten_by[: s.last_place << s.shift] = 0
    else:
        for index in range(s.digested):
            first, second, _ = verdict_at(verdicts, index)
            _victors(s, first)[second >> 6] = _victors(s, second)[first >> 6] = 0
    s.digested = 0


@inline
def place(s: Standing, item: int) -> None:
    s.placed[len(s.settled)] = item
    s.settled = s.placed[: len(s.settled) + 1]


@inline
def rank_by_score(s: Standing, n: int) -> Floats:
    if rarely(not s.scored):
        s.scored = True
        s.score[:n] = 0.0
    return s.score[:n]


@kernel
def order_so_far(s: Standing, verdicts: Verdicts, n: int, width: int) -> Ints:
    """The best `width` of n reranked candidates, and past n, of those that follow them."""
    short_loops()
    reranked = min(width, n)
    count = min(len(s.settled), reranked)
    s.result[:count] = s.settled
    s.watched, s.unreached = False, _start(s)
    if count < reranked:
        s.unshown[:] = ~_NOBODY
        for candidate in s.settled:
            _show(s, candidate)
            s.reached[candidate] = _start(s)
        if s.scored:
            _as_scored(s, count, reranked, n)
        elif len(s.listing) or not (verdicts.keeps and verdicts.count):
            _as_listed(s, count, reranked)
        else:
            _digest(s, verdicts)
            _as_known(s, count, reranked)
    count_up(s.result[reranked:width], reranked)
    return s.result[:width]


@inline
def watch(s: Standing, verdicts: Verdicts) -> None:
    """From now on, `still_holds` is about the result that was just worked out."""
    s.watched, s.checked = True, verdicts.count


@inline
def still_holds(s: Standing, verdicts: Verdicts, width: int) -> bool:
    """Whether that result is sure to be the same now. It is if those settled since led it, and no verdict upsets it."""
    if not s.watched or s.scored or len(s.listing) or verdicts.count - s.checked > _WORTH_CHECKING:
        return False
    while s.checked < verdicts.count * verdicts.keeps:
        if _may_upset(s, verdicts, s.checked):
            return False
        s.checked += 1
    for rank, candidate in enumerate(s.settled[:width]):  # noqa: SIM110
        if candidate != s.result[rank]:
            return False
    return True


@inline
def _may_upset(s: Standing, verdicts: Verdicts, index: int) -> bool:
    """Only a defeat of one that was reached can. And not by one reached earlier, unless it undoes another verdict."""
    first, second, lead = verdict_at(verdicts, index)
    winner, loser = _winner_and_loser(first, second, lead)
    last_first, last_second, _ = verdict_at(verdicts, max(index - 1, 0))
    may_undo = verdicts.overrides | (first + second == last_first + last_second)
    return s.reached[loser] < pick(may_undo, s.unreached, min(s.reached[winner], s.unreached))


@inline
def _start(s: Standing) -> int:
    """The first time of the latest result, which takes at most two steps for each candidate."""
    return s.unreached - 2 * s.last_place - 3


@inline
def _winner_and_loser(first: int, second: int, lead: int) -> tuple[int, int]:
    won = lead + (first < second) > 0
    return pick(won, first, second), pick(won, second, first)


@inline
def _victors(s: Standing, candidate: int) -> Keys:
    return s.beaten_by[candidate << s.shift :]


@inline
def _bit(candidate: int) -> Key:
    return np.uint64(1) << np.uint64(candidate & 63)


@inline
def _is_unshown(s: Standing, candidate: int) -> bool:
    return s.unshown[candidate >> 6] & _bit(candidate) != 0


@inline
def _show(s: Standing, candidate: int) -> None:
    s.unshown[candidate >> 6] &= ~_bit(candidate)


@inline
def _as_scored(s: Standing, count: int, width: int, n: int) -> None:
    end = count
    for candidate in range(n):
        s.result[end] = candidate
        end += _is_unshown(s, candidate)
    sort_top(s.result[count:n], s.score, width - count)


@inline
def _as_listed(s: Standing, count: int, width: int) -> None:
    at = len(s.listing) - 1 if s.backwards else 0
    while count < width:
        candidate = s.listing[at] if len(s.listing) else at
        if candidate >= 0 and _is_unshown(s, candidate):
            _show(s, candidate)
            s.result[count], s.reached[candidate] = candidate, _start(s) + count + 1
            count += 1
        at += -1 if s.backwards else 1


@inline
def _digest(s: Standing, verdicts: Verdicts) -> None:
    """Add new verdicts to `beaten_by`. Consecutive ones on one pair are one majority vote."""
    last_sum, votes = s.last_sum * (s.digested > 0), s.votes
    for index in range(s.digested, verdicts.count):
        first, second, lead = verdict_at(verdicts, index)
        if rarely(first + second == last_sum or verdicts.overrides):
            again = first + second == last_sum and first in verdict_at(verdicts, index - 1)[:2]
            if again:
                lead += votes if first == verdict_at(verdicts, index - 1)[0] else -votes
            if again or verdicts.overrides:
                _victors(s, first)[second >> 6] &= ~_bit(second)
                _victors(s, second)[first >> 6] &= ~_bit(first)
        winner, loser = _winner_and_loser(first, second, lead)
        _victors(s, loser)[winner >> 6] |= _bit(winner)
        last_sum, votes = first + second, lead
    s.digested, s.last_sum, s.votes = verdicts.count, last_sum, votes


@inline
def _as_known(s: Standing, count: int, width: int) -> None:
    """Depth first: before a candidate is shown, so is each that beat it, the earliest first."""
    stack, result = s.stack, s.result
    # Each step waits on the last, so the first two words of `unshown` are kept out of memory.
    low, high = s.unshown[0], s.unshown[1]
    candidate = stack[0] = stack[1] = s.last_place
    depth, time = 1, _start(s)
    while count < width:
        victors, time = _victors(s, candidate), time + 1
        in_low, in_high = victors[0] & low, victors[1] & high
        low, high = low ^ _lowest(in_low), pick(in_low != 0, high, high ^ _lowest(in_high))
        earliest = np.int64(pick(in_low != 0, trailing_zeros(in_low), np.uint64(64) + trailing_zeros(in_high)))
        found = in_low | in_high != 0
        if rarely(len(s.unshown) > 2 and not found):
            earliest = _show_earliest_far(s, victors)
            found = earliest > 0
        result[count], stack[depth + 1] = candidate, earliest
        s.reached[candidate] = min(s.reached[candidate], time)
        candidate = pick(found, earliest, stack[depth - 1])
        count += not found
        depth += 2 * found - 1


@inline
def _lowest(members: Key) -> Key:
    return members & ~members + np.uint64(1)


@inline
def _show_earliest_far(s: Standing, victors: Keys) -> int:
    """Of those past the first two words; or 0."""
    for word in range(2, len(s.unshown)):
        if victors[word] & s.unshown[word]:
            earliest: Any = 64 * word + np.int64(trailing_zeros(victors[word] & s.unshown[word]))
            _show(s, earliest)
            return earliest
    return 0
