"""What each kind of prompt measures, and how its reply enters the belief."""

import math

from ...native.buffers import Ints
from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ..duel import Duel
from ..probit import truncation
from ..replies import HUGE, has_size, log_odds
from .belief import (
    BIAS,
    FIRST,
    FIXED,
    PAIR,
    RATING,
    RATING_LEVEL,
    SET,
    SET_FIRST,
    SET_LAST,
    SET_LEVEL,
    TREND,
    Belief,
    Terms,
    admit,
    expected,
    measure,
    move,
    narrow,
    open_set,
    predict,
)

SET_SIZE = 4
_SET_NOISE = 0.6  # of one score in a set
_OVERHEAD = 0.3  # a template and a query, in passages
_VERDICT_INFORMATION = 2 / math.pi  # the share of a margin's that an even-odds verdict carries
_WILD_SHARE = 0.01  # the prior density of a wild reply, for each unit of its log size


@inline
def price(size: int) -> float:
    """In pairs. It takes no notice of the texts, so that a run can be replayed without them."""
    return (size + _OVERHEAD) / (2 + _OVERHEAD)


@inline
def information(belief: Belief) -> float:
    return _VERDICT_INFORMATION if belief.verdicts else 1.0


@inline
def rating_variance(belief: Belief) -> float:
    """Of a rating, given the strength."""
    return max(1 - belief.agreement**2, 0.01)


@inline
def set_variance(belief: Belief) -> float:
    """Of one score in a set, given the strength: no less than in a pair."""
    return max(_SET_NOISE**2, belief.noise**2 / 2)


@inline
def read(belief: Belief, reply: float) -> float:
    return log_odds(reply) if belief.chances else reply - belief.centre


@inline
def _pair(shown: Ints) -> Terms:
    return (FIRST + shown[0], 1.0), (FIRST + shown[1], -1.0), (BIAS + 0, 1.0)


@inline
def _rating(belief: Belief, candidate: int) -> Terms:
    own_trend = (1 - belief.agreement) * belief.prior[candidate]
    return (FIRST + candidate, belief.agreement), (TREND + 0, own_trend), (RATING_LEVEL + 0, 1.0)


@inline
def _in_set(shown: Ints, place: int) -> Terms:
    at_an_end = 1.0 * (place == 0 or place == len(shown) - 1)
    return (FIRST + shown[place], 1.0), (SET_LEVEL + 0, 1.0), (SET_LAST if place else SET_FIRST, at_an_end)


@kernel
def foresee(belief: Belief, shown: Ints) -> None:
    """Narrow the covariance as the reply about a pair or a set will."""
    keep_apart()
    if len(shown) == 2:
        narrow(belief, information(belief) / (predict(belief, _pair(shown)) + belief.noise**2))
        return
    open_set(belief)
    for place in range(len(shown)):
        narrow(belief, 1 / (predict(belief, _in_set(shown, place)) + set_variance(belief)))


@kernel
def absorb_calls(duel: Duel, belief: Belief, stop: int) -> None:
    keep_apart()
    while belief.absorbed < stop:
        call, shown, last = belief.absorbed, duel.shown(belief.absorbed), 0
        belief.absorbed += 1
        for candidate in shown:
            last = max(last, candidate)
        if last >= belief.candidates:
            continue
        belief.deepest = max(belief.deepest, last + 1)
        admit(belief, belief.deepest)
        if len(shown) == 1:
            _absorb_rating(belief, shown[0], duel.scored(call, 0))
        elif len(shown) == 2:
            _absorb_pair(belief, _pair(shown), read(belief, duel.heard(call)[2]))
        else:
            _absorb_set(duel, belief, call)


@inline
def _absorb_pair(belief: Belief, terms: Terms, margin: float) -> None:
    variance = predict(belief, terms) + belief.noise**2
    if margin != 0 and (belief.verdicts or abs(margin) > belief.wild or not has_size(margin)):
        side = math.copysign(1, margin)
        chance, step, amount = truncation(side * expected(belief, terms), variance)
        move(belief, FIXED, side * step)
        narrow(belief, amount)
        belief.log_terms += math.log(chance)
        if not belief.verdicts and has_size(margin):
            belief.log_terms += math.log(_WILD_SHARE / abs(margin))
    else:
        belief.measured[PAIR] += not belief.verdicts
        measure(belief, PAIR + 0, terms, margin, variance)
        belief.log_terms -= math.log(variance) / 2


@inline
def _absorb_rating(belief: Belief, candidate: int, reply: float) -> None:
    if math.isnan(belief.first_rating):
        belief.first_rating = reply if abs(reply) < HUGE else math.copysign(1, reply)
    else:
        belief.measured[RATING] += 1
    if abs(reply) < HUGE:
        rating = reply - belief.first_rating
    elif ratings_differ(belief):  # certainty counts as the boldest rating so far
        rating = belief.highest_rating if reply > 0 else belief.lowest_rating
    else:
        rating = math.copysign(1, reply) - belief.first_rating
    belief.ratings[FIRST + candidate] = rating
    belief.lowest_rating, belief.highest_rating = min(belief.lowest_rating, rating), max(belief.highest_rating, rating)
    terms = _rating(belief, candidate)
    measure(belief, RATING + 0, terms, rating, predict(belief, terms) + rating_variance(belief))


@inline
def ratings_differ(belief: Belief) -> bool:
    return belief.lowest_rating < belief.highest_rating


@inline
def _absorb_set(duel: Duel, belief: Belief, call: int) -> None:
    shown, centre = duel.shown(call), 0.0
    for place in range(len(shown)):
        centre += duel.scored(call, place) / len(shown)
    if not abs(centre) < HUGE:  # an infinite score leaves no differences to read
        return
    open_set(belief)
    for place in range(len(shown)):
        belief.measured[SET] += place > 0
        terms, score = _in_set(shown, place), duel.scored(call, place) - centre
        measure(belief, SET + 0, terms, score, predict(belief, terms) + set_variance(belief))
