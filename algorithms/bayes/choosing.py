"""Which prompt is worth most: the one that removes the most variance where a change would move NDCG@k."""

import numpy as np

from ...native.buffers import Ints, Singles
from ...native.hints import keep_apart, trailing_zeros
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, exceeds, filled, larger, load, roots, store
from ...native.lists import count_up, sort_top
from ...native.structs import Struct, struct
from .belief import BIAS, FIRST, Belief, row, span

LEADS = 4  # every prompt considered holds one of this many candidates, those with the most at stake
_TILT = 0.75
_GUESSABLE = 0.1  # (1 + 0.1 z^2)^-4 is close to the information in a verdict, relative to even odds
_SCREENING, _SCREENING_FAR = 0.2, 0.3


@struct
class Chooser(Struct):
    """Arrays are by coordinate."""

    k: int
    steps: Singles  # the fall in discount after each rank
    sets_order: bool  # the oracle shows the pair as it is asked
    asked: Ints  # a bit for each prompt that must not be asked again
    unmet: Singles  # 1 until it has been in a prompt

    strength: Singles
    hoped: Singles  # the strength, raised toward the one that would matter
    value: Singles  # what the order goes by
    ranked: Ints  # coordinates by falling value
    variance: Singles
    relative_variance: Singles  # of its gap to the top k
    stake: Singles  # expected DCG gained for each unit of variance removed
    staked: Ints
    leads: Ints

    # Stake-weighted sums over candidates of their covariance with a coordinate: alone, and times that with ...
    pull: Singles
    pull_own: Singles  # the same coordinate
    pull_bias: Singles  # the bias
    pull_lead: Singles  # each lead
    worths: Singles

    first: int
    second: int
    worth: float


@inline
def mark_asked(chooser: Chooser, belief: Belief, first: int, second: int) -> None:
    chooser.asked[(first * belief.stride + second) // WIDTH] |= 1 << second % WIDTH


@inline
def _was_asked(chooser: Chooser, belief: Belief, first: int, second: int) -> bool:
    return chooser.asked[(first * belief.stride + second) // WIDTH] >> second % WIDTH & 1 == 1


@kernel
def choose(chooser: Chooser, belief: Belief) -> None:
    """Set `first`, `second` and `worth`, which is 0 if nothing is left to ask."""
    keep_apart()
    _measure_variances(chooser, belief)
    _weigh_stakes(chooser, belief)
    count, total = _pick_leads(chooser, belief)
    chooser.worth = 0.0
    if total > 0:
        _sum_pulls(chooser, belief, count, total)
        for lead in range(LEADS):
            _try_partners(chooser, belief, lead)


@inline
def _measure_variances(chooser: Chooser, belief: Belief) -> None:
    """A shift of all strengths together changes nothing, so each is measured against the top k."""
    k, with_top = chooser.k, chooser.relative_variance
    for i in range(belief.size):
        chooser.variance[i] = row(belief, i)[i]
    for start in range(0, span(belief), WIDTH):
        total = filled(0.0, 0)
        for rank in range(k):
            total += load(row(belief, chooser.ranked[rank]), start)
        store(with_top, start, total * (1 / k))
    own = 0.0
    for rank in range(k):
        own += chooser.variance[chooser.ranked[rank]] / k
    # The variance of the gap to one of the top k, averaged over them.
    for start in range(0, span(belief), WIDTH):
        store(with_top, start, larger(load(chooser.variance, start) - load(with_top, start) * 2 + own, 1e-6))


@inline
def _weigh_stakes(chooser: Chooser, belief: Belief) -> None:
    """What knowing a candidate's strength would gain, over each rank that it might cross, per unit of variance."""
    value, ranked = chooser.value, chooser.ranked
    for start in range(0, span(belief), WIDTH):
        own, variance = load(value, start), load(chooser.relative_variance, start)
        per_spread = 1 / roots(variance)
        per_reach, total = per_spread * (1 / 6), filled(0.0, 0)
        for rank in range(min(chooser.k, belief.size - FIRST - 1)):
            gap = larger(own - value[ranked[rank + 1]], value[ranked[rank]] - own)
            # 0.4 (1 - z / 6)^8 is close to E max(Z - z, 0).
            overshoot = larger(1 - gap * per_reach, 1e-3)
            overshoot *= overshoot
            overshoot *= overshoot
            total += overshoot * overshoot * chooser.steps[rank]
        # Fine order counts for as little as half: candidates still to come will push some of these down.
        lasting = (variance + 1 / 6) / (variance + 1 / 3)
        store(chooser.stake, start, total * per_spread * lasting * 0.4)
        # Of an outsider, the verdict to seek is not whether it is above its mean, but whether it is good enough.
        short = larger(value[ranked[chooser.k - 1]] - own, 0) * variance
        store(chooser.hoped, start, load(chooser.strength, start) + short * _TILT)
    chooser.hoped[BIAS] = chooser.strength[BIAS]


@inline
def _pick_leads(chooser: Chooser, belief: Belief) -> tuple[int, float]:
    """Also list the candidates with anything at stake, and return how many they are and their total."""
    leads, at_stake = chooser.leads, chooser.worths
    for i in range(FIRST, belief.size):
        at_stake[i] = chooser.stake[i] * chooser.relative_variance[i]
    leads[:LEADS] = BIAS
    sort_top(count_up(leads[: belief.size - FIRST], FIRST), at_stake, LEADS)
    count, total, negligible = 0, 0.0, 0.01 * at_stake[leads[0]]
    for i in range(FIRST, belief.size):
        chooser.staked[count] = i
        counts = at_stake[i] > negligible
        total += chooser.stake[i] * counts
        count += counts
    return count, total


@inline
def _sum_pulls(chooser: Chooser, belief: Belief, count: int, total: float) -> None:
    leads, stride = chooser.leads, belief.stride
    lead_0, lead_1, lead_2, lead_3 = leads[0], leads[1], leads[2], leads[3]
    for start in range(0, span(belief), WIDTH):
        alone = own = bias = with_0 = with_1 = with_2 = with_3 = filled(0.0, 0)
        for index in range(count):
            covariances = row(belief, chooser.staked[index])
            weighted = load(covariances, start) * chooser.stake[chooser.staked[index]]
            alone += weighted
            own += weighted * load(covariances, start)
            bias += weighted * covariances[BIAS]
            with_0 += weighted * covariances[lead_0]
            with_1 += weighted * covariances[lead_1]
            with_2 += weighted * covariances[lead_2]
            with_3 += weighted * covariances[lead_3]
        store(chooser.pull, start, alone * (1 / np.sqrt(total)))
        store(chooser.pull_own, start, own)
        store(chooser.pull_bias, start, bias)
        store(chooser.pull_lead, start, with_0)
        store(chooser.pull_lead, start + stride, with_1)
        store(chooser.pull_lead, start + 2 * stride, with_2)
        store(chooser.pull_lead, start + 3 * stride, with_3)


@inline
def _try_partners(chooser: Chooser, belief: Belief, index: int) -> None:
    lead, bias = chooser.leads[index], row(belief, BIAS)
    if lead == BIAS:
        return
    pull, pull_own, pull_bias = chooser.pull, chooser.pull_own, chooser.pull_bias
    pull_lead, strength = chooser.pull_lead[index * belief.stride :], chooser.hoped
    # A close call between two newcomers rules out both, and only a clear winner needs a second call. The variance that
    # one call removes does not show this, and the further they are from the top k, the more often it happens.
    short = min(max(chooser.value[chooser.ranked[chooser.k - 1]] - chooser.value[lead], 0), 1)
    screening = chooser.unmet[lead] * (_SCREENING + _SCREENING_FAR * short)
    for start in range(0, span(belief), WIDTH):
        # For lead - partner + side * bias, each quadratic form is an even part + side * an odd part.
        variance = load(chooser.variance, start) - load(row(belief, lead), start) * 2
        variance += chooser.variance[lead] + bias[BIAS] + belief.noise**2
        variance_odd = (bias[lead] - load(bias, start)) * 2
        moved = load(pull_own, start) - load(pull_lead, start) * 2 + (pull_own[lead] + pull_own[BIAS])
        moved_odd = (pull_bias[lead] - load(pull_bias, start)) * 2
        together, gap = pull[lead] - load(pull, start), strength[lead] - load(strength, start)
        ahead = _worth(belief, moved + moved_odd, together + pull[BIAS], variance + variance_odd, gap + strength[BIAS])
        behind = _worth(belief, moved - moved_odd, together - pull[BIAS], variance - variance_odd, gap - strength[BIAS])
        if not chooser.sets_order:
            ahead = behind = (ahead + behind) * 0.5
        bonus = 1 + load(chooser.unmet, start) * screening
        _keep_best(chooser, belief, ahead * bonus, start, lead, True)
        _keep_best(chooser, belief, behind * bonus, start, lead, False)


@inline
def _worth(belief: Belief, moved: Singles, together: Singles, variance: Singles, expected: Singles) -> Singles:
    """A verdict that is easy to guess tells less."""
    precision = 1 / variance
    guessable = 1 + expected * expected * precision * (_GUESSABLE * belief.verdicts)
    guessable *= guessable
    return (moved - together * together) * precision / (guessable * guessable)


@inline
def _keep_best(chooser: Chooser, belief: Belief, worths: Singles, start: int, lead: int, lead_first: bool) -> None:
    better = exceeds(worths, chooser.worth)
    store(chooser.worths, 0, worths)
    while better:
        lane = trailing_zeros(better)
        partner, better = start + lane, better & better - 1
        first, second = (lead, partner) if lead_first else (partner, lead)
        if FIRST <= partner < belief.size and partner != lead and not _was_asked(chooser, belief, first, second):
            chooser.first, chooser.second, chooser.worth = first, second, chooser.worths[lane]
            better &= exceeds(worths, chooser.worth)
