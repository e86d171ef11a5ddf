"""All that an algorithm sees of a run: the problem, the ways to ask, and the ways to give its result so far.

When the budget is spent a question does not return. The run unwinds, and its result is its standing.
"""

from typing import Any

import numpy as np

from ..native.allocation import borrow, with_room
from ..native.buffers import Floats, Ints, Singles, reinterpret
from ..native.hints import keep_apart, pick
from ..native.kernels import inline, invoke, kernel
from ..native.sequences import lazy
from ..native.streams import bits, uniform
from ..native.structs import Key, Part, Struct, struct, viewer
from ..oracles.asking import answer, beats, heard, pose, pose_pair, posed_prompt, reply, scored, start_posing
from ..oracles.ledger import open_round
from ..oracles.log import prompt_at
from ..oracles.oracle import Oracle, decide_by_majority
from .standing import Standing, order_so_far, place, rank_by_score

NOBODY = -1


@struct
class Quirks(Struct):
    """Where the paper's code departs from the algorithms that it names. `as_published` turns them all on."""

    raw_result: bool  # a run that is cut short returns its arrays as they stand
    runs_on: bool  # it does not stop once the top k is known, nor go for that first
    one_sift_at_a_time: bool
    forgets_anchors: bool  # PAC drops what the anchors said, once it has its winners
    skips_short_lists: bool  # and does nothing if n <= k
    splits_ties: bool  # in all-pairs, as Qin et al. do


@struct
class Duel(Struct):
    """Candidates are numbered from 0 to n - 1 in first-stage order. n is at least 2, and k at most n.

    A round's answers are paid for as they are read, so read each once, in order, before you ask anything else.
    """

    n: int
    k: int
    rank_prior: Floats  # what each first-stage rank suggests
    first_stage_scores: Floats  # empty if there are none
    hears_margins: bool  # answers have a size
    sets_order: bool  # a pair is shown in the order asked
    batches: bool  # the judge gains from getting much of a round at once
    pair_calls: int  # that a question about a pair takes
    remembers: bool  # a prompt that is asked again is free, and gets the same reply
    quirks: Part[Quirks]

    def beats(self, a: int, b: int) -> bool:
        """One question, as a round of its own. A tie goes to the earlier candidate."""
        return beats(_new_round(self), a, b, False)

    def ask(self, a: int, b: int) -> float:
        """The same as 1, -1 or 0; or the margin, if `hears_margins`."""
        return answer(_new_round(self), a, b, False)

    def beats_round(self, firsts: Ints, seconds: Ints) -> Any:
        """Independent questions as one round, each answered as by `beats`."""
        return _verdicts(len(firsts), _posed(_new_round(self), firsts, seconds))

    def ask_round(self, firsts: Ints, seconds: Ints) -> Any:
        """The same, each answered as by `ask`."""
        return _answers(len(firsts), _posed(_new_round(self), firsts, seconds))

    def extend_round(self, firsts: Ints, seconds: Ints) -> Any:
        """As `ask_round`, but within the latest round, if any: for one too large to hold at once."""
        return _answers(len(firsts), _posed(run_of(self).oracle, firsts, seconds))

    def winners(self, field: Ints) -> Any:
        """One round of a knockout: the second of each two neighbours challenges the first. NOBODY gives a bye."""
        oracle = _new_round(self)
        if oracle.judge.batches:
            _pose_matches(oracle, field)
        return _winners((len(field) + 1) // 2, (oracle, field))

    def rate(self, items: Ints) -> Any:
        """A round of prompts about one candidate each. A score above 0 says that it is relevant."""
        self.compare(items.rows(1))
        return _ratings(len(items), (run_of(self),))

    def compare(self, sets: Any) -> Any:
        """A round of prompts about the candidates in each row of a table. A reply is a score for each."""
        oracle = _new_round(self)
        start_posing(oracle, len(sets[0]) if len(sets) else 2)
        for prompt in sets:
            pose(oracle)[:] = prompt
        return _replies(len(sets), (run_of(self),))

    def decide_by_majority(self, repeats: int) -> None:
        """From now on, put each question about a pair that many times."""
        decide_by_majority(run_of(self).oracle, repeats)

    def calls(self) -> int:
        """Paid for so far."""
        return run_of(self).oracle.ledger.calls

    def heard(self, call: int) -> tuple[int, int, float]:
        """Who was shown first, who second, and the answer. For an algorithm on pairs that is marked `reads_log`."""
        return heard(run_of(self).oracle, call)

    def shown(self, call: int) -> Ints:
        """The candidates of a call of any size, for such an algorithm."""
        return prompt_at(run_of(self).oracle.log, call)

    def scored(self, call: int, place: int) -> float:
        """The score that one of them got, or its sign unless `hears_margins`."""
        return scored(run_of(self).oracle, call, place)

    def offers(self, size: int) -> bool:
        """Whether the judge answers prompts of so many candidates."""
        judge = run_of(self).oracle.judge
        return (size == 2 or judge.any_size) and not judge.lacks >> min(size, 62) & 1

    def place(self, item: int) -> None:
        """The next place in the result is settled."""
        place(run_of(self).standing, item)

    def settle(self, items: Ints) -> None:
        """The result starts with these, as they stand at the time, unless more are settled already."""
        standing = run_of(self).standing
        standing.settled = items if len(items) >= len(standing.settled) else standing.settled

    def list_the_rest(self, items: Ints, backwards: bool) -> None:
        """The unsettled follow as they stand in this array, which holds them all, and may hold repeats and NOBODY."""
        run_of(self).standing.listing, run_of(self).standing.backwards = items, backwards

    def score(self, item: int, value: float) -> None:
        """From now on the result goes by scores, which start at 0. Equal ones stay in first-stage order."""
        self.scores()[item] = value

    def scores(self) -> Floats:
        """Those scores, to read and write."""
        return rank_by_score(run_of(self).standing, self.n)

    def spreads(self) -> Floats:
        """Their standard deviations, for an algorithm that is marked `keeps_posterior`."""
        return run_of(self).standing.spread

    def best(self, count: int) -> Ints:
        """The start of the result so far, until the next question."""
        return result(run_of(self), count)

    def random(self) -> float:
        """Uniform from 0 to 1."""
        run = run_of(self)
        run.draws += 1
        return uniform(bits(run.key, run.draws - 1))

    def ints(self, count: int) -> Ints:
        """A working array for this run, with arbitrary contents. So are the next two."""
        return reinterpret(borrow(run_of(self).oracle.allocator, 4 * count), np.int32)[:count]

    def singles(self, count: int) -> Singles:
        return reinterpret(borrow(run_of(self).oracle.allocator, 4 * count), np.float32)[:count]

    def floats(self, count: int) -> Floats:
        return reinterpret(borrow(run_of(self).oracle.allocator, 8 * count), np.float64)[:count]


@struct
class Run(Struct):
    """What lies behind a Duel."""

    duel: Part[Duel]  # first, so that the two have one address
    standing: Part[Standing]
    oracle: Part[Oracle]

    algorithm: int  # address of its kernel
    scorer: int  # address of a kernel that brings its scores up to date, or 0
    state: int  # address of their second argument
    seed: Key
    trial: int
    total: int  # candidates in the result: more than n under `depth`
    key: Key  # the algorithm's own random stream
    draws: int
    scores: Floats  # of the latest reply to `rate` or `compare`


run_of = viewer(Run)


@kernel
def result(run: Run, width: int) -> Ints:
    """The best `width` candidates, as far as is known now."""
    if run.scorer and run.duel.n > 1:
        invoke(run.scorer, (run.duel, run.state))
    return order_so_far(run.standing, run.oracle.verdicts, run.duel.n, width)


@inline
def _new_round(duel: Duel) -> Oracle:
    oracle = run_of(duel).oracle
    open_round(oracle.ledger)
    return oracle


@inline
def _posed(oracle: Oracle, firsts: Ints, seconds: Ints) -> tuple[Oracle, Ints, Ints]:
    if oracle.judge.batches:
        _pose_pairs(oracle, firsts, seconds)
    return oracle, firsts, seconds


@kernel
def _pose_pairs(oracle: Oracle, firsts: Ints, seconds: Ints) -> None:
    keep_apart()
    start_posing(oracle, 2)
    for question in range(len(firsts)):
        pose_pair(oracle, firsts[question], seconds[question])


@inline
def _verdict(oracle: Oracle, firsts: Ints, seconds: Ints, question: int) -> bool:
    return beats(oracle, firsts[question], seconds[question], True)


@inline
def _answer(oracle: Oracle, firsts: Ints, seconds: Ints, question: int) -> float:
    return answer(oracle, firsts[question], seconds[question], True)


@kernel
def _pose_matches(oracle: Oracle, field: Ints) -> None:
    keep_apart()
    start_posing(oracle, 2)
    for seat in range(1, len(field), 2):
        if field[seat] != NOBODY:
            pose_pair(oracle, field[seat], field[seat - 1])


@inline
def _winner(oracle: Oracle, field: Ints, match: int) -> int:
    holder = field[2 * match]
    if 2 * match + 1 == len(field) or field[2 * match + 1] == NOBODY:
        return holder
    challenger = field[2 * match + 1]
    return pick(beats(oracle, challenger, holder, True), challenger, holder)


@inline
def _reply(run: Run, question: int) -> Floats:
    prompt = posed_prompt(run.oracle, question)
    run.scores = with_room(run.oracle.allocator, run.scores, len(prompt))
    reply(run.oracle, prompt, run.scores[: len(prompt)])
    return run.scores[: len(prompt)]


@inline
def _rating(run: Run, question: int) -> float:
    return _reply(run, question)[0]


_verdicts, _answers, _winners, _replies, _ratings = map(lazy, (_verdict, _answer, _winner, _reply, _rating))
