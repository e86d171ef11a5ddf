"""How to rank a list, whichever list it is and whoever judges."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..oracles.judges.judge import Judge
from ..oracles.ledger import NO_BUDGET, UNITS
from ..oracles.oracle import ORACLES
from ..support.errors import InputError
from ..support.limits import MAX_BUDGET, MAX_BUDGETS, MAX_K, MAX_SEED, whole
from ..support.specs import known
from .registry import Configured


@dataclass(frozen=True)
class Plan:
    algorithm: Configured
    oracle: str  # or `auto`, until the judge is known
    k: int
    budgets: tuple[float, ...]  # rising; inf for no budget
    unit: str
    seed: int
    max_rounds: int | None

    @property
    def budget_limits(self) -> np.ndarray:
        return np.array([min(budget, NO_BUDGET) for budget in self.budgets], np.int64)

    def beyond_pairs(self) -> Self:
        """For a judge that offers more than pairs."""
        return replace(self, algorithm=self.algorithm.beyond_pairs())

    def oracle_for(self, judge: Judge) -> str:
        if self.oracle != "auto":
            return self.oracle
        if self.algorithm.algorithm.reads_margins:
            return "margin" if judge.has_margins else "one-way"
        return "randomized"


def make_plan(
    algorithm: Configured,
    oracle: str,
    k: int,
    budgets: Any,
    unit: str = "calls",
    seed: int = 0,
    max_rounds: int | None = None,
) -> Plan:
    return Plan(
        algorithm,
        known("oracle", oracle, [*ORACLES, "auto"]),
        whole("k", k, 1, MAX_K),
        checked_budgets(budgets),
        known("unit", unit, UNITS),
        whole("seed", seed, 0, MAX_SEED),
        None if max_rounds is None else whole("max_rounds", max_rounds, 1, MAX_BUDGET),
    )


def checked_budgets(budgets: Any) -> tuple[float, ...]:
    """One budget or many, in any order. None or inf is no budget."""
    many = isinstance(budgets, Iterable) and not isinstance(budgets, str)
    given = list(itertools.islice(budgets, MAX_BUDGETS + 1)) if many else [budgets]
    if not 0 < len(given) <= MAX_BUDGETS:
        raise InputError(f"give from 1 to {MAX_BUDGETS:,} budgets")
    return tuple(sorted({math.inf if b is None or b == math.inf else whole("budget", b, 0, MAX_BUDGET) for b in given}))
