"""Answers rounds of prompts: from what is kept where it can, and otherwise from the judge, a batch at a time."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Event
from typing import Any

from .judge import TextJudge
from .judgement import Judgement, Request, as_judgement
from .keeping import InMemory, InStore
from .prompts import Prompt
from .sharing import Replies
from .stopping import STOP
from .unanswered import Tally

POLL_SECONDS = 0.02


class VerdictsOnly(Exception):
    """A server's first reply had no margin, though the algorithms were started as if it would."""


class Round:
    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests = requests
        self.replies: list[Judgement | None] = [None] * len(requests)
        self.missing: dict[Any, Prompt] = OrderedDict()  # a dict is slow to empty from the front


class Scheduler:
    """`on_answers` hears how many prompts were just answered: those paid for, and those that came free."""

    def __init__(
        self,
        judge: TextJudge,
        answer: Callable[[Sequence[Prompt]], Iterator[Replies]],
        kept: InMemory | InStore,
        tally: Tally,
        stop: Event,
        on_answers: Callable[[int, int], object],
    ) -> None:
        self.paid = 0  # prompts that reached the judge
        self.has_margins = judge.has_margins
        self._judge, self._kept, self._tally, self._stop, self._on_answers = judge, kept, tally, stop, on_answers
        self._answer = answer
        self._wanted: dict[Any, list[tuple[Round, int]]] = {}
        kept.register(judge)

    def settle(self, round_: Round) -> None:
        """Answer one round, as far as there is time."""
        self.post([round_])
        while round_.missing and not self._stop.is_set():
            self.serve_batch([round_])

    def post(self, rounds: Sequence[Round]) -> None:
        """Take new rounds in, and answer what is known already."""
        requests, keys = [], []
        for round_ in rounds:
            for at, request in enumerate(round_.requests):
                keys.append(key := self._kept.key(request))
                round_.missing[key] = request.prompt
                self._wanted.setdefault(key, []).append((round_, at))
            requests += round_.requests
        self._deliver(self._kept.recall(requests, keys), paid=0)

    def serve_batch(self, rounds: Sequence[Round]) -> None:
        """Answer some of what these posted rounds lack, starting with the first."""
        with self._kept.claim(_distinct_keys(rounds), self._judge.batch_size) as keys:
            if not keys:
                time.sleep(POLL_SECONDS)  # another thread or process is asking all that we need
            self._deliver(self._kept.answered_since(keys), paid=0)
            if self._judge_changed():  # in another thread
                raise VerdictsOnly
            if unpaid := [key for key in keys if key in self._wanted]:
                token = STOP.set(self._stop)
                try:
                    self._pay(unpaid)
                finally:
                    STOP.reset(token)

    def _pay(self, keys: list[Any]) -> None:
        prompts = [self._wanted[key][0][0].missing[key] for key in keys]
        for replies in self._answer(prompts):
            now, changed = time.time(), self._judge_changed()
            kept = self._kept.keep({keys[at]: as_judgement(reply, now) for at, reply in replies.items()})
            self.paid += len(replies)
            if changed:
                raise VerdictsOnly
            self._deliver(kept, paid=len(replies))
            self._tally.check_so_far()
            if self._stop.is_set() and isinstance(self._kept, InMemory):  # late answers would go nowhere
                break

    def _judge_changed(self) -> bool:
        """If so, every query must start again."""
        if changed := self._judge.has_margins != self.has_margins:
            self.has_margins = self._judge.has_margins
            self._kept.register(self._judge)
            self._wanted.clear()
            self._tally.clear()
        return changed

    def _deliver(self, judgements: Mapping[Any, Judgement], paid: int) -> None:
        delivered = 0
        for key, judgement in judgements.items():
            for round_, at in self._wanted.pop(key):
                round_.replies[at] = judgement
                round_.missing.pop(key, None)
                self._tally.add(round_.requests[at].names, judgement)
                delivered += 1
        if delivered:
            self._on_answers(paid, delivered - paid)


def _distinct_keys(rounds: Sequence[Round]) -> Iterator[Any]:
    seen = set()
    for round_ in rounds:
        for key in round_.missing:
            if key not in seen:
                seen.add(key)
                yield key
