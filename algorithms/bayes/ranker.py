"""The loop: choose prompts, ask, update, until none is worth its call."""

import math
from typing import Any

from ...native.hints import keep_apart
from ...native.kernels import inline, kernel
from ...native.lanes import WIDTH, load, store
from ...native.structs import Floats, Ints, Singles, Struct, struct
from ...oracles.asking import ask, begin_round, next_answer, pose
from ...oracles.state import MARGIN, ONE_WAY, Duel
from ..posterior import FIRST_STAGE_TREND
from ..prior import first_stage_prior
from ..replies import HUGE, Tally, all_alike
from ..scratch import floats, ints, singles
from ..standing import rank_by_score
from .belief import BIAS, FIRST, TREND, Belief, admit, forget, mean, narrow, predict, row, span
from .choosing import LEADS, Chooser, choose, mark_asked
from .noise import NOISE
from .reading import Reader, learn, says_nothing, start_reading
from .results import Results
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

    belief: Belief
    trial: Belief  # room to try another noise, or to keep the covariance while a batch is planned
    reader: Reader
    chooser: Chooser
    settler: Settler
    settled: bool
    least_worth: float
    questions: int
    first_stage: Floats  # the rank prior, moved toward the scores
    limit: int  # candidates that may be asked about
    admitted: int
    firsts: Ints
    seconds: Ints


def new_bayes(**options: Any) -> Bayes:
    shared = {"reader": Reader(replies=Tally(), margins=Tally()), "belief": Belief(), "trial": Belief()}
    settler = Settler(**shared, batch=options["batch"], results=Results())
    return Bayes(**options, **shared, chooser=Chooser(), settler=settler)


@kernel
def bayes(s: Duel, b: Bayes) -> None:
    if b.trust == 0:
        return
    _set_up(s, b)
    rank_by_score(s)
    exact = b.trust >= TRUST and b.worth <= WORTH and b.most >= MOST  # not if the judge is doubted, or calls are dear
    if not (_play_round(s, b) or exact) or not _replies_differ(s, b):
        return
    if exact:
        # Verdicts never make an estimate sure, so they get no more questions than one knockout would.
        while not (b.belief.verdicts and b.questions >= b.limit - 1) and _play_round(s, b):
            pass
        b.settled = settle(s, b.settler)
    while not b.settled and _play_round(s, b):
        pass


@kernel
def _replies_differ(s: Duel, b: Bayes) -> bool:
    """Ask until two do. If none soon does, give each candidate one chance to beat the one before it, and give up."""
    replies = b.reader.replies
    while all_alike(replies) and b.questions < min(_ALIKE_PATIENCE, s.n - 1) and _play_round(s, b):
        pass
    for later in range(1, s.n):
        answer = -1.0
        while answer < 0 and all_alike(replies) and s.calls < _most_calls(s, b):  # a coin may have swapped the two
            answer = ask(s, later - 1, later) if replies.highest > 0 else -ask(s, later, later - 1)
            b.questions += 1
            learn(s, b.reader, b.belief, b.trial)
    return not all_alike(replies)


@inline
def _most_calls(s: Duel, b: Bayes) -> int:
    """A judge that draws anew can keep the next call looking worthwhile for a very long time."""
    return b.most * max(s.n, 10)


@kernel
def _play_round(s: Duel, b: Bayes) -> bool:
    """False if no call was worth making."""
    if s.calls >= _most_calls(s, b):
        return False
    if s.calls >= _NOISE_PATIENCE * max(b.limit, 40) and says_nothing(b.reader, b.belief):
        return False
    confirm_chances(s, b.settler)
    count = _plan_round(s, b)
    begin_round(s, count)
    for i in range(count):
        pose(s, b.firsts[i], b.seconds[i])
    for i in range(count):
        next_answer(s, b.firsts[i], b.seconds[i])
        learn(s, b.reader, b.belief, b.trial)
    b.questions += count
    return count > 0


@kernel
def score_bayes(s: Duel, b: Bayes) -> None:
    """Each candidate's expected relevance, in standard deviations about the first stage's trend, and its spread."""
    belief, weight = b.belief, math.sqrt(b.trust)
    informed = not says_nothing(b.reader, belief)
    seen, noise = (mean(belief, TREND), belief.noise) if informed else (belief.trend, NOISE)
    trend, unseen = _trend_in_order(b, seen, noise), _COARSE_GRADES * (1 - b.trust)
    for i in range(s.n):
        s.score[i] = weight * trend * b.first_stage[i]
        s.spread[i] = math.sqrt(unseen + b.trust)
    for i in range(belief.deepest if informed else 0):
        s.score[i] += weight * (mean(belief, FIRST + i) - seen * belief.prior[i])
        s.spread[i] = math.sqrt(unseen + b.trust * min(row(belief, FIRST + i)[FIRST + i], 1))
    if b.settled:
        best = -math.inf
        for i in range(s.n):
            best, s.spread[i] = max(best, s.score[i]), 0.0
        for rank in range(s.k):
            s.score[b.settler.top[rank]] = best + s.k - rank


@inline
def _trend_in_order(b: Bayes, seen: float, noise: float) -> float:
    """The first stage's weight in the order: what the judge gives it, and more as far as the judge is not trusted.

    If the judge sees little trend, one of the two is poor. If it agrees with itself, that is the first stage.
    """
    consistency = 1 / (1 + (noise / _CONSISTENT_NOISE) ** 4)
    deserved = b.prior * FIRST_STAGE_TREND / math.sqrt(b.trust)
    deserved += _TREND_GAIN * b.trust * consistency * (seen - b.prior * _USUAL_TREND)
    return max(seen + (1 - b.trust) * max(deserved - seen, 0), 1e-6)


@kernel
def _set_up(s: Duel, b: Bayes) -> None:
    belief, chooser = b.belief, b.chooser
    b.limit, b.admitted, b.questions, b.settled = min(s.n, MAX_ASKED_ABOUT), 0, 0, False
    start_reading(b.reader)
    b.settler.confirmed = False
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
    discounts = 0.0
    for rank in range(k):
        discounts += (rank + 1) * chooser.steps[rank]
    b.least_worth = b.worth / 100 / _POINTS_PER_UNIT * discounts / math.sqrt(b.trust)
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
    belief.prior, belief.candidates = s.rank_prior, b.limit
    belief.chances, belief.centre, belief.wild = False, 0.0, HUGE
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
def _plan_round(s: Duel, b: Bayes) -> int:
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
    seen = mean(belief, TREND)
    trend = _trend_in_order(b, seen, belief.noise)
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
