"""A joint Gaussian over the judge's position bias, its trend with the first stage, and the candidates' strengths.

The unit is the spread of strengths about that trend. Candidates join in first-stage order, just before they may be
asked about; until then they are independent, so the cost of a call depends on the calls so far and not on n.
"""

import math

from ...native.buffers import Floats, Singles
from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.structs import Struct, struct
from ..duel import Duel
from ..probit import truncation
from ..replies import has_size, log_odds

BIAS, TREND, FIRST = range(3)  # candidate i is coordinate FIRST + i
_WILD_SHARE = 0.01  # the prior density of a wild reply, for each unit of its log size


@struct
class Belief(Struct):
    prior: Floats  # by candidate
    trend: float
    trend_spread: float
    bias_spread: float
    noise: float
    candidates: int  # that it has room for

    chances: bool  # replies are probabilities
    centre: float  # or else margins about this
    verdicts: bool  # only their signs count
    wild: float  # only the sign counts of a margin larger than this

    size: int  # coordinates so far; everything past them is 0
    stride: int
    covariance: Singles
    shift: Singles  # the covariance of each coordinate with the latest reply
    # The mean is `base + per_margin * unit`: linear in the margins, so that their unit can be found in closed form.
    base: Floats
    per_margin: Floats
    unit: float

    absorbed: int  # calls
    deepest: int  # candidates up to the last one in them
    measured: int  # those of them read as margins
    surprise_squared: float  # sums over those, from which come `unit` and `evidence`
    surprise_cross: float
    log_terms: float


@inline
def span(belief: Belief) -> int:
    return (belief.size + WIDTH - 1) & -WIDTH


@inline
def row(belief: Belief, coordinate: int) -> Singles:
    return belief.covariance[coordinate * belief.stride :]


@inline
def mean(belief: Belief, coordinate: int) -> float:
    return belief.base[coordinate] + belief.per_margin[coordinate] * belief.unit


@inline
def read(belief: Belief, reply: float) -> float:
    return log_odds(reply) if belief.chances else reply - belief.centre


@kernel
def forget(belief: Belief) -> None:
    keep_apart()
    belief.size = belief.absorbed = belief.deepest = belief.measured = 0
    belief.unit = belief.surprise_squared = belief.surprise_cross = belief.log_terms = 0.0
    _add_coordinate(belief, 0.0, belief.bias_spread**2)
    _add_coordinate(belief, belief.trend, belief.trend_spread**2)


@inline
def _add_coordinate(belief: Belief, centre: float, variance: float) -> int:
    new = belief.size
    belief.size += 1
    if new % WIDTH == 0:
        for other in range(new):
            store(row(belief, other), new, 0.0)
    for start in range(0, span(belief), WIDTH):
        store(row(belief, new), start, 0.0)
    row(belief, new)[new] = variance
    belief.base[new], belief.per_margin[new] = centre, 0.0
    return new


@kernel
def admit(belief: Belief, candidates: int) -> None:
    keep_apart()
    trend = row(belief, TREND)
    while belief.size < FIRST + candidates:
        prior = belief.prior[belief.size - FIRST]
        new = _add_coordinate(belief, prior * belief.base[TREND], 1 + prior * prior * trend[TREND])
        belief.per_margin[new] = prior * belief.per_margin[TREND]
        for other in range(new):
            row(belief, new)[other] = row(belief, other)[new] = prior * trend[other]


@inline
def predict(belief: Belief, first: int, second: int) -> float:
    """The variance of the reply to a prompt of two coordinates. Leaves its covariances in `shift`."""
    shift = belief.shift
    for start in range(0, span(belief), WIDTH):
        store(
            shift,
            start,
            load(row(belief, first), start) - load(row(belief, second), start) + load(row(belief, BIAS), start),
        )
    return max(shift[first] - shift[second] + shift[BIAS], 0.0) + belief.noise**2


@inline
def narrow(belief: Belief, amount: float) -> None:
    shift, stride, size = belief.shift, belief.stride, belief.size
    for start in range(0, span(belief), WIDTH):
        column, scaled = belief.covariance[start:], load(shift, start) * amount
        for i in range(size):
            store(column, i * stride, load(column, i * stride) - scaled * shift[i])


@kernel
def absorb_calls(duel: Duel, belief: Belief, stop: int) -> None:
    keep_apart()
    while belief.absorbed < stop:
        first, second, reply = duel.heard(belief.absorbed)
        belief.absorbed += 1
        if max(first, second) >= belief.candidates:
            continue
        belief.deepest = max(belief.deepest, max(first, second) + 1)
        admit(belief, belief.deepest)
        first, second, margin = FIRST + first, FIRST + second, read(belief, reply)
        variance = predict(belief, first, second)
        if margin != 0 and (belief.verdicts or abs(margin) > belief.wild or not has_size(margin)):
            side = math.copysign(1, margin)
            expected = mean(belief, first) - mean(belief, second) + mean(belief, BIAS)
            chance, step, amount = truncation(side * expected, variance)
            step *= side
            belief.log_terms += math.log(chance)
            if not belief.verdicts and has_size(margin):
                belief.log_terms += math.log(_WILD_SHARE / abs(margin))
        else:
            expected = belief.base[first] - belief.base[second] + belief.base[BIAS]
            step, amount = -expected / variance, 1 / variance
            if not belief.verdicts:
                _absorb_margin(belief, first, second, margin, expected, variance)
            belief.log_terms -= (math.log(variance) + expected**2 / variance) / 2
        for i in range(belief.size):
            belief.base[i] += belief.shift[i] * step
        narrow(belief, amount)


@inline
def _absorb_margin(belief: Belief, first: int, second: int, margin: float, expected: float, variance: float) -> None:
    belief.measured += 1
    per_margin = belief.per_margin
    surprise = margin - (per_margin[first] - per_margin[second] + per_margin[BIAS])
    step = surprise / variance
    for i in range(belief.size):
        per_margin[i] += belief.shift[i] * step
    belief.surprise_squared = squared = belief.surprise_squared + surprise * step
    belief.surprise_cross = cross = belief.surprise_cross + expected * step
    if squared > 0:
        belief.unit = (cross + math.sqrt(cross * cross + 4 * squared * belief.measured)) / (2 * squared)


@inline
def evidence(belief: Belief) -> float:
    """The log-likelihood of the replies so far, up to a constant, at the best `unit`."""
    unit = belief.unit
    if unit == 0:
        return belief.log_terms
    fit = unit * belief.surprise_cross - unit * unit * belief.surprise_squared / 2
    return belief.log_terms + fit + belief.measured * math.log(unit)
