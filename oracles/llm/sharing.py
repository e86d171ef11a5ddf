"""Callers of one local model share its batches: whoever is first in line asks for all who wait."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from .judge import Answer, TextJudge, Unanswered
from .prompts import Prompt
from .stopping import STOP, stop_signal

# How long a batch waits for callers who are between two rounds: so many seconds, and a share of the last batch's time.
PATIENCE, PATIENCE_SHARE = 0.001, 0.1

Replies = Mapping[int, Answer | Unanswered]


@dataclass(eq=False)
class _Order:
    prompts: Sequence[Prompt]
    stop: threading.Event
    replies: dict[int, Answer | Unanswered] = field(default_factory=dict)
    served: bool = False


class Line:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[_Order] = []
        self._callers, self._last_seconds = 0, 0.0

    @contextmanager
    def joined(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def answer(self, judge: TextJudge, prompts: Sequence[Prompt]) -> Iterator[Replies]:
        """As the judge's own. If a shared batch fails, its prompts are left out, and their callers ask again."""
        batch = [order := _Order(prompts, stop_signal())]
        try:
            with self._changed:
                self._waiting.append(order)
                self._changed.notify_all()
                self._changed.wait_for(lambda: order.served or self._waiting[0] is order)
                if not order.served:
                    batch = self._gather(judge.batch_size)
            if not (order.served or order.stop.is_set()):
                started = time.monotonic()
                if len(batch) == 1 or not _ask_together(judge, batch):
                    yield from () if order.replies else judge.answer(prompts)
                self._last_seconds = time.monotonic() - started
        finally:
            with self._changed:
                for each in batch:
                    each.served = True
                self._waiting = [each for each in self._waiting if not each.served]
                self._changed.notify_all()
        if order.replies:
            yield order.replies

    def _gather(self, room: int) -> list[_Order]:
        def is_complete() -> bool:
            return len(self._waiting) >= self._callers or sum(len(each.prompts) for each in self._waiting) >= room

        self._changed.wait_for(is_complete, PATIENCE + PATIENCE_SHARE * self._last_seconds)
        batch = []
        for each in self._waiting:
            if not batch or (len(each.prompts) <= room and not each.stop.is_set()):
                batch.append(each)
                room -= len(each.prompts)
        return batch

    def _count(self, callers: int) -> None:
        with self._changed:
            self._callers += callers
            self._changed.notify_all()


def _ask_together(judge: TextJudge, batch: list[_Order]) -> bool:
    """False if it failed, for the fault may lie with any caller's prompt."""
    places = [(order, at) for order in batch for at in range(len(order.prompts))]
    token = STOP.set(threading.Event())  # one caller's deadline is not the others'
    try:
        for replies in judge.answer([order.prompts[at] for order, at in places]):
            for position, reply in replies.items():
                order, at = places[position]
                order.replies[at] = reply
    except Exception:
        return False
    finally:
        STOP.reset(token)
    return True


_lines: WeakKeyDictionary[TextJudge, Line] = WeakKeyDictionary()


def line_for(judge: TextJudge) -> Line:
    return _lines.setdefault(judge, Line())
