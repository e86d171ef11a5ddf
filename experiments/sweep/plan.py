"""A sweep's size, and its time estimated from a short run."""

import datetime
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...sim.engine import Engine
from ...sim.engine.checkpoints import Checkpoints
from ...sim.engine.cluster import open_cluster
from ...sim.engine.threads import thread_count
from ...sim.spanning import parts_of
from .grid import Source, read_grid

_MOST_PROBES = 200
_PROBING_SECONDS = 2.0


@dataclass(frozen=True)
class Plan:
    settings: int
    rows: int
    trials: int
    finished_trials: int
    threads: int
    seconds: float  # for the trials still to run

    def __str__(self) -> str:
        finished = f", of which {self.finished_trials:,} are done" if self.finished_trials else ""
        time = f"{self.seconds:.1f} s" if self.seconds < 100 else datetime.timedelta(seconds=round(self.seconds))
        counts = f"{_count(self.settings, 'setting')}, {_count(self.rows, 'row')}, {_count(self.trials, 'trial')}"
        return f"{counts}{finished}. Time: about {time} on {_count(self.threads, 'thread')}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def plan_sweep(
    file: Source,
    out: str | Path | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    per_trial: bool = False,
) -> Plan:
    """Count a sweep's trials, and estimate their time from a short run where the sweep would run. Writes nothing."""
    settings = read_grid(file).settings
    parts = [part for setting in settings for part in parts_of(setting)]
    finished = [tally.count for tally in Checkpoints(out).tallies(parts)] if out else [0] * len(parts)
    left = [(setting, setting.trials * (1 + per_trial) - done) for setting, done in zip(parts, finished, strict=True)]
    left = [(setting, trials) for setting, trials in left if trials]
    probes = random.Random(0).sample(left, min(len(left), _MOST_PROBES))
    work = 0.0
    with open_cluster(scheduler) as cluster, Engine(threads, cluster=cluster).executor() as executor:
        slots = executor.slots if cluster else min(executor.slots, thread_count(None))
        each = min(0.3, _PROBING_SECONDS * slots / max(len(probes), 1))
        for start in range(0, len(probes), slots):
            batch = [
                (executor.submit(it, range(it.trials), each), trials) for it, trials in probes[start : start + slots]
            ]
            for future, trials in batch:
                shard = executor.result(future)
                work += shard.seconds / len(shard.trials) * trials * len(left) / len(probes)
    rows, trials = sum(len(setting.budgets) for setting in settings), sum(part.trials for part in parts)
    return Plan(len(settings), rows, trials, sum(finished), slots, work / slots)
