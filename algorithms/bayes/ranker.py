"""The loop: choose prompts, ask, update, until none is worth its call."""

import math

from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.structs import Floats, Ints, Singles, Struct, struct
from ...oracles.asking import begin_round, heard, next_answer, pose
from ...oracles.state import MARGIN, ONE_WAY, Duel
from ..posterior import FIRST_STAGE_TREND
from ..prior import first_stage_prior
from ..scratch import floats, ints, singles
from ..standing import rank_by_score
from .belief import BIAS, FIRST, TREND, Belief, absorb_calls, admit, forget, mean, narrow, predict, row, span
from .choosing import LEADS, Chooser, choose, mark_asked
from .noise import NOISE, refit_noise

MAX_ASKED_ABOUT = 2_000  # later candidates keep their prior
_VERDICT_INFORMATION = 2 / math.pi  # the share of a margin's that an even-odds verdict carries
_FRONTIER = 2  # unasked candidates on offer for each prompt
_JUDGE_TREND, _JUDGE_TREND_SPREAD = 0.41, 0.095
_USUAL_TREND, _TREND_GAIN = 0.45, 8.5
_CONSISTENT_NOISE = 0.3
_FIRST_REFIT = 12  # calls; before that, too few of them close a loop to show the noise
_COARSE_GRADES = 1.35  # ties among a few grades leave the top k less sure than continuous relevance would
_POINTS_PER_UNIT = 35  # NDCG points for one standard deviation of relevance at every rank, on TREC DL


@struct
class Bayes(Struct):
    trust: float
    batch: int
    worth: float
    most: int
    prior: float
    bias: float
    scores: float

    belief: Belief
    trial: Belief  # room to try another noise, or to keep the covariance while a batch is planned
    chooser: Chooser
    first_stage: Floats  # the rank prior, moved toward the scores
    limit: int  # candidates that may be asked about
    admitted: int
    deepest: int  # candidates up to the last one asked about
    next_refit: int
    firsts: Ints
    seconds: Ints


@kernel
def bayes(s: Duel, b: Bayes) -> None:
    if b.trust == 0:
        return
    _set_up(s, b)
    rank_by_score(s)
    discounts = 0.0
    for rank in range(b.chooser.k):
        discounts += (rank + 1) * b.chooser.steps[rank]
    least_worth = b.worth / 100 / _POINTS_PER_UNIT * discounts / math.sqrt(b.trust)
    # A judge that draws anew, or says nothing, can keep the next call looking worthwhile for a very long time.
    while s.calls < b.most * max(s.n, 10):
        count = _plan_round(s, b, least_worth)
        if not count:
            break
        begin_round(s, count)
        for i in range(count):
            pose(s, b.firsts[i], b.seconds[i])
        for i in range(count):
            next_answer(s, b.firsts[i], b.seconds[i])
            _learn(s, b)


@kernel
def score_bayes(s: Duel, b: Bayes) -> None:
    """Each candidate's expected relevance, in standard deviations about the first stage's trend, and its spread."""
    belief, weight = b.belief, math.sqrt(b.trust)
    trend, unseen = _trend_in_order(b), _COARSE_GRADES * (1 - b.trust)
    for i in range(s.n):
        s.score[i] = weight * trend * b.first_stage[i]
        s.spread[i] = math.sqrt(unseen + b.trust)
    for i in range(min(b.deepest, belief.size - FIRST)):
        s.score[i] += weight * (mean(belief, FIRST + i) - mean(belief, TREND) * belief.prior[i])
        s.spread[i] = math.sqrt(unseen + b.trust * min(row(belief, FIRST + i)[FIRST + i], 1))


@inline
def _trend_in_order(b: Bayes) -> float:
    """The first stage's weight in the order: what the judge gives it, and more as far as the judge is not trusted.

    If the judge sees little trend, one of the two is poor. If it agrees with itself, that is the first stage.
    """
    seen, consistency = mean(b.belief, TREND), 1 / (1 + (b.belief.noise / _CONSISTENT_NOISE) ** 4)
    deserved = b.prior * FIRST_STAGE_TREND / math.sqrt(b.trust)
    deserved += _TREND_GAIN * b.trust * consistency * (seen - b.prior * _USUAL_TREND)
    return max(seen + (1 - b.trust) * max(deserved - seen, 0), 1e-6)


@kernel
def _set_up(s: Duel, b: Bayes) -> None:
    belief, chooser = b.belief, b.chooser
    b.limit, b.admitted, b.deepest, b.next_refit = min(s.n, MAX_ASKED_ABOUT), 0, 0, _FIRST_REFIT
    b.firsts, b.seconds = ints(s, b.batch), ints(s, b.batch)
    # Of what the scores say beyond the ranks, the judge's replies already hold the trusted share.
    b.first_stage = first_stage_prior(s, b.scores * (1 - b.trust))
    _start_belief(s, b, belief)
    _start_belief(s, b, b.trial)
    stride = belief.stride

    chooser.k = k = min(s.k, b.limit)
    chooser.steps = singles(s, k)
    for rank in range(k):
        chooser.steps[rank] = 1 / math.log2(rank + 2) - (1 / math.log2(rank + 3) if rank + 1 < k else 0)
    chooser.sets_order = s.oracle == ONE_WAY or s.oracle == MARGIN
    chooser.asked = ints(s, stride * stride // WIDTH)
    chooser.ranked, chooser.staked, chooser.leads = ints(s, stride), ints(s, stride), ints(s, LEADS + 1)
    chooser.strength, chooser.value, chooser.variance = _zeros(s, stride), _zeros(s, stride), _zeros(s, stride)
    chooser.relative_variance, chooser.stake, chooser.worths = _zeros(s, stride), _zeros(s, stride), _zeros(s, stride)
    chooser.pull, chooser.pull_own, chooser.pull_bias = _zeros(s, stride), _zeros(s, stride), _zeros(s, stride)
    chooser.hoped, chooser.unmet = singles(s, stride), _zeros(s, stride)
    chooser.pull_lead = singles(s, LEADS * stride)


@kernel
def _start_belief(s: Duel, b: Bayes, belief: Belief) -> None:
    belief.prior = s.rank_prior
    belief.trend, belief.trend_spread = b.prior * _JUDGE_TREND, b.prior * _JUDGE_TREND_SPREAD
    belief.bias_spread, belief.noise, belief.verdicts = b.bias, NOISE, not s.reveals_margins
    # An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
    belief.stride = stride = (FIRST + b.limit + WIDTH - 1) & -WIDTH | WIDTH
    belief.covariance, belief.shift = singles(s, stride * stride), singles(s, stride)
    belief.base, belief.per_margin = floats(s, stride), floats(s, stride)
    forget(belief)


@kernel
def _zeros(s: Duel, count: int) -> Singles:
    keep_apart()
    values = singles(s, count)
    for start in range(0, count, WIDTH):
        store(values, start, 0.0)
    return values


@inline
def _plan_round(s: Duel, b: Bayes, least_worth: float) -> int:
    """Choose up to `batch` prompts, each as if the earlier ones had been answered as expected."""
    belief, chooser = b.belief, b.chooser
    _rank_admitted(b, min(max(b.deepest, chooser.k) + _FRONTIER * b.batch, b.limit))
    information = _VERDICT_INFORMATION if belief.verdicts else 1.0
    if b.batch > 1:
        _copy_covariance(belief, belief.covariance, b.trial.covariance)
    count = 0
    while count < b.batch:
        choose(chooser, belief)
        if not chooser.worth * information > least_worth:
            break
        first, second = chooser.first, chooser.second
        chooser.unmet[first] = chooser.unmet[second] = 0
        if s.remembers:
            mark_asked(chooser, belief, first, second)
            if not chooser.sets_order:
                mark_asked(chooser, belief, second, first)
        b.firsts[count], b.seconds[count] = first - FIRST, second - FIRST
        count += 1
        if count < b.batch:
            narrow(belief, information / predict(belief, first, second))
    if b.batch > 1:
        _copy_covariance(belief, b.trial.covariance, belief.covariance)
    return count


@inline
def _copy_covariance(belief: Belief, source: Singles, target: Singles) -> None:
    for i in range(belief.size):
        for start in range(i * belief.stride, i * belief.stride + span(belief), WIDTH):
            store(target, start, load(source, start))


@inline
def _rank_admitted(b: Bayes, candidates: int) -> None:
    belief, chooser = b.belief, b.chooser
    value, ranked, words = chooser.value, chooser.ranked, belief.stride // WIDTH
    admit(belief, candidates)
    while b.admitted < candidates:
        ranked[b.admitted] = new = FIRST + b.admitted
        chooser.unmet[new] = 1
        for word in range(new * words, new * words + words):
            chooser.asked[word] = 0
        b.admitted += 1
    chooser.strength[BIAS] = mean(belief, BIAS)
    seen, trend = mean(belief, TREND), _trend_in_order(b)
    for i in range(FIRST, belief.size):
        chooser.strength[i] = mean(belief, i)
        value[i] = mean(belief, i) - seen * belief.prior[i - FIRST] + trend * b.first_stage[i - FIRST]
    # Only the top k + 1 need be in order, and they nearly are.
    top = min(chooser.k + 1, b.admitted)
    for i in range(1, b.admitted):
        moving, place = ranked[i], min(i, top)
        if value[moving] > value[ranked[place - 1]]:
            ranked[i] = ranked[place - 1]
            place -= 1
            while place and value[moving] > value[ranked[place - 1]]:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = moving


@inline
def _learn(s: Duel, b: Bayes) -> None:
    belief = b.belief
    while belief.absorbed < s.calls:
        calls = belief.absorbed + 1
        first, second, reply = heard(s, calls - 1)
        b.deepest = max(b.deepest, max(first, second) + 1)
        # A judge that says only 1 and -1 gives verdicts, whatever the oracle.
        if calls == 1:
            belief.verdicts = True
        if belief.verdicts and s.reveals_margins and abs(reply) != 1:
            belief.verdicts = False
            forget(belief)
        absorb_calls(s, belief, calls)
        if calls == b.next_refit:
            b.next_refit += calls // 2
            refit_noise(s, belief, b.trial)
