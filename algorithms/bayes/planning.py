"""A round: prompts of the one size that is worth most, each chosen as if the earlier ones had been answered."""

import math

from ...native.buffers import Ints, Singles
from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.lists import count_up, sort_top
from ...native.structs import Part, Struct, struct
from ..duel import Duel
from .belief import FIRST, TREND, Belief, admit, mean, span
from .choosing import Chooser, choose, mark_asked
from .prompts import SET_SIZE, foresee, price
from .relevance import first_stage_weight, is_rated, opinions, strength_share, unrated_variance

_FRONTIER = 2  # candidates not yet met that are on offer, for each pair of a batch
_POINTS_PER_UNIT = 35  # NDCG points for one standard deviation of relevance at every rank, on TREC DL


@struct
class Planner(Struct):
    sizes: int  # a bit for each size of prompt that it may ask
    batch: int  # a round costs at most so many pairs
    remembers: bool
    least_worth: float
    admitted: int
    chooser: Part[Chooser]
    prompts: Ints  # the round, end to end


@kernel
def start_planning(duel: Duel, planner: Planner, belief: Belief, worth: float) -> None:
    """`worth` is in NDCG points for 100 pairs."""
    keep_apart()
    chooser, stride, discounts = planner.chooser, belief.stride, 0.0
    chooser.k = k = min(duel.k, belief.candidates)
    chooser.steps = duel.singles(k)
    for rank in range(k):
        chooser.steps[rank] = 1 / math.log2(rank + 2) - (1 / math.log2(rank + 3) if rank + 1 < k else 0)
        discounts += (rank + 1) * chooser.steps[rank]
    planner.least_worth = worth / 100 / _POINTS_PER_UNIT * discounts / math.sqrt(belief.trust)
    planner.admitted, planner.remembers, chooser.sets_order = 0, duel.remembers, duel.sets_order
    planner.prompts, chooser.asked = duel.ints(SET_SIZE * planner.batch), duel.ints(stride * stride // WIDTH)
    chooser.ranked, chooser.leads = duel.ints(stride), duel.ints(stride)
    chooser.unmet, chooser.been_in_set = _zeros(duel, stride), _zeros(duel, stride)
    chooser.strength, chooser.value, chooser.hoped = _zeros(duel, stride), _zeros(duel, stride), _zeros(duel, stride)
    chooser.share, chooser.unrated, chooser.stake = _zeros(duel, stride), _zeros(duel, stride), _zeros(duel, stride)
    chooser.variance, chooser.with_top = _zeros(duel, stride), _zeros(duel, stride)
    chooser.gap_variance, chooser.worths = _zeros(duel, stride), _zeros(duel, stride)
    chooser.rating_worths = _zeros(duel, stride)


@kernel
def _zeros(duel: Duel, count: int) -> Singles:
    keep_apart()
    values = duel.singles(count)
    values[:] = 0
    return values


@inline
def plan_round(planner: Planner, belief: Belief, spare: Singles) -> tuple[int, int]:
    """How many prompts, and their size. `spare` keeps the covariance meanwhile."""
    chooser, count = planner.chooser, 0
    _rank_admitted(planner, belief, min(max(belief.deepest, chooser.k) + _FRONTIER * planner.batch, belief.candidates))
    choose(chooser, belief, planner.sizes & ~(belief.verdicts << SET_SIZE))
    size = chooser.size
    most = max(int(planner.batch / price(size)), 1)
    if size == 1:  # ratings hardly bear on each other
        best = count_up(chooser.leads[: planner.admitted], FIRST)
        sort_top(best, chooser.rating_worths, most)
        while count < min(most, len(best)) and chooser.rating_worths[best[count]] > planner.least_worth:
            count += 1
            _enter(planner, count - 1, best[count - 1])
        return count, size
    if most > 1:
        _copy_covariance(belief, belief.covariance, spare)
    while count < most and chooser.worth > planner.least_worth:
        _enter_choice(planner, belief, count * size)
        count += 1
        if count < most:
            foresee(belief, planner.prompts[(count - 1) * size : count * size])
            choose(chooser, belief, 1 << size)
    if most > 1:
        _copy_covariance(belief, spare, belief.covariance)
    return count, size


@inline
def _enter(planner: Planner, at: int, coordinate: int) -> None:
    planner.prompts[at], planner.chooser.unmet[coordinate] = coordinate - FIRST, 0


@inline
def _enter_choice(planner: Planner, belief: Belief, at: int) -> None:
    chooser = planner.chooser
    if chooser.size == SET_SIZE:
        for place, member in enumerate(chooser.leads[:SET_SIZE]):
            _enter(planner, at + place, member)
            chooser.been_in_set[member] = 1
        return
    _enter(planner, at, chooser.first)
    _enter(planner, at + 1, chooser.second)
    if planner.remembers:
        mark_asked(chooser, belief, chooser.first, chooser.second)
        if not chooser.sets_order:
            mark_asked(chooser, belief, chooser.second, chooser.first)


@inline
def _copy_covariance(belief: Belief, source: Singles, target: Singles) -> None:
    for i in range(belief.size):
        for start in range(i * belief.stride, i * belief.stride + span(belief), WIDTH):
            store(target, start, load(source, start))


@inline
def _rank_admitted(planner: Planner, belief: Belief, candidates: int) -> None:
    chooser, words = planner.chooser, belief.stride // WIDTH
    admit(belief, candidates)
    while planner.admitted < candidates:
        chooser.ranked[planner.admitted] = new = FIRST + planner.admitted
        chooser.unmet[new] = chooser.share[new] = 1
        chooser.asked[new * words : (new + 1) * words] = 0
        planner.admitted += 1
    weight, rates = first_stage_weight(belief, mean(belief, TREND)), planner.sizes >> 1 & 1
    for i in range(belief.size * belief.verdicts):  # nothing else needs them
        chooser.strength[i] = mean(belief, i)
    for i, opinion in enumerate(opinions(belief)):
        chooser.value[FIRST + i] = opinion + weight * belief.prior[i]
    for i in range(FIRST, belief.size * rates):
        chooser.share[i] = strength_share(belief, i)
        chooser.unrated[i] = unrated_variance(belief) * (not is_rated(belief, i))
    sort_top(chooser.ranked[: planner.admitted], chooser.value, chooser.k + 1)
