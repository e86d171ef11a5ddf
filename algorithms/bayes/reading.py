"""How to read replies about pairs: as margins, as margins but for the wild ones, as signs alone, or as saying nothing.

Each reading gives the replies a likelihood. Margins are taken as they come until another reading is far more likely.

- An infinite margin counts as a sign, and an infinite rating as the boldest so far.
- Replies from 0 to 1 are read as chances at once if they are 0 and 1, and otherwise from the eighth. One swapped
  prompt checks this. Replies whose mean is over 3 standard deviations from 0 are read about that mean.
- Until two replies of a kind differ, nothing moves. After 16 equal replies about pairs, each candidate gets one chance
  to beat the one before it, and the run ends.
- Margins that are nearly constant or nearly all noise move nothing until the model is convincing against replies that
  ignore the candidates. If it is not after 1.5 n pairs (60 at least), the run ends.
"""

import math

from ...native.kernels import inline, kernel
from ...native.structs import Part, Struct, struct
from ..duel import Duel
from ..replies import HUGE, Tally, add, all_alike, are_chances, clear, typical_size
from .belief import Belief, evidence
from .noise import fit, refit_noise, replay
from .prompts import absorb_calls, read
from .relevance import NOISE

_FIRST_REFIT = 12  # pairs; before that, too few of them close a loop to show the noise
_FIRST_ALARM = 4
_CONVINCING = 5.0  # a log-likelihood ratio
_DOUBTFUL_NOISE, _DOUBTFUL_LEAD = 0.4, 0.2  # margins that fit better than either need no other reading tried
_WILD = 6.0  # times the typical size; a normal margin is that large about once in 700
_LOPSIDED = 3.0  # standard deviations from 0 to the replies' mean
_DROWNED = 5.0  # noise, in spreads of the strengths
_FINEST = 0.01  # sizes that agree to this share count as equal
_HALF_LOG_TAU = math.log(2 * math.pi) / 2  # which `evidence` leaves out for each margin


@struct
class Reader(Struct):
    replies: Part[Tally]  # as they came
    margins: Part[Tally]  # as they are read
    were_verdicts: bool  # when the reading was last chosen
    calls: int  # of any kind, so far
    next_refit: int
    alarm: float  # the lead of the sizes at which to think again


@kernel
def start_reading(reader: Reader) -> None:
    reader.calls, reader.were_verdicts = 0, False
    clear(reader.replies)
    clear(reader.margins)
    reader.next_refit, reader.alarm = _FIRST_REFIT, -_CONVINCING


@kernel
def learn(duel: Duel, reader: Reader, belief: Belief, trial: Belief) -> None:
    """Absorb the new calls one by one, so that the result does not depend on how they were batched."""
    replies = reader.replies
    while reader.calls < duel.calls():
        reader.calls += 1
        if len(duel.shown(reader.calls - 1)) != 2:
            absorb_calls(duel, belief, reader.calls)
            continue
        reply = duel.heard(reader.calls - 1)[2]
        add(replies, reply)
        pairs = replies.count
        if reader.were_verdicts != replies.only_verdicts or belief.chances != are_chances(duel, replies):
            _take_as_given(duel, reader, belief)
        else:
            add(reader.margins, read(belief, reply))
            absorb_calls(duel, belief, reader.calls)
        due = pairs == reader.next_refit
        if due:
            reader.next_refit = pairs * 5 // 2
            refit_noise(duel, belief, trial)
        if not replies.only_verdicts and not all_alike(replies) and pairs >= _FIRST_ALARM:
            lead = _lead_of_sizes(reader, belief)
            usual = not belief.verdicts and belief.wild == HUGE and not belief.centre and not _lopsided(replies)
            doubtful = belief.noise > _DOUBTFUL_NOISE and lead < _DOUBTFUL_LEAD * pairs
            if lead < reader.alarm or (due and (doubtful or not usual)):
                _choose_reading(duel, reader, belief, trial)
                reader.alarm = min(_lead_of_sizes(reader, belief), 0) - _CONVINCING


@kernel
def says_nothing(reader: Reader, belief: Belief) -> bool:
    """Replies that are nearly constant, or nearly all noise, must first prove that they depend on the candidates."""
    replies, margins = reader.replies, reader.margins
    if all_alike(replies):
        return True
    if belief.noise < _DROWNED and (replies.only_verdicts or not _lopsided(replies)):
        return False
    as_normal = -margins.count * (math.log(margins.scatter / margins.count) + 1) / 2
    by_chance = max(as_normal if margins.sized else -math.inf, _coin_evidence(margins) + _size_evidence(margins))
    return _whole_evidence(reader, belief) < by_chance + _CONVINCING


@inline
def _lopsided(replies: Tally) -> bool:
    return replies.mean**2 * replies.count > _LOPSIDED**2 * replies.scatter


@inline
def _take_as_given(duel: Duel, reader: Reader, belief: Belief) -> None:
    belief.chances, belief.verdicts = are_chances(duel, reader.replies), reader.replies.only_verdicts
    belief.centre, belief.wild, reader.alarm, reader.were_verdicts = 0.0, HUGE, -_CONVINCING, belief.verdicts
    _tally_margins(duel, reader, belief)
    replay(duel, belief, belief.noise, reader.calls)


@kernel
def _tally_margins(duel: Duel, reader: Reader, belief: Belief) -> None:
    clear(reader.margins)
    for call in range(reader.calls):
        if len(duel.shown(call)) == 2:
            add(reader.margins, read(belief, duel.heard(call)[2]))


@inline
def _choose_reading(duel: Duel, reader: Reader, belief: Belief, trial: Belief) -> None:
    """Fit each reading's noise, and keep the most likely. One that discards sizes must be convincing."""
    calls, margins = reader.calls, reader.margins
    centre = reader.replies.mean if _lopsided(reader.replies) and not belief.chances else 0.0
    unchanged = not belief.verdicts and belief.wild == HUGE and belief.centre == centre
    belief.centre, usual_noise = centre, belief.noise
    _tally_margins(duel, reader, belief)
    limit = _WILD * typical_size(margins)
    best, best_fit = (False, HUGE, usual_noise), -math.inf
    for verdicts, wild in ((False, HUGE), (False, limit), (True, HUGE)):
        as_given = not verdicts and wild == HUGE
        if (wild == limit and margins.largest < limit) or (not verdicts and not margins.sized):
            continue
        belief.verdicts, belief.wild = verdicts, wild
        replay(duel, belief, usual_noise if as_given and unchanged else NOISE, calls)
        refit_noise(duel, belief, trial)
        whole = fit(belief) - evidence(belief) + _whole_evidence(reader, belief) + _CONVINCING * as_given
        if whole > best_fit:
            best, best_fit = (verdicts, wild, usual_noise if as_given and unchanged else belief.noise), whole
    belief.verdicts, belief.wild, noise = best
    replay(duel, belief, noise, calls)


@inline
def _lead_of_sizes(reader: Reader, belief: Belief) -> float:
    """The log-likelihood of this reading, less that of a fair coin's signs on unrelated sizes."""
    if belief.verdicts:
        return 0.0
    margins = reader.margins
    return evidence(belief) - _size_evidence(margins) + (margins.positive + margins.negative) * math.log(2)


@inline
def _whole_evidence(reader: Reader, belief: Belief) -> float:
    return evidence(belief) + (_size_evidence(reader.margins) if belief.verdicts else 0.0)


@inline
def _coin_evidence(margins: Tally) -> float:
    """The log-likelihood of the signs, as tosses of the coin that fits them best."""
    heads, tails = margins.positive, margins.negative
    tosses = max(heads + tails, 1)
    return heads * math.log(max(heads, 1) / tosses) + tails * math.log(max(tails, 1) / tosses)


@kernel
def _size_evidence(margins: Tally) -> float:
    """The log-likelihood of sizes that have nothing to do with the candidates: long-tailed, normal or saturating."""
    count = margins.sized
    if not count:
        return 0.0
    mean_log, extra_parameter = margins.logs / count, math.log(count) / 2 / count
    log_variance = max(margins.logs_squared / count - mean_log**2, _FINEST**2)
    log_normal = -mean_log - (math.log(log_variance) + 1) / 2 - extra_parameter
    half_normal = -(math.log(margins.squares / count / 4) + 1) / 2
    shortfall = max(math.log(margins.largest) - mean_log, _FINEST)
    power_law = -mean_log - math.log(shortfall) - 1 + _HALF_LOG_TAU - 2 * extra_parameter
    ties = margins.count - margins.positive - margins.negative
    return count * max(log_normal, half_normal, power_law) - ties * mean_log
