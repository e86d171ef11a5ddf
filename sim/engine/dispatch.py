"""Cutting trials into shards. They are cut by time, since one trial may take a microsecond or a minute."""

import queue
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .checkpoints import Tally
from .cluster import Cluster
from .shards import merged
from .threads import Threads

Executor = Threads | Cluster

SHARD_SECONDS = 0.5
_FIRST_SHARD = 20_000  # trials, before a setting's speed is known; the time limit cuts it short for a slow one
_BOOKKEEPING_SHARE = 0.05


class _Open:
    """A setting that is under way."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.unclaimed = tally.missing()
        self.rate = 0.0  # trials a second on one thread


class Dispatch:
    """Keeps the executor busy with the earliest unfinished settings, and holds only those in memory."""

    def __init__(self, executor: Executor, tallies: Iterator[Tally]) -> None:
        self._executor, self._tallies, self._upcoming = executor, tallies, next(tallies, None)
        self._open: deque[_Open] = deque()
        self._claims: dict[Any, tuple[_Open, range]] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._bookkeeping = 0.0  # seconds that this thread spends on a shard

    def run(self, advance: Callable[[int], object]) -> Iterator[Tally]:
        while self._open or self._upcoming:
            self._fill()
            if self._open[0].tally.missing():
                advance(self._collect())
            else:
                yield self._open.popleft().tally

    def _fill(self) -> None:
        slots = self._executor.slots
        while len(self._claims) < 2 * slots:
            if owner := next(filter(self._may_start, self._open), None):
                self._submit(owner, slots)
            elif self._upcoming and len(self._open) < 4 * slots:
                self._open.append(_Open(self._upcoming))
                self._upcoming = next(self._tallies, None)
            else:
                break

    def _may_start(self, owner: _Open) -> bool:
        """A user's Python may keep state, so its shards run one at a time, and so in order."""
        if owner.unclaimed and self._executor.in_process and owner.tally.setting.in_python:
            return not any(other.tally.setting.in_python for other, _ in self._claims.values())
        return bool(owner.unclaimed)

    def _submit(self, owner: _Open, slots: int) -> None:
        # Longer shards when there are many workers or large sums, so that this thread keeps up.
        shortest = max(SHARD_SECONDS / 10, min(60, self._bookkeeping * slots / _BOOKKEEPING_SHARE))
        seconds = max(SHARD_SECONDS, shortest) if owner.rate else shortest
        size = owner.rate * seconds or _FIRST_SHARD
        if not self._upcoming:  # near the end, share out what is left, so that no thread waits long for another
            left = sum(map(len, owner.unclaimed)) / 2 if owner.rate else len(owner.tally.trials)
            size = min(size, max(left / slots, owner.rate * shortest))
        gap = owner.unclaimed.pop(0)
        trials = gap[: int(size) + 1]
        owner.unclaimed = merged([gap[len(trials) :], *owner.unclaimed])
        future = self._executor.submit(owner.tally.setting, trials, 2 * seconds)
        self._claims[future] = owner, trials
        future.add_done_callback(self._finished.put)

    def _collect(self) -> int:
        """Record the next shard to finish, and return its number of trials."""
        try:
            future = self._finished.get(timeout=0.1)  # on Windows, Ctrl-C ends no wait
        except queue.Empty:
            return 0
        began = time.perf_counter()
        shard = self._executor.result(future)
        owner, claimed = self._claims.pop(future)
        owner.tally.add(shard)
        owner.rate = len(shard.trials) / shard.seconds
        owner.unclaimed = merged([claimed[len(shard.trials) :], *owner.unclaimed])
        self._bookkeeping += (time.perf_counter() - began - self._bookkeeping) / 8
        return len(shard.trials)
