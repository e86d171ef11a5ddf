"""One yes-or-no prompt for each candidate; and the cascade, which then sets the best few against an anchor."""

import math

from ..native.buffers import Floats, Ints
from ..native.kernels import inline, kernel
from ..native.lists import count_up, sort_top
from ..native.structs import Struct, struct
from .duel import Duel
from .prior import first_stage_prior, moments
from .replies import HUGE


@struct
class Pointwise(Struct):
    prior: float
    best: int  # that a cascade asks about again

    first_stage: Floats
    ratings: Floats  # by candidate
    rated: int
    few: Ints  # the anchor, then the others of the best few
    margins: Floats  # by place among those others
    compared: int


@kernel
def pointwise(duel: Duel, state: Pointwise) -> None:
    state.first_stage, state.ratings = first_stage_prior(duel, 1.0), duel.floats(duel.n)
    state.rated = state.compared = 0
    for rating in duel.rate(count_up(duel.ints(duel.n), 0)):
        state.ratings[state.rated] = rating
        state.rated += 1


@kernel
def cascade(duel: Duel, state: Pointwise) -> None:
    """With `best` at n and `prior` at 0 it is PAGC (Long et al. 2025), with the best-rated passage as the anchor."""
    pointwise(duel, state)
    score_pointwise(duel, state)
    count = min(state.best, duel.n)
    state.few, state.margins, anchors = count_up(duel.ints(duel.n), 0), duel.floats(count), duel.ints(count)
    sort_top(state.few, duel.scores(), count)
    anchors[:] = state.few[0]
    for margin in duel.ask_round(state.few[1:count], anchors):
        state.margins[state.compared] = margin
        state.compared += 1


@kernel
def score_pointwise(duel: Duel, state: Pointwise) -> None:
    """Those not yet rated follow, in first-stage order."""
    scores, ratings = duel.scores(), state.ratings[: state.rated]
    scores[:] = -math.inf
    scores[: state.rated] = ratings
    lowest, highest = _finite_range(ratings)
    if not (state.prior or state.compared) or not state.rated:
        return
    _to_unit_range(scores[: state.rated], lowest, highest)
    weight = state.prior * moments(scores, state.rated)[1]
    if state.compared:
        _average_in_margins(scores, state)
    for i in range(state.rated):
        scores[i] += weight * state.first_stage[i]
    if lowest < highest:
        for candidate in state.few[: state.compared + (state.compared > 0)]:
            scores[candidate] += 1  # they are not to fall behind those who were spared the comparison


@inline
def _average_in_margins(scores: Floats, state: Pointwise) -> None:
    """The anchor has no margin of its own, so it goes by its rating."""
    lowest, highest = _finite_range(state.margins[: state.compared])
    for place in range(state.compared if lowest < highest else 0):
        candidate = state.few[place + 1]
        scores[candidate] = (scores[candidate] + _share(state.margins[place], lowest, highest)) / 2


@inline
def _to_unit_range(values: Floats, lowest: float, highest: float) -> None:
    for i in range(len(values)):
        values[i] = _share(values[i], lowest, highest)


@inline
def _share(value: float, lowest: float, highest: float) -> float:
    if lowest < highest:
        return min(max((value - lowest) / (highest - lowest), 0.0), 1.0)
    return 0.5 if abs(value) < HUGE else 1.0 * (value > 0)


@kernel
def _finite_range(values: Floats) -> tuple[float, float]:
    lowest, highest = math.inf, -math.inf
    for value in values:
        if abs(value) < HUGE:
            lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest
