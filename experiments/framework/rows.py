"""Estimates as columns of a tidy table, and the sizes that a study can run."""

from typing import Any

import pandas as pd

from ...algorithms.registry import PAPER_ALGORITHMS
from ...sim.stats import Estimate, holm
from ...support.errors import InputError
from .study import Case

_DEAR = 20


def with_ends(name: str, value: Any, low: Any, high: Any) -> dict[str, Any]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def interval(name: str, found: Estimate) -> dict[str, Any]:
    return with_ends(name, found.mean, found.low, found.high)


def tested(name: str, found: Estimate) -> dict[str, Any]:
    return interval(name, found) | {"p_value": found.p_value}


def with_holm(table: pd.DataFrame) -> pd.DataFrame:
    """With `p_holm`, which corrects `p_value` for all of the table's rows."""
    return table.assign(p_holm=holm(table["p_value"]))


def check_sizes(case: Case) -> None:
    if case.n < 2:
        raise InputError("this study needs lists of at least 2 candidates")


def fewer(trials: int, divisor: int) -> int:
    """A share of the trials, but no fewer than 100 of them."""
    return max(trials // divisor, min(trials, 100))


def trials_for(case: Case, algorithm: str, divisor: int = 1) -> int:
    """The case's trials over `divisor`, and fewer for a ranker beyond the paper's six, which may be far slower."""
    return fewer(case.trials, divisor * (1 if algorithm.partition(":")[0] in PAPER_ALGORITHMS else _DEAR))
