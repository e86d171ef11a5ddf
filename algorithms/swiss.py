"""Swiss rounds with graph aggregation."""

import math

from ..native.kernels import inline, kernel
from ..native.structs import Floats, Ints, Struct, struct
from ..oracles.asking import begin_round, next_answer, pose, sign
from ..oracles.state import Duel
from .prior import first_stage_prior
from .replies import Tally, add, are_chances, clear, keeps_first_stage, typical_size
from .scratch import floats, ints
from .standing import rank_by_score

_LEAST_TYPICAL = 0.25  # margins that are typically smaller are stretched to this, or no game would count


@struct
class Swiss(Struct):
    rounds: int
    prior: float
    damping: float

    replies: Tally
    answers: Tally  # to its games, where one may be two calls
    teleport: Floats
    games: int
    home: Ints
    away: Ints
    answer: Floats
    share: Floats  # of the game, won by home
    flow: Floats


@kernel
def swiss(s: Duel, state: Swiss) -> None:
    """After PRP-Graph (Luo et al. 2024): table neighbours who have not met play, and PageRank gives the order."""
    rounds, state.games = min(state.rounds, s.n - 1), 0
    state.home, state.away = ints(s, rounds * s.n), ints(s, rounds * s.n)
    state.share, state.flow, state.teleport = floats(s, rounds * s.n), floats(s, s.n), first_stage_prior(s, 0.0)
    table, points, opponents = ints(s, s.n), floats(s, s.n), ints(s, rounds * s.n)
    for i in range(s.n):
        table[i], points[i] = i, 1 - i / s.n
        state.teleport[i] = math.exp(state.prior * state.teleport[i])
    state.answer = floats(s, rounds * s.n)
    clear(state.replies)
    clear(state.answers)
    rank_by_score(s)
    for number in range(rounds):
        stop = _pair_neighbours(s, state, table, opponents, number)
        for game in range(state.games, stop):
            home, away = state.home[game], state.away[game]
            state.answer[game] = next_answer(s, home, away)
            add(state.answers, state.answer[game])
            share = _share(s, state, game)
            points[home], points[away] = (
                points[home] + share * points[away] / (number + 1),
                points[away] + (1 - share) * points[home] / (number + 1),
            )
            state.games += 1
        _sort_table(table, points, s.n)


@inline
def _share(s: Duel, state: Swiss, game: int) -> float:
    answer = state.answer[game]
    if not s.reveals_margins:
        return (1 + answer) / 2
    if state.answers.only_verdicts:
        answer = float(sign(answer - 0.5 * are_chances(s, state.answers)))
    elif are_chances(s, state.answers):
        return answer
    return 1 / (1 + math.exp(-answer * max(_LEAST_TYPICAL / typical_size(state.answers), 1)))


@inline
def _pair_neighbours(s: Duel, state: Swiss, table: Ints, opponents: Ints, number: int) -> int:
    now, games = opponents[number * s.n :], state.games
    for i in range(s.n):
        now[i] = -1
    begin_round(s, s.n // 2)
    for upper in range(s.n):
        for lower in range(upper + 1, s.n):
            home, away = table[upper], table[lower]
            if now[home] >= 0:
                break
            free = now[away] < 0
            for earlier in range(number):
                free &= opponents[earlier * s.n + home] != away
            if free:
                now[home], now[away] = away, home
                # Sides alternate, so that a position bias does not always favour the leader.
                state.home[games], state.away[games] = (away, home) if number % 2 else (home, away)
                pose(s, state.home[games], state.away[games])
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
def score_swiss(s: Duel, state: Swiss) -> None:
    """Each game splits its two players' weight between them; teleports follow the first stage."""
    if keeps_first_stage(s, state.replies):
        return
    for game in range(state.games):
        state.share[game] = _share(s, state, game)
    score, flow, per_game = s.score, state.flow, 1 / (state.games // (s.n // 2) + 2)
    for i in range(s.n):
        score[i] = state.teleport[i]
    for _ in range(30):
        for i in range(s.n):
            flow[i] = 0.0
        for game in range(state.games):
            home, away = state.home[game], state.away[game]
            won = state.share[game] * (score[home] + score[away]) - score[home]
            flow[home] += won
            flow[away] -= won
        for i in range(s.n):
            score[i] = (1 - state.damping) * state.teleport[i] + state.damping * (score[i] + flow[i] * per_game)
