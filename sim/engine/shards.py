"""A shard is a range of one setting's trials. Its sums are integers, so no cut, order or machine changes a result."""

import time
from dataclasses import dataclass

import numpy as np

from ..trials import Worker


@dataclass(frozen=True)
class Shard:
    trials: range
    sums: np.ndarray
    seconds: float


def run_for(worker: Worker, trials: range, seconds: float) -> Shard:
    """As many of the first trials as fit in the time, and at least one. No setting's speed is known beforehand."""
    before, began, done, size = worker.sums.copy(), time.perf_counter(), 0, 1
    while True:
        worker.run(trials.start + done, trials.start + done + size)
        done, spent = done + size, time.perf_counter() - began + 1e-9
        size = int(min(len(trials) - done, 16 * done, done * (seconds / spent - 1)))
        if size < 1:
            return Shard(trials[:done], worker.sums - before, spent)


def merged(ranges: list[range]) -> list[range]:
    """In order, with neighbours joined."""
    joined: list[range] = []
    for trials in sorted(filter(None, ranges), key=lambda trials: trials.start):
        if joined and joined[-1].stop == trials.start:
            trials = range(joined.pop().start, trials.stop)
        joined.append(trials)
    return joined
