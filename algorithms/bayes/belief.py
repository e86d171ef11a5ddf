"""A joint Gaussian over the candidates' strengths, their trend with the first stage, and the judge's biases.

The unit is the spread of strengths about that trend. Candidates join in first-stage order, just before they may be
asked about; until then they are independent, so the cost of a call depends on the calls so far and not on n.
"""

import math

from ...native.buffers import Floats, Singles
from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.structs import Struct, struct

# The coordinates. Candidate i's strength is FIRST + i.
BIAS, TREND, RATING_LEVEL, SET_LEVEL, SET_FIRST, SET_LAST, FIRST = range(7)
# Each kind of prompt is answered in a unit of its own. What needs no unit is FIXED.
FIXED, RATING, PAIR, SET = range(4)
KINDS = 4
VAGUE = 3.0  # the prior spread of a level that could be anything

# A reply measures a weighted sum of three coordinates.
Terms = tuple[tuple[int, float], tuple[int, float], tuple[int, float]]


@struct
class Belief(Struct):
    prior: Floats  # by candidate
    given_trust: float
    trust: float  # as the judge's consistency has raised it
    trend: float
    trend_spread: float
    bias_spread: float
    agreement: float  # the correlation of a candidate's rating with its strength, about the trend
    noise: float  # of a pair's margin
    candidates: int  # that it has room for

    chances: bool  # replies about pairs are probabilities
    centre: float  # or else margins about this
    verdicts: bool  # only their signs count
    wild: float  # only the sign counts of a margin larger than this

    size: int  # coordinates so far; everything past them is 0
    stride: int
    covariance: Singles
    shift: Singles  # the covariance of each coordinate with the latest reply
    # The mean is linear in each kind's replies, with a row of `means` for each, so that units come in closed form.
    means: Floats
    units: Floats
    measured: Floats  # by kind, how many numbers it has given
    surprises: Floats  # [kind, part, part]: sums of products of the parts of its replies' surprises
    log_terms: float  # the rest of the pairs' log-likelihood

    absorbed: int  # calls
    deepest: int  # candidates up to the last one in them
    ratings: Floats  # by coordinate, less the first one heard; NaN if there is none
    first_rating: float
    lowest_rating: float
    highest_rating: float
    opinions: Floats  # room for a number for each candidate


@inline
def span(belief: Belief) -> int:
    return (belief.size + WIDTH - 1) & -WIDTH


@inline
def row(belief: Belief, coordinate: int) -> Singles:
    return belief.covariance[coordinate * belief.stride :]


@inline
def part(belief: Belief, kind: int) -> Floats:
    return belief.means[kind * belief.stride :]


@inline
def mean(belief: Belief, coordinate: int) -> float:
    total = part(belief, FIXED)[coordinate]
    for kind in range(1, KINDS):
        total += part(belief, kind)[coordinate] * belief.units[kind]
    return total


@kernel
def forget(belief: Belief) -> None:
    keep_apart()
    belief.size = belief.absorbed = belief.deepest = 0
    belief.units[:] = belief.measured[:] = belief.surprises[:] = 0.0
    belief.units[FIXED] = 1.0
    belief.log_terms = belief.lowest_rating = belief.highest_rating = 0.0
    belief.first_rating = math.nan
    for spread in (belief.bias_spread, belief.trend_spread, VAGUE, VAGUE, belief.bias_spread, belief.bias_spread):
        _add_coordinate(belief, spread**2)
    part(belief, FIXED)[TREND] = belief.trend


@inline
def _add_coordinate(belief: Belief, variance: float) -> int:
    new = belief.size
    belief.size += 1
    if new % WIDTH == 0:
        for other in range(new):
            store(row(belief, other), new, 0.0)
    _start_afresh(belief, new, variance)
    belief.ratings[new] = math.nan
    return new


@inline
def _start_afresh(belief: Belief, coordinate: int, variance: float) -> None:
    for start in range(0, span(belief), WIDTH):
        store(row(belief, coordinate), start, 0.0)
    row(belief, coordinate)[coordinate] = variance
    for kind in range(KINDS):
        part(belief, kind)[coordinate] = 0.0


@inline
def open_set(belief: Belief) -> None:
    """Only differences within a set mean anything, so each set has a level of its own."""
    for other in range(belief.size):
        row(belief, other)[SET_LEVEL] = 0
    _start_afresh(belief, SET_LEVEL, VAGUE**2)


@kernel
def admit(belief: Belief, candidates: int) -> None:
    keep_apart()
    trend = row(belief, TREND)
    while belief.size < FIRST + candidates:
        prior = belief.prior[belief.size - FIRST]
        new = _add_coordinate(belief, 1 + prior * prior * trend[TREND])
        for kind in range(KINDS):
            part(belief, kind)[new] = prior * part(belief, kind)[TREND]
        for other in range(new):
            row(belief, new)[other] = row(belief, other)[new] = prior * trend[other]


@inline
def predict(belief: Belief, terms: Terms) -> float:
    """The variance of what a reply measures. Leaves its covariances in `shift`."""
    (a, of_a), (b, of_b), (c, of_c) = terms
    for start in range(0, span(belief), WIDTH):
        two = load(row(belief, a), start) * of_a + load(row(belief, b), start) * of_b
        store(belief.shift, start, two + load(row(belief, c), start) * of_c)
    return max(_weighted(belief.shift, terms), 0.0)


@inline
def _weighted(values: Floats, terms: Terms) -> float:
    (a, of_a), (b, of_b), (c, of_c) = terms
    return values[a] * of_a + values[b] * of_b + values[c] * of_c


@inline
def expected(belief: Belief, terms: Terms) -> float:
    total = 0.0
    for kind in range(KINDS):
        total += _weighted(part(belief, kind), terms) * belief.units[kind]
    return total


@inline
def narrow(belief: Belief, amount: float) -> None:
    shift, stride, size = belief.shift, belief.stride, belief.size
    for start in range(0, span(belief), WIDTH):
        column, scaled = belief.covariance[start:], load(shift, start) * amount
        for i in range(size):
            store(column, i * stride, load(column, i * stride) - scaled * shift[i])


@inline
def move(belief: Belief, kind: int, step: float) -> None:
    values, shift = part(belief, kind), belief.shift
    for i in range(belief.size if step else 0):
        values[i] += shift[i] * step


@kernel
def measure(belief: Belief, kind: int, terms: Terms, reply: float, variance: float) -> None:
    """The Kalman update, after `predict`. Then the unit under which this kind's replies were most to be expected."""
    keep_apart()
    sums, units, precision = belief.surprises[kind * KINDS**2 :], belief.units, 1 / variance
    surprise = belief.surprises[:KINDS]  # FIXED has no replies, so its room is spare
    for each in range(KINDS):
        surprise[each] = (reply if each == kind else 0.0) - _weighted(part(belief, each), terms)
        move(belief, each, surprise[each] * precision)
    narrow(belief, precision)
    cross = 0.0
    for each in range(KINDS):
        for other in range(KINDS):
            sums[each * KINDS + other] += surprise[each] * surprise[other] * precision
        cross -= sums[each * KINDS + kind] * units[each] * (each != kind)
    squared, count = sums[kind * KINDS + kind], belief.measured[kind]
    if squared > 0:
        units[kind] = (cross + math.sqrt(cross * cross + 4 * squared * count)) / (2 * squared)


@inline
def evidence(belief: Belief) -> float:
    """The log-likelihood of the replies about pairs, each given all that came before it, up to a constant."""
    total, units = belief.log_terms, belief.units
    for each in range(KINDS):
        for other in range(KINDS):
            total -= belief.surprises[(PAIR * KINDS + each) * KINDS + other] * units[each] * units[other] / 2
    return total + belief.measured[PAIR] * math.log(units[PAIR]) if units[PAIR] else total
