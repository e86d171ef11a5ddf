"""Paired differences between the rankers of one simulation, which the errors of each cannot give."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .stats import ROUNDING, Estimate, difference_p_value, estimate

if TYPE_CHECKING:
    from .curve import Curve

_KEYS = ["setting", "algorithm", "oracle", "budget", "unit"]
_PAIRED = ["is_reference", "difference", "difference_low", "difference_high", "behind", "p_behind", "spans_judges"]


def table_of(curves: "Iterable[Curve]", paired: bool) -> pd.DataFrame:
    """The rows of curves that share their trials and budgets.

    With `paired`, `difference` is from the reference, which has the highest mean over all budgets. `behind` is from the
    highest mean at that budget, and `p_behind` tests it. `spans_judges` says whether these allow for a range of judges.
    """
    parts = ((it.table(), paired and it.by_group(), it.weights, _spans_judges(it)) for it in curves)
    tables, scores, weights, spanning = zip(*parts, strict=True)
    table = pd.concat(tables, ignore_index=True)
    if not paired:
        return table
    values = np.stack(scores, axis=1)  # [group, ranker, budget]
    means, budgets = table["ndcg"].to_numpy().reshape(values.shape[1:]), np.arange(values.shape[2])
    reference = means.mean(axis=1).argmax()
    difference = paired_estimate(values - values[:, [reference]], weights[0])
    behind = paired_estimate(values[:, means.argmax(axis=0), budgets][:, None] - values, weights[0])
    is_reference = np.repeat(np.arange(len(tables)) == reference, len(budgets))
    columns = is_reference, difference.mean, difference.low, difference.high, behind.mean, behind_p_values(behind)
    return table.assign(**dict(zip(_PAIRED, [*map(np.ravel, columns), spanning[0]], strict=True)))


def _spans_judges(curve: "Curve") -> bool:
    """A fit's extremes are run apart, so its groups leave them out."""
    return hasattr(curve, "members") and not getattr(curve.setting.judge, "extremes", ())


def apart(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The results, and any paired differences as a table of their own, row for row."""
    differences = {"differences": table.filter([*_KEYS, *_PAIRED])} if _PAIRED[0] in table else {}
    return {"results": table.drop(columns=_PAIRED, errors="ignore"), **differences}


def paired_estimate(gaps: np.ndarray, weights: Any) -> Estimate:
    """The sums' rounding is no difference."""
    return estimate(np.where(np.abs(gaps) < ROUNDING, 0, gaps), weights)


def behind_p_values(behind: Estimate) -> np.ndarray:
    """For gaps to the highest mean, by ranker. Any rival might have come out highest, so Bonferroni counts them all."""
    return np.minimum(difference_p_value(behind) * max(len(behind.mean) - 1, 1), 1)
