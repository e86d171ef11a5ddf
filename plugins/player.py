"""The `duel` that a user's algorithm is given: that of our own algorithms, with every argument checked.

Numba frees nothing when an exception passes, so a jitted algorithm is not unwound at the budget. Its result is taken
there; from then on `over` is true, and its questions are answered from the first stage, for free, until it returns.
"""

from typing import Any

import numpy as np

from ..algorithms.duel import NOBODY, Duel, run_of
from ..native.buffers import Floats, Ints, Longs, as_buffer
from ..native.hints import keep_apart, rarely
from ..native.kernels import Stop, attempt, inline, kernel
from ..native.structs import Part, Struct, struct, viewer
from ..oracles.ledger import is_spent, sure_calls
from ..oracles.prompt import LETTERS

FAULTS = (
    "",
    "asked about candidates {a} and {b}; a question needs different ones from 0 to {last}",
    "named candidate {a}, but they run from 0 to {last}",
    "placed candidate {a} twice",
    "returned no permutation of the {n} candidates: {a} is repeated or out of range",
    "returned no permutation of the {n} candidates, but {a} of them",
    "gave a round {a} first and {b} second candidates",
    f"compared a set of {{a}}; the sets of a round have one size, from 2 to {LETTERS}",
    "gave candidate {a} a score of NaN",
    "keeps asking without making a call: let its loop end, at the latest when duel.over is true",
)
BAD_PAIR, BAD_CANDIDATE, PLACED_TWICE, BAD_ORDER, BAD_LENGTH, BAD_ROUND, BAD_SET, BAD_SCORE, ENDLESS = range(1, 10)


class Rounds:
    """The rounds of the interface, jitted or not. Each is a table with a prompt in each row."""

    def ask_round(self: Any, firsts: Any, seconds: Any) -> np.ndarray:
        if len(firsts) != len(seconds):
            self.refuse(BAD_ROUND, len(firsts), len(seconds))
        prompts = np.empty((len(firsts), 2), np.int64)
        for row in range(len(firsts)):
            prompts[row, 0], prompts[row, 1] = self.whole(firsts[row]), self.whole(seconds[row])
        return self.replies_to(prompts)[:, 0].copy()

    def beats_round(self: Any, firsts: Any, seconds: Any) -> np.ndarray:
        answers = self.ask_round(firsts, seconds)
        won = answers > 0
        for row in range(len(won)):
            won[row] |= answers[row] == 0 and firsts[row] < seconds[row]
        return won

    def winners(self: Any, field: Any) -> np.ndarray:
        seats = np.asarray(field)
        holders, challengers = seats[::2].copy(), seats[1::2]
        played = np.flatnonzero(challengers != NOBODY)
        upsets = played[self.beats_round(challengers[played], holders[played])]
        holders[upsets] = challengers[upsets]
        return holders

    def rate(self: Any, items: Any) -> np.ndarray:
        prompts = np.empty((len(items), 1), np.int64)
        for row in range(len(items)):
            prompts[row, 0] = self.whole(items[row])
        return self.replies_to(prompts)[:, 0].copy()

    def compare(self: Any, sets: Any) -> np.ndarray:
        prompts = np.empty((len(sets), len(sets[0]) if len(sets) else 2), np.int64)
        for row in range(len(sets)):
            if len(sets[row]) != prompts.shape[1] or not 2 <= len(sets[row]) <= LETTERS:
                self.refuse(BAD_SET, len(sets[row]), 0)
            for place in range(prompts.shape[1]):
                prompts[row, place] = self.whole(sets[row][place])
        return self.replies_to(prompts)


@struct
class JittedDuel(Struct, Rounds):
    n: int
    k: int
    over: bool

    def beats(self, a: int, b: int) -> bool:
        player = _player_of(self)
        if rarely(not _may_go_straight(player, a, b)):
            answer = _ask_guarded(player, a, b)
            return answer > 0 or (answer == 0 and a < b)
        return player.duel.beats(a, b)

    def ask(self, a: int, b: int) -> float:
        player = _player_of(self)
        return _ask_guarded(player, a, b) if rarely(not _may_go_straight(player, a, b)) else player.duel.ask(a, b)

    def place(self, item: int) -> None:
        _player_of(self).a = item
        place_kernel(_player_of(self))

    def score(self, item: int, value: float) -> None:
        _player_of(self).a, _player_of(self).value = item, value
        score_kernel(_player_of(self))

    def random(self) -> float:
        return _player_of(self).duel.random()

    def replies_to(self, prompts: np.ndarray) -> np.ndarray:
        player, replies = _player_of(self), np.empty(prompts.shape)
        player.size, player.prompts, player.replies = prompts.shape[1], as_buffer(prompts), as_buffer(replies)
        _round_guarded(player)
        return replies[: len(prompts)]  # which keeps `prompts` alive until here

    def whole(self, candidate: int) -> int:
        return candidate | 0  # a float does not compile

    def refuse(self, fault: int, a: int, b: int) -> None:
        fail(_player_of(self), fault, a, b)


@struct
class Player(Struct):
    """What lies behind it."""

    face: Part[JittedDuel]  # first, so that the two have one address
    duel: Duel
    fault: int
    a: int
    b: int
    value: float
    complain: int  # address of the Python function that raises the error
    round: int  # address of `round_kernel`
    patience: int  # questions until the next check for an endless loop
    safe: int  # questions that cannot end the run, and so need no guard
    calls_at_check: int
    taken: Ints  # by candidate
    returned: Longs
    order: Ints

    size: int  # of each prompt in the next two
    prompts: Longs
    replies: Floats
    one_prompt: Longs
    one_reply: Floats


_player_of = viewer(Player)


@kernel
def fail(player: Player, fault: int, a: int, b: int) -> None:
    keep_apart()
    player.fault, player.a, player.b = fault, a, b
    raise Stop


@kernel
def begin(player: Player) -> None:
    player.face.n, player.face.k, player.face.over = player.duel.n, player.duel.k, False
    player.fault = player.safe = player.calls_at_check = 0
    player.patience = _patience(player)
    player.taken[:] = False
    _count_safe_questions(player)


@inline
def _patience(player: Player) -> int:
    return 100_000 + 20 * player.face.n**2


@inline
def _is_candidate(player: Player, item: Any) -> bool:
    return np.uint64(item) < np.uint64(player.face.n)  # pyright: ignore[reportReturnType]


@inline
def _may_go_straight(player: Player, a: int, b: int) -> bool:
    player.safe -= 1
    return player.safe >= 0 and _is_candidate(player, max(np.uint64(a), np.uint64(b))) and a != b


@inline
def _count_safe_questions(player: Player) -> None:
    """Those that the last budget is sure to cover, within our patience. A judge in Python may give up at any."""
    oracle, ledger = run_of(player.duel).oracle, run_of(player.duel).oracle.ledger
    covered = sure_calls(ledger, ledger.budgets[len(ledger.budgets) - 1]) // oracle.pair_calls
    player.patience += max(player.safe, 0)
    player.safe = 0 if player.face.over or oracle.judge.batches else min(covered, player.patience)
    player.patience -= player.safe


@kernel
def _ask_guarded(player: Player, a: int, b: int) -> float:
    keep_apart()
    player.size, player.prompts, player.replies = 2, player.one_prompt, player.one_reply
    player.prompts[0], player.prompts[1] = a, b
    _round_guarded(player)
    return player.replies[0]


@kernel
def _round_guarded(player: Player) -> None:
    """Stop at the budget without unwinding the caller."""
    keep_apart()
    if not attempt(player.round, (player,)):
        oracle = run_of(player.duel).oracle
        if player.fault or oracle.halted or not is_spent(oracle.ledger):
            raise Stop
        player.face.over = True
    _count_safe_questions(player)
    for at in range(len(player.prompts) if player.face.over else 0):
        player.replies[at] = player.prompts[at - at % player.size + player.size - 1] - player.prompts[at]


@kernel
def round_kernel(player: Player) -> None:
    prompts = player.prompts.rows(player.size)
    for prompt in prompts:
        _check_prompt(player, prompt)
    if player.face.over:
        return
    for row, scores in enumerate(player.duel.compare(prompts)):
        player.replies.rows(player.size)[row][:] = scores


@inline
def _check_prompt(player: Player, prompt: Longs) -> None:
    for place, item in enumerate(prompt):
        for other in prompt[:place]:
            if item == other or not _is_candidate(player, other) or not _is_candidate(player, item):
                fail(player, BAD_PAIR, other, item)
    _check_candidate(player, prompt[0])
    player.patience -= 1
    if player.patience + max(player.safe, 0) < 0:
        if player.duel.calls() == player.calls_at_check or run_of(player.duel).oracle.halted:
            fail(player, ENDLESS, 0, 0)
        player.calls_at_check, player.patience = player.duel.calls(), _patience(player)


@inline
def _check_candidate(player: Player, item: int) -> None:
    if not _is_candidate(player, item):
        fail(player, BAD_CANDIDATE, item, 0)


@kernel
def place_kernel(player: Player) -> None:
    _check_candidate(player, player.a)
    if player.taken[player.a]:
        fail(player, PLACED_TWICE, player.a, 0)
    player.taken[player.a] = True
    if not player.face.over:
        player.duel.place(player.a)


@kernel
def score_kernel(player: Player) -> None:
    _check_candidate(player, player.a)
    if np.isnan(player.value):
        fail(player, BAD_SCORE, player.a, 0)
    if not player.face.over:
        player.duel.score(player.a, player.value)


@kernel
def random_kernel(player: Player) -> None:
    player.value = player.duel.random()


@kernel
def finish_kernel(player: Player) -> None:
    """Take the order in `prompts`, of length `a`, as the result."""
    if player.a != player.face.n:
        fail(player, BAD_LENGTH, player.a, 0)
    taken, order = player.taken, player.order
    taken[:] = False
    for rank, item in enumerate(player.prompts):
        if not _is_candidate(player, item) or taken[item]:
            fail(player, BAD_ORDER, item, 0)
        taken[item], order[rank] = True, item
    player.duel.settle(order[: player.face.n])
