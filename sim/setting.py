"""Everything that decides one curve, checked."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from ..algorithms.plan import Plan
from ..oracles.judges.judge import Judge, offers_more_than_pairs
from ..oracles.judges.matrices import in_order_of
from ..oracles.judges.recorded import Recorded
from ..support.errors import InputError
from ..support.limits import MAX_CELLS, MAX_K, MAX_N, MAX_TRIALS, whole
from .answers import Answers
from .collection import Collection
from .fitted import suited_to
from .worlds import World

PAPER_BUDGETS = range(100, 501, 50)
GROUPS = 100


@dataclass(frozen=True)
class Setting(Plan):
    """Make one with `setting_for`. Settings with one world, seed, trials and groups are paired trial by trial."""

    judge: Judge
    world: World
    n: int
    cutoff: int
    trials: int
    groups: int  # trial t is summed in group t % groups; on a collection the groups are its queries
    scores_sorted: bool

    @property
    def in_python(self) -> bool:
        """Whether trials call a user's Python, which may keep state, and gains nothing from threads."""
        return any(getattr(part, "in_python", False) for part in (self.algorithm, self.judge, self.world))


def setting_for(
    plan: Plan,
    judge: Judge,
    world: World,
    n: int = 100,
    cutoff: int | None = None,
    trials: int = 1_000_000,
    groups: int = GROUPS,
    scores_sorted: bool = False,
) -> Setting:
    """`scores_sorted` also scores each top `cutoff` as if it were put in its best order."""
    n = whole("n", n, 0, MAX_N)
    if isinstance(judge, Answers):
        judge, world = judge.on(world, n, plan.algorithm)
    if isinstance(judge, Recorded) and judge.labels and isinstance(world, Collection):
        judge = copy.copy(judge)  # its rows go by document id, and each query has its own
        judge.margins, judge.labels, judge.n = in_order_of(judge.margins, judge.labels, world.candidates(n), n), [], n
    if isinstance(judge, Recorded):
        judge.check_covers(n, world.query_count)
    # Every query of a collection gets at least one trial.
    trials = max(whole("trials", trials, 1, MAX_TRIALS), world.query_count)
    groups = world.query_count or min(whole("groups", groups, 1, MAX_CELLS), trials)
    if groups * len(plan.budgets) > MAX_CELLS:
        raise InputError(f"{groups:,} queries x {len(plan.budgets):,} budgets is past the limit of {MAX_CELLS:,}")
    cutoff = plan.k if cutoff is None else whole("cutoff", cutoff, 1, MAX_K)
    if plan.algorithm.auto and offers_more_than_pairs(judge, n):
        plan = plan.beyond_pairs()
    plan = replace(plan, algorithm=suited_to(plan.algorithm, judge), oracle=plan.oracle_for(judge))
    sizes: dict[str, Any] = {"n": n, "cutoff": cutoff, "trials": trials, "groups": groups}
    return Setting(**vars(plan), **sizes, judge=judge, world=world, scores_sorted=scores_sorted)
