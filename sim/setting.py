"""Everything that decides one curve, checked."""

import copy
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algorithms.registry import Configured, resolve_algorithm
from ..errors import InputError
from ..limits import MAX_BUDGET, MAX_BUDGETS, MAX_CELLS, MAX_K, MAX_N, MAX_SEED, MAX_TRIALS, whole
from ..oracles.callers import Recorded
from ..oracles.judges import Judge, resolve_judge, resolve_oracle
from ..oracles.matrices import in_order_of
from ..oracles.state import NO_BUDGET
from .collection import Collection
from .fitted import suited_to
from .worlds import World, resolve_world

PAPER_BUDGETS = range(100, 501, 50)
_GROUPS = 100


@dataclass(frozen=True)
class Setting:
    """Make one with `make_setting`. Settings with one world, seed, trials and groups are paired trial by trial."""

    algorithm: Configured
    oracle: str
    judge: Judge
    world: World
    n: int
    k: int
    cutoff: int
    budgets: tuple[float, ...]  # rising; inf for no budget
    trials: int
    seed: int
    groups: int  # trial t is summed in group t % groups; on a collection the groups are its queries
    scores_sorted: bool

    @property
    def in_python(self) -> bool:
        """Whether trials call a user's Python, which may keep state, and gains nothing from threads."""
        return any(getattr(part, "in_python", False) for part in (self.algorithm, self.judge, self.world))

    @property
    def budget_limits(self) -> np.ndarray:
        return np.minimum(self.budgets, NO_BUDGET).astype(np.int64)


def make_setting(
    algorithm: Any = "auto",
    oracle: str = "auto",
    judge: Any = "like-flan-t5-xl",
    world: Any = "trec-dl",
    n: int = 100,
    k: int = 10,
    cutoff: int | None = None,
    budgets: Any = PAPER_BUDGETS,
    trials: int = 1_000_000,
    seed: int = 0,
    as_published: bool = False,
    groups: int = _GROUPS,
    scores_sorted: bool = False,
) -> Setting:
    """`scores_sorted` also scores each top `cutoff` as if it were put in its best order."""
    configured = algorithm if isinstance(algorithm, Configured) else resolve_algorithm(algorithm, as_published)
    judge, world = resolve_judge(judge), resolve_world(world)
    n, k = whole("n", n, 0, MAX_N), whole("k", k, 1, MAX_K)
    if isinstance(judge, Recorded) and judge.labels and isinstance(world, Collection):
        judge = copy.copy(judge)  # its rows go by document id, and each query has its own
        judge.margins, judge.labels, judge.n = in_order_of(judge.margins, judge.labels, world.candidates(n), n), [], n
    if isinstance(judge, Recorded):
        judge.check_covers(n, world.query_count)
    # Every query of a collection gets at least one trial.
    trials = max(whole("trials", trials, 1, MAX_TRIALS), world.query_count)
    groups = world.query_count or min(whole("groups", groups, 1, MAX_CELLS), trials)
    budgets = checked_budgets(budgets)
    if groups * len(budgets) > MAX_CELLS:
        raise InputError(f"{groups:,} queries x {len(budgets):,} budgets is past the limit of {MAX_CELLS:,}")
    return Setting(
        algorithm=suited_to(configured, judge),
        oracle=resolve_oracle(oracle, configured.algorithm.reads_margins, judge),
        judge=judge,
        world=world,
        n=n,
        k=k,
        cutoff=k if cutoff is None else whole("cutoff", cutoff, 1, MAX_K),
        budgets=budgets,
        trials=trials,
        seed=whole("seed", seed, 0, MAX_SEED),
        groups=groups,
        scores_sorted=scores_sorted,
    )


def checked_budgets(budgets: Any) -> tuple[float, ...]:
    """One budget or many, in any order. None or inf is no budget."""
    many = isinstance(budgets, Iterable) and not isinstance(budgets, str)
    given = list(itertools.islice(budgets, MAX_BUDGETS + 1)) if many else [budgets]
    if not 0 < len(given) <= MAX_BUDGETS:
        raise InputError(f"give from 1 to {MAX_BUDGETS:,} budgets")
    return tuple(sorted({math.inf if b is None or b == math.inf else whole("budget", b, 0, MAX_BUDGET) for b in given}))
