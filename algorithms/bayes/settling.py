"""A judge that never contradicts itself is a comparator, and its top k can be proved.

Knockouts never show a contradiction, so the judge is also asked what it has already implied.
"""

import math

from ...native.kernels import inline, kernel
from ...native.structs import Ints, Struct, struct
from ...oracles.asking import ask, begin_round, heard, next_answer, pose
from ...oracles.state import BIDIRECTIONAL, Duel
from ..scratch import floats, ints
from .belief import BIAS, FIRST, Belief, mean
from .reading import Reader, learn
from .results import Results, contradicted, note_calls, recount, start_results, take_unbeaten

_CHECKS = 10  # before the knockouts and after them, at most
_CANDIDATES_PER_CHECK = 4


@struct
class Settler(Struct):
    reader: Reader
    belief: Belief
    trial: Belief
    batch: int
    confirmed: bool  # that the replies are probabilities
    results: Results
    top: Ints


@kernel
def settle(s: Duel, settler: Settler) -> bool:
    """Fill `top` with the judge's best k, unless it contradicts itself."""
    start_results(s, settler.results)
    settler.top = ints(s, s.k)
    while True:  # replies can turn out to be probabilities, and then for good not to be
        confirm_chances(s, settler)
        settler.results.even = _even(settler)
        proved = _prove(s, settler)
        if settler.results.even == _even(settler):
            return proved


@kernel
def confirm_chances(s: Duel, settler: Settler) -> None:
    """Margins look like probabilities until one is below 0, as the highest will be the other way round."""
    if settler.confirmed or not settler.belief.chances:
        return
    call, settler.confirmed = 0, True
    while heard(s, call)[2] != settler.reader.replies.highest:
        call += 1
    first, second, _ = heard(s, call)
    ask(s, second, first)
    learn(s, settler.reader, settler.belief, settler.trial)


@kernel
def _prove(s: Duel, settler: Settler) -> bool:
    results = settler.results
    checks = min(s.n // _CANDIDATES_PER_CHECK, _CHECKS)
    if contradicted(s, results) or not _survives_swaps(s, settler, checks):
        return False
    recount(s, results)
    for rank in range(s.k):
        while results.unbeaten_count > 1:
            if not _knock_out_half(s, settler):
                return False
        settler.top[rank] = take_unbeaten(results)
    # A tournament can take as few as n + k - 3 questions, and these checks may not pass twice that.
    spare = 2 * (s.n + s.k - 3) - s.calls // (2 if s.oracle == BIDIRECTIONAL else 1)
    for rank in range(min(checks, s.k - 2, spare)):  # a cycle most likely joins neighbours
        ask(s, settler.top[rank + 2], settler.top[rank])
        if not _still_consistent(s, settler):
            return False
    return True


@inline
def _even(settler: Settler) -> float:
    return 0.5 if settler.belief.chances else 0.0


@kernel
def _still_consistent(s: Duel, settler: Settler) -> bool:
    learn(s, settler.reader, settler.belief, settler.trial)
    return settler.results.even == _even(settler) and not contradicted(s, settler.results)


@kernel
def _survives_swaps(s: Duel, settler: Settler, checks: int) -> bool:
    """Ask earlier prompts the other way round, those first whose reply is most expected to stay on the same side."""
    belief, calls = settler.belief, s.calls
    same_side = floats(s, calls)
    for call in range(calls):
        first, second, reply = heard(s, call)
        same_side[call] = -math.inf
        if max(first, second) < belief.candidates:
            swapped = mean(belief, FIRST + second) - mean(belief, FIRST + first) + mean(belief, BIAS)
            same_side[call] = swapped if reply > settler.results.even else -swapped
    for _ in range(min(checks, calls)):
        likeliest = 0
        for call in range(calls):
            if same_side[call] > same_side[likeliest]:
                likeliest = call
        same_side[likeliest] = -math.inf
        first, second, _ = heard(s, likeliest)
        ask(s, second, first)
        if not _still_consistent(s, settler):
            return False
    return True


@kernel
def _knock_out_half(s: Duel, settler: Settler) -> bool:
    """The unbeaten meet in pairs. False if a pair has no one winner."""
    results = settler.results
    unbeaten, pairs = results.unbeaten, results.unbeaten_count // 2
    for start in range(0, pairs, settler.batch):
        stop = min(start + settler.batch, pairs)
        begin_round(s, stop - start)
        for pair in range(start, stop):
            pose(s, unbeaten[2 * pair + 1], unbeaten[2 * pair])
        for pair in range(start, stop):
            next_answer(s, unbeaten[2 * pair + 1], unbeaten[2 * pair])
            learn(s, settler.reader, settler.belief, settler.trial)
    note_calls(s, results)
    count, results.unbeaten_count = results.unbeaten_count, 0
    for i in range(count):
        if not results.defeats[unbeaten[i]]:
            unbeaten[results.unbeaten_count] = unbeaten[i]
            results.unbeaten_count += 1
    return results.unbeaten_count == count - pairs and results.even == _even(settler)
