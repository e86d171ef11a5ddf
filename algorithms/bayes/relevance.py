"""From what the judge thinks to what is likely to be relevant. docs/bayes.md derives this.

A strength or a rating is relevance plus misreading. So, about the trend, expected relevance is the root of `trust`
times the strength, or times a blend of strength and rating. Values here leave that root out.
"""

import math

from ...native.buffers import Floats
from ...native.kernels import inline, kernel
from .belief import FIRST, KINDS, RATING, RATING_LEVEL, TREND, Belief, mean, part

TRUST, NOISE = 0.25, 0.45  # of a usual judge
USUAL_TREND, TREND_SPREAD = 0.6, 0.3  # over queries and first stages; the judge's and relevance's alike
SHARED_MISREADING = 0.5  # between a candidate's rating and its strength
TREND_CLARITY = 10.0  # a trend averages many misreadings: its signal to noise is so many times one candidate's


@inline
def assume_noise(belief: Belief, noise: float) -> None:
    """A judge that contradicts itself less than usual misreads less in proportion, unless the user doubts it."""
    belief.noise, belief.trust = noise, belief.given_trust
    if belief.trust >= TRUST:
        belief.trust = max(belief.trust, TRUST / (TRUST + (1 - TRUST) * noise / NOISE))
    belief.agreement = belief.trust + (1 - belief.trust) * SHARED_MISREADING


@inline
def _reliability(belief: Belief) -> float:
    """The correlation of the judge's trend with that of relevance."""
    return belief.trust / (belief.trust + (1 - belief.trust) / TREND_CLARITY)


@inline
def trend_doubt(belief: Belief) -> float:
    """The variance of relevance's trend, once the judge's is known."""
    return belief.trend_spread**2 * (1 - _reliability(belief) ** 2)


@inline
def first_stage_weight(belief: Belief, seen: float) -> float:
    """From the trend that the judge sees, which is the evidence of how good the first stage is on this query."""
    return max(belief.trend + _reliability(belief) * (seen - belief.trend), 1e-6) / math.sqrt(belief.trust)


@inline
def is_rated(belief: Belief, coordinate: int) -> bool:
    return not math.isnan(belief.ratings[coordinate])


@inline
def strength_share(belief: Belief, coordinate: int) -> float:
    """What its value moves by for each unit of its strength."""
    return 1 / (1 + belief.agreement) if is_rated(belief, coordinate) else 1.0


@inline
def unrated_variance(belief: Belief) -> float:
    """Of the part of a value that only a rating shows."""
    return (1 - belief.agreement) / (1 + belief.agreement)


@kernel
def opinions(belief: Belief) -> Floats:
    """The expected value of each candidate so far, about the trend."""
    # A judge that runs against the first stage is believed about the candidates that it has met, and no others.
    seen, level, values = max(mean(belief, TREND), 0.0), mean(belief, RATING_LEVEL), belief.opinions
    for i in range(belief.size - FIRST):
        values[i] = -seen * belief.prior[i]
    for kind in range(KINDS):
        means, unit = part(belief, kind)[FIRST:], belief.units[kind]
        for i in range(belief.size - FIRST if unit else 0):
            values[i] += means[i] * unit
    for i in range(0 if math.isnan(belief.first_rating) else belief.size - FIRST):
        if is_rated(belief, FIRST + i):
            rating = belief.ratings[FIRST + i] * belief.units[RATING] - level - seen * belief.prior[i]
            values[i] = (values[i] + rating) / (1 + belief.agreement)
    return values[: belief.size - FIRST]
