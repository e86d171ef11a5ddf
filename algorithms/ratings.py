"""Rating models that start from the first stage: TrueSkill, and Bradley-Terry over random pairs."""

import math

from ..native.buffers import Floats
from ..native.kernels import inline, kernel
from ..native.structs import Part, Struct, struct
from .border import Border, draw_border, level, move
from .doubts import Doubts, most_in_doubt, next_in_doubt, reconsider, start_doubts
from .duel import NOBODY, Duel
from .prior import first_stage_prior
from .probit import truncation
from .replies import Tally, clear, keeps_first_stage


@struct
class Rated(Struct):
    questions: int  # for each candidate
    prior: float

    replies: Part[Tally]
    rating: Floats
    border: Part[Border]
    doubts: Part[Doubts]
    start: Floats
    odds: Floats
    slope: Floats
    curvature: Floats


_PERFORMANCE_VARIANCE = 0.25  # TrueSkill's own: beta is half the prior's spread


@kernel
def trueskill(duel: Duel, state: Rated) -> None:
    """Independent Gaussian ratings. The two candidates least sure of their side of rank k meet, unless they have."""
    clear(state.replies)
    state.rating = duel.floats(duel.n)
    rating, prior, variance = state.rating, first_stage_prior(duel, 0.0), duel.floats(duel.n)
    total = min(state.questions * duel.n, duel.n * (duel.n - 1) // 2)
    latest, earlier, opponent, barred = duel.ints(duel.n), duel.ints(2 * total), duel.ints(2 * total), duel.ints(duel.n)
    for i in range(duel.n):
        rating[i], variance[i], latest[i], barred[i] = state.prior * prior[i], 1.0, -1, -1
    draw_border(duel, state.border, rating)
    start_doubts(duel, state.doubts, rating, variance)
    marked = NOBODY  # whose opponents hold its number in `barred`
    for game in range(total):
        a = most_in_doubt(state.doubts, level(state.border))
        link = latest[a] if a != marked else -1
        while link >= 0:
            barred[opponent[link]], link = a, earlier[link]
        barred[a] = marked = a
        b = next_in_doubt(state.doubts, barred, a)
        if b == NOBODY:
            break
        barred[b] = a
        opponent[2 * game], earlier[2 * game], latest[a] = b, latest[a], 2 * game
        opponent[2 * game + 1], earlier[2 * game + 1], latest[b] = a, latest[b], 2 * game + 1
        a, b = (b, a) if game % 2 else (a, b)
        winner, loser = (a, b) if duel.beats(a, b) else (b, a)
        _rate(rating, variance, winner, loser)
        for player in (a, b):
            move(state.border, player, rating[player])
            reconsider(state.doubts, player)


@kernel
def score_trueskill(duel: Duel, state: Rated) -> None:
    if not keeps_first_stage(duel, state.replies):
        duel.scores()[:] = state.rating


@inline
def _rate(rating: Floats, variance: Floats, winner: int, loser: int) -> None:
    total = variance[winner] + variance[loser] + 2 * _PERFORMANCE_VARIANCE
    _, step, amount = truncation(rating[winner] - rating[loser], total)
    rating[winner] += variance[winner] * step
    rating[loser] -= variance[loser] * step
    variance[winner] *= 1 - variance[winner] * amount
    variance[loser] *= 1 - variance[loser] * amount


@kernel
def random_pairs(duel: Duel, state: Rated) -> None:
    """One round of pairs drawn with replacement; the order is a Bradley-Terry fit."""
    clear(state.replies)
    state.start = first_stage_prior(duel, 0.0)
    state.odds, state.slope, state.curvature = duel.floats(duel.n), duel.floats(duel.n), duel.floats(duel.n)
    total = state.questions * duel.n
    firsts, seconds = duel.ints(total), duel.ints(total)
    for i in range(total):
        firsts[i], other = int(duel.random() * duel.n), int(duel.random() * (duel.n - 1))
        seconds[i] = other + (other >= firsts[i])
    for _ in duel.ask_round(firsts, seconds):
        pass


RIDGE = 0.25  # the precision of each strength's prior


@kernel
def score_random_pairs(duel: Duel, state: Rated) -> None:
    """The most probable strengths given every call, by damped Newton steps on each at once. A tie is half a win."""
    if keeps_first_stage(duel, state.replies):
        return
    strength, odds, slope, curvature = duel.scores(), state.odds, state.slope, state.curvature
    for i in range(duel.n):
        strength[i] = 2 * state.prior * state.start[i]
    for _ in range(200):
        for i in range(duel.n):
            odds[i] = math.exp(strength[i])
            slope[i], curvature[i] = RIDGE * (2 * state.prior * state.start[i] - strength[i]), RIDGE
        for call in range(duel.calls()):
            first, second, verdict = duel.heard(call)
            chance = odds[first] / (odds[first] + odds[second])
            surprise, weight = (1 + verdict) / 2 - chance, 1.3 * chance * (1 - chance)
            slope[first] += surprise
            slope[second] -= surprise
            curvature[first] += weight
            curvature[second] += weight
        largest = drift = 0.0
        for i in range(duel.n):
            step = min(max(slope[i] / curvature[i], -1), 1)
            strength[i] += step
            drift += step / duel.n
            largest = max(largest, abs(step))
        for i in range(duel.n):
            strength[i] -= drift  # the answers say nothing of the mean
        if largest < 1e-4:
            break
