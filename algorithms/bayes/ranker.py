"""The loop of `bayes` and `mixed`: choose prompts, ask, update, until none is worth its price."""

import math

from ...native.buffers import Floats
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH
from ...native.structs import Part, Struct, struct
from ..duel import Duel
from ..prior import first_stage_prior
from ..replies import HUGE, all_alike
from .belief import FIRST, KINDS, TREND, Belief, forget, mean, row
from .planning import Planner, plan_round, start_planning
from .prompts import SET_SIZE, ratings_differ
from .reading import Reader, learn, says_nothing, start_reading
from .relevance import (
    NOISE,
    TREND_SPREAD,
    TRUST,
    USUAL_TREND,
    assume_noise,
    first_stage_weight,
    is_rated,
    opinions,
    strength_share,
    trend_doubt,
    unrated_variance,
)
from .settling import Settler, confirm_chances, settle

WORTH, MOST = 0.05, 10  # the defaults
MAX_ASKED_ABOUT = 2_000  # later candidates keep their prior, unless the top k is settled
_ALIKE_PATIENCE = 16  # pairs
_NOISE_PATIENCE = 1.5  # pairs for each candidate, of at least 40
_COARSE_GRADES = 1.35  # ties among a few grades leave the top k less sure than continuous relevance would


@struct
class Bayes(Struct):
    trust: float
    batch: int
    worth: float
    most: int
    prior: float
    bias: float
    scores: float
    singles: bool
    sets: bool

    belief: Part[Belief]
    trial: Part[Belief]  # room to try another noise, or to keep the covariance while a batch is planned
    reader: Part[Reader]
    planner: Part[Planner]
    settler: Part[Settler]
    first_stage: Floats  # its part in the scores
    settled: bool
    pairs: int  # questions about them, so far


@kernel
def bayes(duel: Duel, b: Bayes) -> None:
    if b.trust == 0:
        return
    _set_up(duel, b)
    exact = b.trust >= TRUST and b.worth <= WORTH and b.most >= MOST  # not if the judge is doubted, or calls are dear
    if not (_play_round(duel, b) or exact) or (duel.offers(2) and not _replies_differ(duel, b)):
        return
    if exact and duel.offers(2):
        # Verdicts never make an estimate sure, so they get no more questions than one knockout would.
        while not (b.belief.verdicts and b.pairs >= b.belief.candidates - 1) and _play_round(duel, b):
            pass
        b.settled = settle(duel, b.settler)
    while not b.settled and _play_round(duel, b):
        pass


@inline
def _replies_differ(duel: Duel, b: Bayes) -> bool:
    """Ask until two do. If none soon does, give each candidate one chance to beat the one before it, and give up."""
    while _all_alike(b) and b.pairs < min(_ALIKE_PATIENCE, duel.n - 1) and _play_round(duel, b):
        pass
    for later in range(1, duel.n):
        answer = -1.0
        while answer < 0 and _all_alike(b) and duel.calls() < _most_calls(duel, b):  # a coin may have swapped the two
            answer = duel.ask(later - 1, later) if b.reader.replies.highest > 0 else -duel.ask(later, later - 1)
            b.pairs += 1
            learn(duel, b.reader, b.belief, b.trial)
    return not _all_alike(b)


@inline
def _all_alike(b: Bayes) -> bool:
    return all_alike(b.reader.replies) and not ratings_differ(b.belief)


@inline
def _most_calls(duel: Duel, b: Bayes) -> int:
    """A judge that draws anew can keep the next call looking worthwhile for a very long time."""
    return b.most * max(duel.n, 10)


@kernel
def _play_round(duel: Duel, b: Bayes) -> bool:
    """False if no call was worth making."""
    if duel.calls() >= _most_calls(duel, b):
        return False
    if b.reader.replies.count >= _NOISE_PATIENCE * max(b.belief.candidates, 40) and says_nothing(b.reader, b.belief):
        return False
    confirm_chances(duel, b.settler)
    count, size = plan_round(b.planner, b.belief, b.trial.covariance)
    b.pairs += count * (size == 2)
    for _ in duel.compare(b.planner.prompts[: count * size].rows(size)):
        learn(duel, b.reader, b.belief, b.trial)
    return count > 0


@kernel
def score_bayes(duel: Duel, b: Bayes) -> None:
    """Each candidate's expected relevance, in standard deviations about the first stage's trend, and its spread."""
    if b.trust == 0:
        return
    belief, root, score, spread = b.belief, math.sqrt(b.belief.trust), duel.scores(), duel.spreads()
    informed = ratings_differ(belief) or not says_nothing(b.reader, belief)
    weight = first_stage_weight(belief, mean(belief, TREND) if informed else belief.trend)
    unrated = unrated_variance(belief) * (b.planner.sizes >> 1 & 1)
    unseen, doubt = _COARSE_GRADES * max(1 - belief.trust * (1 + unrated), 0), trend_doubt(belief)
    for i in range(duel.n):
        score[i] = b.first_stage[i] = root * weight * belief.prior[i]
        spread[i] = unseen + doubt * belief.prior[i] ** 2 + belief.trust * (1 + unrated)
    for i, opinion in enumerate(opinions(belief)[: belief.deepest * informed]):
        at = FIRST + i
        score[i] += root * opinion
        variance = strength_share(belief, at) ** 2 * min(row(belief, at)[at], 1) + unrated * (not is_rated(belief, at))
        spread[i] -= belief.trust * (1 + unrated - variance)
    for i in range(duel.n):
        spread[i] = math.sqrt(max(spread[i], 0))
    if b.settled:
        best = -math.inf
        for i in range(duel.n):
            best, spread[i] = max(best, score[i]), 0.0
        for rank in range(duel.k):
            score[b.settler.top[rank]] = best + duel.k - rank


@inline
def _set_up(duel: Duel, b: Bayes) -> None:
    b.pairs, b.settled, b.first_stage = 0, False, duel.floats(duel.n)
    start_reading(b.reader)
    b.belief.prior = b.trial.prior = first_stage_prior(duel, b.scores)
    _start_belief(duel, b, b.belief)
    _start_belief(duel, b, b.trial)
    settler, planner = b.settler, b.planner
    settler.reader, settler.belief, settler.trial = b.reader, b.belief, b.trial
    settler.batch, settler.confirmed = b.batch, False
    singles, sets = b.singles and duel.offers(1), b.sets and duel.offers(SET_SIZE) and duel.hears_margins
    planner.batch, planner.sizes = b.batch, singles << 1 | duel.offers(2) << 2 | sets << SET_SIZE
    start_planning(duel, planner, b.belief, b.worth)


@kernel
def _start_belief(duel: Duel, b: Bayes, belief: Belief) -> None:
    belief.candidates, belief.given_trust = min(duel.n, MAX_ASKED_ABOUT), b.trust
    belief.trend, belief.trend_spread, belief.bias_spread = b.prior * USUAL_TREND, b.prior * TREND_SPREAD, b.bias
    belief.chances, belief.verdicts, belief.centre, belief.wild = False, False, 0.0, HUGE
    assume_noise(belief, NOISE)
    # An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
    belief.stride = stride = (FIRST + belief.candidates + WIDTH - 1) & -WIDTH | WIDTH
    belief.covariance, belief.shift = duel.singles(stride * stride), duel.singles(stride)
    belief.means, belief.ratings = duel.floats(KINDS * stride), duel.floats(stride)
    belief.opinions = duel.floats(stride)
    belief.units, belief.measured, belief.surprises = duel.floats(KINDS), duel.floats(KINDS), duel.floats(KINDS**3)
    forget(belief)
