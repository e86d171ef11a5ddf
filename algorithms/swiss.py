"""Swiss rounds with graph aggregation."""

import math

import numpy as np

from ..native.buffers import Floats, Ints
from ..native.kernels import inline, kernel
from ..native.structs import Part, Struct, struct
from .duel import Duel
from .prior import first_stage_prior
from .replies import Tally, add, are_chances, clear, keeps_first_stage, typical_size

_LEAST_TYPICAL = 1.0  # margins that are typically smaller are stretched to this, which is what a verdict counts for
_LEAST_SIZE = 0.5  # and any win counts for this much, in case its size means nothing


@struct
class Swiss(Struct):
    rounds: int
    prior: float
    damping: float

    replies: Part[Tally]
    answers: Part[Tally]  # to its games, where one may be two calls
    teleport: Floats
    games: int
    home: Ints
    away: Ints
    answer: Floats
    share: Floats  # of the game, won by home
    flow: Floats


@kernel
def swiss(duel: Duel, state: Swiss) -> None:
    """After PRP-Graph (Luo et al. 2024): table neighbours who have not met play, and PageRank gives the order."""
    rounds, state.games = min(state.rounds, duel.n - 1), 0
    state.home, state.away = duel.ints(rounds * duel.n), duel.ints(rounds * duel.n)
    state.share, state.flow, state.teleport = (
        duel.floats(rounds * duel.n),
        duel.floats(duel.n),
        first_stage_prior(duel, 0.0),
    )
    table, points, opponents = duel.ints(duel.n), duel.floats(duel.n), duel.ints(rounds * duel.n)
    for i in range(duel.n):
        table[i], points[i] = i, 1 - i / duel.n
        state.teleport[i] = math.exp(state.prior * state.teleport[i])
    state.answer = duel.floats(rounds * duel.n)
    clear(state.replies)
    clear(state.answers)
    for number in range(rounds):
        stop = _pair_neighbours(duel, state, table, opponents, number)
        for answer in duel.ask_round(state.home[state.games : stop], state.away[state.games : stop]):
            game = state.games
            home, away, state.answer[game] = state.home[game], state.away[game], answer
            add(state.answers, answer)
            share = _share(duel, state, game)
            points[home], points[away] = (
                points[home] + share * points[away] / (number + 1),
                points[away] + (1 - share) * points[home] / (number + 1),
            )
            state.games += 1
        _sort_table(table, points, duel.n)


@inline
def _share(duel: Duel, state: Swiss, game: int) -> float:
    answer = state.answer[game]
    if not duel.hears_margins:
        return (1 + answer) / 2
    if state.answers.only_verdicts:
        answer = np.sign(answer - 0.5 * are_chances(duel, state.answers))
    elif are_chances(duel, state.answers):
        return answer
    size = abs(answer) * max(_LEAST_TYPICAL / typical_size(state.answers), 1)
    return 1 / (1 + math.exp(-np.sign(answer) * max(size, _LEAST_SIZE)))


@inline
def _pair_neighbours(duel: Duel, state: Swiss, table: Ints, opponents: Ints, number: int) -> int:
    now, games = opponents[number * duel.n :], state.games
    for i in range(duel.n):
        now[i] = -1
    for upper in range(duel.n):
        for lower in range(upper + 1, duel.n):
            home, away = table[upper], table[lower]
            if now[home] >= 0:
                break
            free = now[away] < 0
            for earlier in range(number):
                free &= opponents[earlier * duel.n + home] != away
            if free:
                now[home], now[away] = away, home
                # Sides alternate, so that a position bias does not always favour the leader.
                state.home[games], state.away[games] = (away, home) if number % 2 else (home, away)
                games += 1
    return games


@inline
def _sort_table(table: Ints, points: Floats, n: int) -> None:
    """Shell sort, by falling points."""
    gap = n
    while gap > 1:
        gap = (gap + 1) // 3
        for i in range(gap, n):
            moving = table[i]
            while i >= gap and points[moving] > points[table[i - gap]]:
                table[i] = table[i - gap]
                i -= gap
            table[i] = moving


@kernel
def score_swiss(duel: Duel, state: Swiss) -> None:
    """Each game splits its two players' weight between them; teleports follow the first stage."""
    if keeps_first_stage(duel, state.replies):
        return
    for game in range(state.games):
        state.share[game] = _share(duel, state, game)
    score, flow, per_game = duel.scores(), state.flow, 1 / (state.games // (duel.n // 2) + 2)
    for i in range(duel.n):
        score[i] = state.teleport[i]
    for _ in range(30):
        for i in range(duel.n):
            flow[i] = 0.0
        for game in range(state.games):
            home, away = state.home[game], state.away[game]
            won = state.share[game] * (score[home] + score[away]) - score[home]
            flow[home] += won
            flow[away] -= won
        for i in range(duel.n):
            score[i] = (1 - state.damping) * state.teleport[i] + state.damping * (score[i] + flow[i] * per_game)
