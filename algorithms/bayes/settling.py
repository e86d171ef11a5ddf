"""A judge that never contradicts itself is a comparator, and its top k can be proved.

Knockouts never show a contradiction, so the judge is also asked what it has already implied. When the estimate
stops, or after n - 1 verdicts, the ranker looks for a cycle among the wins and swaps some earlier prompts. Then the
unbeaten knock each other out for each of the k places. Any contradiction returns it to the estimate.
"""

import math

from ...native.buffers import Ints
from ...native.kernels import inline, kernel
from ...native.structs import Part, Struct, struct
from ..duel import Duel
from ..replies import HUGE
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
    results: Part[Results]
    top: Ints


@inline
def settle(duel: Duel, settler: Settler) -> bool:
    """Fill `top` with the judge's best k, unless it contradicts itself."""
    start_results(duel, settler.results)
    settler.top = duel.ints(duel.k)
    while True:  # replies can turn out to be probabilities, and then for good not to be
        confirm_chances(duel, settler)
        settler.results.even = _even(settler)
        proved = _prove(duel, settler)
        if settler.results.even == _even(settler):
            return proved


@kernel
def confirm_chances(duel: Duel, settler: Settler) -> None:
    """Margins look like probabilities until one is below 0, as the highest will be the other way round."""
    if settler.confirmed or not settler.belief.chances:
        return
    call, settler.confirmed = 0, True
    while len(duel.shown(call)) != 2 or duel.heard(call)[2] != settler.reader.replies.highest:
        call += 1
    first, second, _ = duel.heard(call)
    duel.ask(second, first)
    learn(duel, settler.reader, settler.belief, settler.trial)


@inline
def _prove(duel: Duel, settler: Settler) -> bool:
    results = settler.results
    checks = min(duel.n // _CANDIDATES_PER_CHECK, _CHECKS)
    if contradicted(duel, results) or not _survives_swaps(duel, settler, checks):
        return False
    recount(duel, results)
    for rank in range(duel.k):
        while results.unbeaten_count > 1:
            if not _knock_out_half(duel, settler):
                return False
        settler.top[rank] = take_unbeaten(results)
    # A tournament can take as few as n + k - 3 questions, and these checks may not pass twice that.
    spare = 2 * (duel.n + duel.k - 3) - settler.reader.replies.count // duel.pair_calls
    for rank in range(min(checks, duel.k - 2, spare)):  # a cycle most likely joins neighbours
        duel.ask(settler.top[rank + 2], settler.top[rank])
        if not _still_consistent(duel, settler):
            return False
    return True


@inline
def _even(settler: Settler) -> float:
    return 0.5 if settler.belief.chances else 0.0


@kernel
def _still_consistent(duel: Duel, settler: Settler) -> bool:
    learn(duel, settler.reader, settler.belief, settler.trial)
    return settler.results.even == _even(settler) and not contradicted(duel, settler.results)


@inline
def _survives_swaps(duel: Duel, settler: Settler, checks: int) -> bool:
    """Ask earlier prompts the other way round, those first whose reply is most expected to stay on the same side."""
    belief, calls = settler.belief, duel.calls()
    same_side = duel.floats(calls)
    for call in range(calls):
        same_side[call] = -math.inf
        if len(duel.shown(call)) == 2:
            first, second, reply = duel.heard(call)
            same_side[call] = -HUGE
            if max(first, second) >= belief.candidates:
                continue
            swapped = mean(belief, FIRST + second) - mean(belief, FIRST + first) + mean(belief, BIAS)
            same_side[call] = swapped if reply > settler.results.even else -swapped
    for _ in range(min(checks, settler.reader.replies.count)):
        likeliest = 0
        for call in range(calls):
            if same_side[call] > same_side[likeliest]:
                likeliest = call
        same_side[likeliest] = -math.inf
        first, second, _ = duel.heard(likeliest)
        duel.ask(second, first)
        if not _still_consistent(duel, settler):
            return False
    return True


@inline
def _knock_out_half(duel: Duel, settler: Settler) -> bool:
    """The unbeaten meet in pairs. False if a pair has no one winner."""
    results = settler.results
    unbeaten, pairs = results.unbeaten, results.unbeaten_count // 2
    for start in range(0, pairs, settler.batch):
        for _ in duel.winners(unbeaten[2 * start : 2 * min(start + settler.batch, pairs)]):
            learn(duel, settler.reader, settler.belief, settler.trial)
    note_calls(duel, results)
    count, results.unbeaten_count = results.unbeaten_count, 0
    for i in range(count):
        if not results.defeats[unbeaten[i]]:
            unbeaten[results.unbeaten_count] = unbeaten[i]
            results.unbeaten_count += 1
    return results.unbeaten_count == count - pairs and results.even == _even(settler)
