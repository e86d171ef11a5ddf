"""The loop: choose prompts, ask, update, until none is worth its call."""

import math

from ...native.buffers import Floats, Ints, Singles
from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.lists import sort_top
from ...native.structs import Part, Struct, struct
from ..duel import Duel
from ..posterior import FIRST_STAGE_TREND
from ..prior import first_stage_prior
from ..replies import HUGE, all_alike
from .belief import BIAS, FIRST, TREND, Belief, admit, forget, mean, narrow, predict, row, span
from .choosing import LEADS, Chooser, choose, mark_asked
from .noise import NOISE
from .reading import Reader, learn, says_nothing, start_reading
from .settling import Settler, confirm_chances, settle

TRUST, WORTH, MOST = 0.35, 0.05, 10  # the defaults
MAX_ASKED_ABOUT = 2_000  # later candidates keep their prior, unless the top k is settled
_VERDICT_INFORMATION = 2 / math.pi  # the share of a margin's that an even-odds verdict carries
_FRONTIER = 2  # unasked candidates on offer for each prompt
_JUDGE_TREND, _JUDGE_TREND_SPREAD = 0.41, 0.095
_USUAL_TREND, _TREND_GAIN = 0.45, 8.5
_CONSISTENT_NOISE = 0.3
_ALIKE_PATIENCE = 16  # questions
_NOISE_PATIENCE = 1.5  # calls for each candidate, of at least 40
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

    belief: Part[Belief]
    trial: Part[Belief]  # room to try another noise, or to keep the covariance while a batch is planned
    reader: Part[Reader]
    chooser: Part[Chooser]
    settler: Part[Settler]
    settled: bool
    least_worth: float
    questions: int
    first_stage: Floats  # the rank prior, moved toward the scores
    limit: int  # candidates that may be asked about
    admitted: int
    firsts: Ints
    seconds: Ints


@kernel
def bayes(duel: Duel, b: Bayes) -> None:
    if b.trust == 0:
        return
    _set_up(duel, b)
    exact = b.trust >= TRUST and b.worth <= WORTH and b.most >= MOST  # not if the judge is doubted, or calls are dear
    if not (_play_round(duel, b) or exact) or not _replies_differ(duel, b):
        return
    if exact:
        # Verdicts never make an estimate sure, so they get no more questions than one knockout would.
        while not (b.belief.verdicts and b.questions >= b.limit - 1) and _play_round(duel, b):
            pass
        b.settled = settle(duel, b.settler)
    while not b.settled and _play_round(duel, b):
        pass


@inline
def _replies_differ(duel: Duel, b: Bayes) -> bool:
    """Ask until two do. If none soon does, give each candidate one chance to beat the one before it, and give up."""
    replies = b.reader.replies
    while all_alike(replies) and b.questions < min(_ALIKE_PATIENCE, duel.n - 1) and _play_round(duel, b):
        pass
    for later in range(1, duel.n):
        answer = -1.0
        while (
            answer < 0 and all_alike(replies) and duel.calls() < _most_calls(duel, b)
        ):  # a coin may have swapped the two
            answer = duel.ask(later - 1, later) if replies.highest > 0 else -duel.ask(later, later - 1)
            b.questions += 1
            learn(duel, b.reader, b.belief, b.trial)
    return not all_alike(replies)


@inline
def _most_calls(duel: Duel, b: Bayes) -> int:
    """A judge that draws anew can keep the next call looking worthwhile for a very long time."""
    return b.most * max(duel.n, 10)


@kernel
def _play_round(duel: Duel, b: Bayes) -> bool:
    """False if no call was worth making."""
    if duel.calls() >= _most_calls(duel, b):
        return False
    if duel.calls() >= _NOISE_PATIENCE * max(b.limit, 40) and says_nothing(b.reader, b.belief):
        return False
    confirm_chances(duel, b.settler)
    count = _plan_round(duel, b)
    for _ in duel.ask_round(b.firsts[:count], b.seconds):
        learn(duel, b.reader, b.belief, b.trial)
    b.questions += count
    return count > 0


@kernel
def score_bayes(duel: Duel, b: Bayes) -> None:
    """Each candidate's expected relevance, in standard deviations about the first stage's trend, and its spread."""
    if b.trust == 0:
        return
    belief, weight, score, spread = b.belief, math.sqrt(b.trust), duel.scores(), duel.spreads()
    informed = not says_nothing(b.reader, belief)
    seen, noise = (mean(belief, TREND), belief.noise) if informed else (belief.trend, NOISE)
    trend, unseen = _trend_in_order(b, seen, noise), _COARSE_GRADES * (1 - b.trust)
    for i in range(duel.n):
        score[i] = weight * trend * b.first_stage[i]
        spread[i] = math.sqrt(unseen + b.trust)
    for i in range(belief.deepest if informed else 0):
        score[i] += weight * (mean(belief, FIRST + i) - seen * belief.prior[i])
        spread[i] = math.sqrt(unseen + b.trust * min(row(belief, FIRST + i)[FIRST + i], 1))
    if b.settled:
        best = -math.inf
        for i in range(duel.n):
            best, spread[i] = max(best, score[i]), 0.0
        for rank in range(duel.k):
            score[b.settler.top[rank]] = best + duel.k - rank


@inline
def _trend_in_order(b: Bayes, seen: float, noise: float) -> float:
    """The first stage's weight in the order: what the judge gives it, and more as far as the judge is not trusted.

    If the judge sees little trend, one of the two is poor. If it agrees with itself, that is the first stage.
    """
    consistency = 1 / (1 + (noise / _CONSISTENT_NOISE) ** 4)
    deserved = b.prior * FIRST_STAGE_TREND / math.sqrt(b.trust)
    deserved += _TREND_GAIN * b.trust * consistency * (seen - b.prior * _USUAL_TREND)
    return max(seen + (1 - b.trust) * max(deserved - seen, 0), 1e-6)


@inline
def _set_up(duel: Duel, b: Bayes) -> None:
    belief, chooser = b.belief, b.chooser
    b.limit, b.admitted, b.questions, b.settled = min(duel.n, MAX_ASKED_ABOUT), 0, 0, False
    start_reading(b.reader)
    settler = b.settler
    settler.reader, settler.belief, settler.trial = b.reader, b.belief, b.trial
    settler.batch, settler.confirmed = b.batch, False
    b.firsts, b.seconds = duel.ints(b.batch), duel.ints(b.batch)
    # Of what the scores say beyond the ranks, the judge's replies already hold the trusted share.
    b.first_stage = first_stage_prior(duel, b.scores * (1 - b.trust))
    _start_belief(duel, b, belief)
    _start_belief(duel, b, b.trial)
    stride = belief.stride

    chooser.k = k = min(duel.k, b.limit)
    chooser.steps = duel.singles(k)
    for rank in range(k):
        chooser.steps[rank] = 1 / math.log2(rank + 2) - (1 / math.log2(rank + 3) if rank + 1 < k else 0)
    discounts = 0.0
    for rank in range(k):
        discounts += (rank + 1) * chooser.steps[rank]
    b.least_worth = b.worth / 100 / _POINTS_PER_UNIT * discounts / math.sqrt(b.trust)
    chooser.sets_order = duel.sets_order
    chooser.asked = duel.ints(stride * stride // WIDTH)
    chooser.ranked, chooser.staked, chooser.leads = duel.ints(stride), duel.ints(stride), duel.ints(stride)
    chooser.strength, chooser.value, chooser.variance = _zeros(duel, stride), _zeros(duel, stride), _zeros(duel, stride)
    chooser.relative_variance, chooser.stake, chooser.worths = (
        _zeros(duel, stride),
        _zeros(duel, stride),
        _zeros(duel, stride),
    )
    chooser.pull, chooser.pull_own, chooser.pull_bias = _zeros(duel, stride), _zeros(duel, stride), _zeros(duel, stride)
    chooser.hoped, chooser.unmet = duel.singles(stride), _zeros(duel, stride)
    chooser.pull_lead = duel.singles(LEADS * stride)


@kernel
def _start_belief(duel: Duel, b: Bayes, belief: Belief) -> None:
    belief.prior, belief.candidates = duel.rank_prior, b.limit
    belief.chances, belief.centre, belief.wild = False, 0.0, HUGE
    belief.trend, belief.trend_spread = b.prior * _JUDGE_TREND, b.prior * _JUDGE_TREND_SPREAD
    belief.bias_spread, belief.noise, belief.verdicts = b.bias, NOISE, not duel.hears_margins
    # An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
    belief.stride = stride = (FIRST + b.limit + WIDTH - 1) & -WIDTH | WIDTH
    belief.covariance, belief.shift = duel.singles(stride * stride), duel.singles(stride)
    belief.base, belief.per_margin = duel.floats(stride), duel.floats(stride)
    forget(belief)


@kernel
def _zeros(duel: Duel, count: int) -> Singles:
    keep_apart()
    values = duel.singles(count)
    values[:] = 0
    return values


@inline
def _plan_round(duel: Duel, b: Bayes) -> int:
    """Choose up to `batch` prompts, each as if the earlier ones had been answered as expected."""
    belief, chooser = b.belief, b.chooser
    _rank_admitted(b, min(max(belief.deepest, chooser.k) + _FRONTIER * b.batch, b.limit))
    information = _VERDICT_INFORMATION if belief.verdicts else 1.0
    if b.batch > 1:
        _copy_covariance(belief, belief.covariance, b.trial.covariance)
    count = 0
    while count < b.batch:
        choose(chooser, belief)
        if not chooser.worth * information > b.least_worth:
            break
        first, second = chooser.first, chooser.second
        chooser.unmet[first] = chooser.unmet[second] = 0
        if duel.remembers:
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
    seen = mean(belief, TREND)
    trend = _trend_in_order(b, seen, belief.noise)
    for i in range(FIRST, belief.size):
        chooser.strength[i] = mean(belief, i)
        value[i] = mean(belief, i) - seen * belief.prior[i - FIRST] + trend * b.first_stage[i - FIRST]
    sort_top(ranked[: b.admitted], value, chooser.k + 1)
