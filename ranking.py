"""Ranking one list."""

import functools
import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .algorithms.posterior import Posterior
from .algorithms.registry import Configured, resolve_algorithm
from .algorithms.running import Runner, play_and_order
from .errors import InputError
from .limits import MAX_BUDGET, MAX_K, MAX_N, MAX_SEED, whole
from .oracles.callers import Batched, Recorded, one_at_a_time
from .oracles.judges import Judge, resolve_oracle
from .oracles.matrices import checked_scores, warning_of_chances
from .oracles.state import NO_BUDGET
from .user_files import names_plugin

_REUSED_UP_TO_N = 256  # setting up takes longer than ranking a short list, and a long one's memory should go
_idle = threading.local()


@dataclass(frozen=True)
class Ranking:
    order: list[int]  # all n candidate numbers, best first
    calls: int
    rounds: int
    algorithm: str
    oracle: str
    k: int = field(repr=False)
    posterior: Posterior | None = field(repr=False, compare=False)

    @functools.cached_property
    def top_k_probability(self) -> np.ndarray | None:
        """By candidate number, its chance of being among the k most relevant. Only `bayes` gives it."""
        return self.posterior and self.posterior.top_k_probability(self.k)


def rank(
    judge: Any,
    n: int | None = None,
    k: int = 10,
    budget: int | None = None,
    algorithm: Any = "auto",
    oracle: str = "auto",
    seed: int = 0,
    as_published: bool = False,
    scores: Any = None,
    frozen: bool | None = None,
) -> Ranking:
    """Order n candidates, numbered from 0 in first-stage order, for the best top k within `budget` calls.

    `judge` is an n x n array of margins indexed [first, second], a function (first, second) -> margin or bool, or a
    `Batched` function. A function counts as fresh, and may be asked the same prompt again, unless `frozen=True`.
    `scores` are the first stage's, if known.
    """
    judge, n = _judge_and_size(judge, n, frozen)
    k, seed = whole("k", k, 1, MAX_K), whole("seed", seed, 0, MAX_SEED)
    budget = NO_BUDGET if budget is None else whole("budget", budget, 0, MAX_BUDGET)
    configured = resolve_algorithm(algorithm, as_published)
    oracle = resolve_oracle(oracle, configured.algorithm.reads_margins, judge)

    setting = (configured, oracle, judge.frozen, n, k)
    runner = _runner_for(setting, judge)
    duel = runner.duel
    duel.has_scores = scores is not None
    if scores is not None:
        duel.held["first_stage_scores"][:n] = checked_scores(scores, n, next(iter(getattr(judge, "labels", ())), None))
    runner.job.set(seed=seed, budget=budget)
    runner.run(play_and_order, runner.job)
    order = duel.held["result"][:n].tolist()
    ranking = Ranking(order, duel.calls, runner.rounds, configured.spec, oracle, k, runner.posterior())
    if n <= _REUSED_UP_TO_N:
        runner.release_judge()
        _idle.last = setting, runner
    return ranking


def _runner_for(setting: tuple[Configured, str, bool, int, int], judge: Judge) -> Runner:
    # Taken, not borrowed: a judge may itself call `rank`.
    last, runner = _idle.__dict__.pop("last", (None, None))
    if runner is None or last != setting:
        configured, oracle, _, n, k = setting
        return Runner(configured, oracle, judge, n, k)
    runner.use(judge)
    return runner


def _judge_and_size(judge: Any, n: int | None, frozen: bool | None) -> tuple[Judge, int]:
    if isinstance(judge, str) or names_plugin(judge):
        raise InputError(f"rank needs a matrix or a function as its judge; {judge} and its like are for simulate")
    if isinstance(judge, Batched) or callable(judge):
        if n is None:
            raise InputError("a judge that is a function needs n, the number of candidates")
        batched = judge if isinstance(judge, Batched) else one_at_a_time(warning_of_chances(judge), frozen=False)
        return batched if frozen is None else replace(batched, frozen=bool(frozen)), whole("n", n, 0, MAX_N)
    recorded = Recorded(judge)
    if recorded.margins.ndim != 2:
        raise InputError(f"rank needs one n x n matrix, not one of shape {recorded.margins.shape}")
    if n is not None and n != recorded.n:
        raise InputError(f"n is {n}, but the judge's matrix is {recorded.n} x {recorded.n}")
    if frozen is not None:
        recorded.frozen = bool(frozen)
    return recorded, whole("n", recorded.n, 0, MAX_N)
