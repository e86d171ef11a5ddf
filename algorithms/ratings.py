"""Rating models that start from the first stage: TrueSkill, and Bradley-Terry over random pairs."""

import math

from ..native.kernels import inline, kernel
from ..native.streams import below, bits
from ..native.structs import Floats, Ints, Struct, struct
from ..oracles.asking import beats, begin_round, heard, next_answer, pose, wants_posing
from ..oracles.state import Duel
from .prior import first_stage_prior
from .probit import truncation
from .replies import Tally, clear, keeps_first_stage
from .scratch import floats, ints
from .standing import rank_by_score


@struct
class Rated(Struct):
    questions: int  # for each candidate
    prior: float

    replies: Tally
    rating: Floats
    start: Floats
    odds: Floats
    slope: Floats
    curvature: Floats


_PERFORMANCE_VARIANCE = 0.25  # TrueSkill's own: beta is half the prior's spread


@kernel
def trueskill(s: Duel, state: Rated) -> None:
    """Independent Gaussian ratings. The two candidates least sure of their side of rank k meet, unless they have."""
    clear(state.replies)
    rank_by_score(s)
    state.rating = floats(s, s.n)
    rating, prior, variance = state.rating, first_stage_prior(s, 0.0), floats(s, s.n)
    total = min(state.questions * s.n, s.n * (s.n - 1) // 2)
    latest, earlier, opponent, barred = ints(s, s.n), ints(s, 2 * total), ints(s, 2 * total), ints(s, s.n)
    doubt, table = floats(s, s.n), ints(s, s.n)
    for i in range(s.n):
        rating[i], variance[i], latest[i], barred[i], table[i] = state.prior * prior[i], 1.0, -1, -1, i
    for game in range(total):
        inside = min(s.k, s.n - 1)
        border = (rating[table[inside - 1]] + rating[table[inside]]) / 2
        for i in range(s.n):
            doubt[i] = variance[i] ** 2 / (variance[i] + (rating[i] - border) ** 2)
        a = _most_in_doubt(doubt, barred, game, s.n)
        barred[a], link = game, latest[a]
        while link >= 0:
            barred[opponent[link]], link = game, earlier[link]
        b = _most_in_doubt(doubt, barred, game, s.n)
        if b < 0:
            break
        opponent[2 * game], earlier[2 * game], latest[a] = b, latest[a], 2 * game
        opponent[2 * game + 1], earlier[2 * game + 1], latest[b] = a, latest[b], 2 * game + 1
        a, b = (b, a) if game % 2 else (a, b)
        winner, loser = (a, b) if beats(s, a, b) else (b, a)
        _rate(rating, variance, winner, loser)
        for i in range(1, s.n):  # two are out of place
            while i and rating[table[i]] > rating[table[i - 1]]:
                table[i], table[i - 1] = table[i - 1], table[i]
                i -= 1


@kernel
def score_trueskill(s: Duel, state: Rated) -> None:
    if not keeps_first_stage(s, state.replies):
        for i in range(s.n):
            s.score[i] = state.rating[i]


@inline
def _most_in_doubt(doubt: Floats, barred: Ints, game: int, n: int) -> int:
    best, most = -1, -1.0
    for i in range(n):
        if doubt[i] > most and barred[i] != game:
            best, most = i, doubt[i]
    return best


@inline
def _rate(rating: Floats, variance: Floats, winner: int, loser: int) -> None:
    total = variance[winner] + variance[loser] + 2 * _PERFORMANCE_VARIANCE
    _, step, amount = truncation(rating[winner] - rating[loser], total)
    rating[winner] += variance[winner] * step
    rating[loser] -= variance[loser] * step
    variance[winner] *= 1 - variance[winner] * amount
    variance[loser] *= 1 - variance[loser] * amount


@kernel
def random_pairs(s: Duel, state: Rated) -> None:
    """One round of pairs drawn with replacement; the order is a Bradley-Terry fit."""
    clear(state.replies)
    state.start = first_stage_prior(s, 0.0)
    state.odds, state.slope, state.curvature = floats(s, s.n), floats(s, s.n), floats(s, s.n)
    rank_by_score(s)
    total = state.questions * s.n
    begin_round(s, total)
    if wants_posing(s):
        for question in range(total):
            a, b = _random_pair(s, question)
            pose(s, a, b)
    for question in range(total):
        a, b = _random_pair(s, question)
        next_answer(s, a, b)


@inline
def _random_pair(s: Duel, question: int) -> tuple[int, int]:
    a, b = below(bits(s.key, 2 * question), s.n), below(bits(s.key, 2 * question + 1), s.n - 1)
    return a, b + (b >= a)


RIDGE = 0.25  # the precision of each strength's prior


@kernel
def score_random_pairs(s: Duel, state: Rated) -> None:
    """The most probable strengths given every call, by damped Newton steps on each at once. A tie is half a win."""
    if keeps_first_stage(s, state.replies):
        return
    strength, odds, slope, curvature = s.score, state.odds, state.slope, state.curvature
    for i in range(s.n):
        strength[i] = 2 * state.prior * state.start[i]
    for _ in range(200):
        for i in range(s.n):
            odds[i] = math.exp(strength[i])
            slope[i], curvature[i] = RIDGE * (2 * state.prior * state.start[i] - strength[i]), RIDGE
        for call in range(s.calls):
            first, second, verdict = heard(s, call)
            chance = odds[first] / (odds[first] + odds[second])
            surprise, weight = (1 + verdict) / 2 - chance, 1.3 * chance * (1 - chance)
            slope[first] += surprise
            slope[second] -= surprise
            curvature[first] += weight
            curvature[second] += weight
        largest = drift = 0.0
        for i in range(s.n):
            step = min(max(slope[i] / curvature[i], -1), 1)
            strength[i] += step
            drift += step / s.n
            largest = max(largest, abs(step))
        for i in range(s.n):
            strength[i] -= drift  # the answers say nothing of the mean
        if largest < 1e-4:
            break
