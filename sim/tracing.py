"""One trial in full: its truth, every call, and its result."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..algorithms.posterior import Posterior
from ..algorithms.running import complete_order
from ..support.limits import MAX_TRIALS, whole
from .setting import Setting
from .trials import Worker


@dataclass(frozen=True)
class Trace:
    relevance: np.ndarray  # by candidate number
    calls: pd.DataFrame  # in the order paid for: first, second and margin of a pair; `shown` and `scores` of any prompt
    order: np.ndarray  # at the setting's largest budget
    rounds: int
    posterior: Posterior | None


def trace(setting: Setting, trial: int = 0) -> Trace:
    trial = whole("trial", trial, 0, MAX_TRIALS)
    worker = Worker(setting, keep_log=True)
    worker.run(trial, trial + 1)
    runner, log, total = worker.runner, worker.runner.oracle.log, worker.query.n
    runner.run(complete_order, runner.job)
    spans = list(itertools.pairwise(log.ends[: log.size + 1] if log.size else []))
    calls = pd.DataFrame(
        [(tuple(log.shown[a:b]), tuple(log.scores[a:b])) for a, b in spans], columns=["shown", "scores"]
    )
    pairs = [(*log.shown[a:b], log.scores[a] - log.scores[a + 1]) if b - a == 2 else (-1, -1, np.nan) for a, b in spans]
    calls = pd.DataFrame(pairs, columns=["first", "second", "margin"]).join(calls)
    return Trace(worker.query.read("relevance", total), calls, runner.order(total), runner.rounds, runner.posterior())
