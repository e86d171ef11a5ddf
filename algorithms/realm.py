"""REALM (Wang et al. 2025): in each round the survivors meet a pivot, two in a prompt, and TrueSkill rates them."""

import math

from ..native.buffers import Floats, Ints
from ..native.kernels import inline, kernel
from ..native.lists import count_up, sort_top
from ..native.structs import Struct, struct
from .duel import Duel
from .prior import first_stage_prior
from .probit import truncation

_PERFORMANCE_VARIANCE = 0.25  # TrueSkill's own, with the prior's spread as the unit


@struct
class Realm(Struct):
    temperature: float
    prior: float

    rating: Floats
    variance: Floats
    pivot: int
    updates: int  # of the pivot in this round, and sums over them
    precision: float
    weighted_rating: float


@kernel
def realm(duel: Duel, state: Realm) -> None:
    order, before, prompts = count_up(duel.ints(duel.n), 0), duel.ints(duel.n), duel.ints(2 * duel.n)
    duel.list_the_rest(order, False)
    state.rating, state.variance = first_stage_prior(duel, 0.0), duel.floats(duel.n)
    state.variance[:] = 1.0
    for i in range(duel.n):
        state.rating[i] *= state.prior / state.temperature
    alive = order
    while True:
        before[: len(alive)] = alive
        _play_round(duel, state, alive, prompts)
        sort_top(alive, state.rating, len(alive))
        moved, place = False, 0
        for i in range(len(alive)):
            moved |= alive[i] != before[i]
            place = i if alive[i] == state.pivot else place
        survivors = (2 * place + len(alive) // 2) // 3 + 1
        if not moved or survivors <= duel.k or survivors >= len(alive):
            return
        alive = alive[:survivors]


@inline
def _play_round(duel: Duel, state: Realm, alive: Ints, room: Ints) -> None:
    state.pivot, state.updates, state.precision, state.weighted_rating = _surest(state, alive), 0, 0.0, 0.0
    size, end = min(len(alive), 3), 0
    for candidate in alive:
        if candidate != state.pivot:
            room[end] = candidate
            end += 1
            if end % size == size - 1:
                room[end] = state.pivot
                end += 1
    fresh = len(alive) - 1
    if end % size:  # one is left over, and is shown beside one that has been rated
        room[end], room[end + 1] = room[0], state.pivot
        end += 2
    for at, scores in enumerate(duel.compare(room[:end].rows(size))):
        for place in range(min(size - 1, fresh - at * (size - 1))):
            lead = scores[place] - scores[size - 1]
            chance = 0.5 if math.isnan(lead) else (1 + math.tanh(lead / state.temperature / 2)) / 2
            _meet_pivot(state, room[at * size + place], chance)
    state.rating[state.pivot] = state.weighted_rating / state.precision
    state.variance[state.pivot] = state.updates / state.precision


@inline
def _surest(state: Realm, alive: Ints) -> int:
    """Of equals, the one nearest the middle."""
    best = len(alive) // 2
    for i in range(len(alive)):
        best = i if state.variance[alive[i]] < state.variance[alive[best]] else best
    return alive[best]


@inline
def _meet_pivot(state: Realm, candidate: int, chance: float) -> None:
    precision, weighted = _mixed_update(state, state.pivot, candidate, 1 - chance)
    state.updates += 1
    state.precision += precision
    state.weighted_rating += weighted
    precision, weighted = _mixed_update(state, candidate, state.pivot, chance)
    state.rating[candidate], state.variance[candidate] = weighted / precision, 1 / precision


@kernel
def _mixed_update(state: Realm, own: int, other: int, chance: float) -> tuple[float, float]:
    """The precision, and the rating times it, after a win and after a loss, weighted by their chances."""
    rating, variance, precision, weighted = state.rating[own], state.variance[own], 0.0, 0.0
    total = variance + state.variance[other] + 2 * _PERFORMANCE_VARIANCE
    for side, weight in ((1.0, chance), (-1.0, 1 - chance)):
        _, step, amount = truncation(side * (rating - state.rating[other]), total)
        share = weight / (variance * (1 - variance * amount))
        precision += share
        weighted += share * (rating + side * variance * step)
    return precision, weighted
