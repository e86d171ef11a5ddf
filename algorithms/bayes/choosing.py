"""Which prompt is worth most for its price: one that removes variance where a change would move NDCG@k."""

from ...native.buffers import Ints, Singles
from ...native.hints import keep_apart, trailing_zeros
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, exceeds, filled, larger, load, roots, store
from ...native.lists import count_up, sort_top
from ...native.structs import Struct, struct
from .belief import BIAS, FIRST, Belief, row, span
from .prompts import SET_SIZE, information, price, rating_variance, set_variance
from .relevance import is_rated

_LEADS = 2  # every pair considered holds one of this many candidates, those with the most at stake
_TILT = 0.75
_GUESSABLE = 0.1  # (1 + 0.1 z^2)^-4 is close to the information in a verdict, relative to even odds
_SCREENING = 0.35


@struct
class Chooser(Struct):
    """Arrays are by coordinate."""

    k: int
    steps: Singles  # the fall in discount after each rank
    sets_order: bool  # the oracle shows the pair as it is asked
    asked: Ints  # a bit for each pair that must not be asked again
    unmet: Singles  # 1 until it has been in a prompt
    been_in_set: Singles

    strength: Singles
    value: Singles  # what the order goes by
    ranked: Ints  # coordinates by falling value
    share: Singles  # of a change in its strength, that its value follows
    unrated: Singles  # the variance of its value that only a rating would remove

    variance: Singles  # of its strength
    with_top: Singles  # the covariance of that with the mean value of the top k
    gap_variance: Singles  # of its value less that of one of the top k
    stake: Singles  # expected DCG gained for each unit of variance removed
    hoped: Singles  # the strength, raised toward the one that would matter
    leads: Ints  # from the most at stake
    worths: Singles
    rating_worths: Singles

    size: int  # of the best prompt. A set shows the first leads
    first: int
    second: int
    worth: float  # for the price of a pair; 0 if nothing is left to ask


@inline
def mark_asked(chooser: Chooser, belief: Belief, first: int, second: int) -> None:
    chooser.asked[(first * belief.stride + second) // WIDTH] |= 1 << second % WIDTH


@inline
def _was_asked(chooser: Chooser, belief: Belief, first: int, second: int) -> bool:
    return chooser.asked[(first * belief.stride + second) // WIDTH] >> second % WIDTH & 1 == 1


@kernel
def choose(chooser: Chooser, belief: Belief, sizes: int) -> None:
    """Among the sizes whose bits are set."""
    keep_apart()
    _measure_variances(chooser, belief)
    _weigh_stakes(chooser, belief)
    for i in range(FIRST, belief.size):
        chooser.worths[i] = chooser.stake[i] * chooser.gap_variance[i]
    leads, sets = count_up(chooser.leads[: belief.size - FIRST], FIRST), sizes >> SET_SIZE & 1
    sort_top(leads, chooser.worths, SET_SIZE if sets else _LEADS)
    chooser.worth, chooser.size = 0.0, 2
    if sizes >> 2 & 1:
        for lead in leads[:_LEADS]:
            _try_partners(chooser, belief, lead)
        chooser.worth *= information(belief)
    if sizes >> 1 & 1:
        _try_ratings(chooser, belief)
    if sets and len(leads) >= SET_SIZE:
        _try_set(chooser, belief, leads[:SET_SIZE])


@inline
def _measure_variances(chooser: Chooser, belief: Belief) -> None:
    """A shift of all values together changes nothing, so each is measured against the top k."""
    k, share, of_top = chooser.k, chooser.share, 0.0
    for i in range(belief.size):
        chooser.variance[i] = row(belief, i)[i]
    for top in chooser.ranked[:k]:
        of_top += (share[top] ** 2 * chooser.variance[top] + chooser.unrated[top]) / k
    for start in range(0, span(belief), WIDTH):
        with_top = filled(0.0, 0)
        for top in chooser.ranked[:k]:
            with_top += load(row(belief, top), start) * share[top]
        with_top *= 1 / k
        own = load(share, start) * (load(share, start) * load(chooser.variance, start) - with_top * 2)
        store(chooser.with_top, start, with_top)
        store(chooser.gap_variance, start, larger(own + load(chooser.unrated, start) + of_top, 1e-6))


@inline
def _weigh_stakes(chooser: Chooser, belief: Belief) -> None:
    """What knowing a candidate's value would gain, over each rank that it might cross, per unit of variance."""
    value, ranked = chooser.value, chooser.ranked
    for start in range(0, span(belief), WIDTH):
        own, variance = load(value, start), load(chooser.gap_variance, start)
        per_spread = 1 / roots(variance)
        per_reach, total = per_spread * (1 / 6), filled(0.0, 0)
        for rank in range(min(chooser.k, belief.size - FIRST - 1)):
            gap = larger(own - value[ranked[rank + 1]], value[ranked[rank]] - own)
            # 0.4 (1 - z / 6)^8 is close to E max(Z - z, 0).
            overshoot = larger(1 - gap * per_reach, 1e-3)
            overshoot *= overshoot
            overshoot *= overshoot
            total += overshoot * overshoot * chooser.steps[rank]
        store(chooser.stake, start, total * per_spread * 0.4)
        # Of an outsider, the verdict to seek is not whether it is above its mean, but whether it is good enough.
        short = larger(value[ranked[chooser.k - 1]] - own, 0) * variance
        store(chooser.hoped, start, load(chooser.strength, start) + short * _TILT)


@inline
def _try_partners(chooser: Chooser, belief: Belief, lead: int) -> None:
    bias, own, with_top = row(belief, BIAS), row(belief, lead), chooser.with_top
    for start in range(0, span(belief), WIDTH):
        shared, variance, share = load(own, start), load(chooser.variance, start), load(chooser.share, start)
        ahead = behind = filled(0.0, 0)
        for side in (1.0, -1.0):  # the reply is lead - partner + side * bias
            with_lead = own[lead] - shared + side * bias[lead]
            with_partner = shared - variance + load(bias, start) * side
            with_bias = bias[lead] - load(bias, start) + side * bias[BIAS]
            precision = 1 / (with_lead - with_partner + with_bias * side + belief.noise**2)
            top = with_top[lead] - load(with_top, start) + side * with_top[BIAS]
            of_lead, of_partner = with_lead * chooser.share[lead] - top, with_partner * share - top
            worth = of_lead * of_lead * chooser.stake[lead] + of_partner * of_partner * load(chooser.stake, start)
            # A verdict that is easy to guess tells less.
            guess = chooser.hoped[lead] - load(chooser.hoped, start) + side * chooser.strength[BIAS]
            guessable = 1 + guess * guess * precision * (_GUESSABLE * belief.verdicts)
            guessable *= guessable
            ahead, behind = behind, worth * precision / (guessable * guessable)
        if not chooser.sets_order:
            ahead = behind = (ahead + behind) * 0.5
        # A close call between two newcomers rules out both, which the variance that it removes does not show.
        bonus = 1 + load(chooser.unmet, start) * (chooser.unmet[lead] * _SCREENING)
        _keep_best(chooser, belief, ahead * bonus, start, lead, True)
        _keep_best(chooser, belief, behind * bonus, start, lead, False)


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


@inline
def _try_ratings(chooser: Chooser, belief: Belief) -> None:
    agreement = belief.agreement
    for i in range(FIRST, belief.size):
        variance = min(chooser.variance[i], 1)
        removed = (agreement * variance + 1 - agreement) ** 2 / (agreement**2 * variance + rating_variance(belief))
        chooser.rating_worths[i] = worth = chooser.stake[i] * removed / price(1) * (not is_rated(belief, i))
        if worth > chooser.worth:
            chooser.worth, chooser.size = worth, 1


@inline
def _try_set(chooser: Chooser, belief: Belief, members: Ints) -> None:
    """One of them must be new to sets, so that none is asked twice."""
    common, new, worth = 0.0, False, 0.0
    for i in members:
        new |= not chooser.been_in_set[i]
        common += _with_mean(belief, i, members) / SET_SIZE
    for i in members:
        own, shared = chooser.variance[i], _with_mean(belief, i, members)
        variance = own - 2 * shared + common + set_variance(belief) * (1 - 1 / SET_SIZE)
        worth += chooser.stake[i] * (chooser.share[i] * (own - shared)) ** 2 / variance / price(SET_SIZE)
    if new and worth > chooser.worth:
        chooser.worth, chooser.size = worth, SET_SIZE


@inline
def _with_mean(belief: Belief, coordinate: int, members: Ints) -> float:
    total = 0.0
    for member in members:
        total += row(belief, coordinate)[member]
    return total / len(members)
