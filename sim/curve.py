"""One setting's results by budget, from its sums."""

import numpy as np
import pandas as pd

from .report import COSTS
from .setting import Setting
from .stats import Estimate, estimate
from .trials import FIXED_POINT, FRACTIONS, SUMS


class Curve:
    def __init__(self, setting: Setting, sums: np.ndarray) -> None:
        self.setting = setting
        self._steps = sums
        self._counts = sums[:, 0, SUMS.index("trials")].astype(float)
        # Each query of a collection counts the same, however the trials divide among them.
        self.weights = np.ones(len(sums)) if setting.world.query_count else self._counts

    def by_group(self, metric: str = "ndcg") -> np.ndarray:
        """Means indexed [group, budget]. `gain` is NDCG less the first stage's on the same trial."""
        totals = self._steps[:, :, SUMS.index(metric)].cumsum(axis=1)
        return totals / (self._counts[:, None] * (FIXED_POINT if metric in FRACTIONS else 1))

    def mean(self, metric: str = "ndcg") -> np.ndarray:
        return self._average(self.by_group(metric))

    def estimate(self, metric: str = "ndcg") -> Estimate:
        """By budget, with the error over groups: over queries on a collection, else Monte Carlo."""
        return estimate(self.by_group(metric), self.weights)

    def minus(self, other: "Curve", metric: str = "ndcg") -> Estimate:
        """The paired difference by budget. Either curve may have just one budget."""
        return estimate(self.by_group(metric) - other.by_group(metric), self.weights)

    def table(self) -> pd.DataFrame:
        setting = self.setting
        columns: dict[str, object] = {
            "algorithm": setting.algorithm.spec,
            "oracle": setting.oracle,
            "budget": setting.budgets,
            "unit": setting.unit,
            "trials": int(self._counts.sum()),
        }
        if setting.world.query_count:
            columns["queries"] = setting.world.query_count
        for metric in ("ndcg", "gain"):
            means, squares = self.by_group(metric), self.by_group(f"{metric}_squared")
            columns |= {metric: self._average(means), f"{metric}_se": self._monte_carlo_error(means, squares)}
            if setting.world.query_count:
                columns[f"{metric}_query_se"] = [estimate(np.ascontiguousarray(column)).se for column in means.T]
        others = ["recall", "exact", "harmed", *COSTS, *["ndcg_if_sorted"] * setting.scores_sorted]
        return pd.DataFrame(columns | {metric: self.mean(metric) for metric in others})

    def _average(self, means: np.ndarray) -> np.ndarray:
        return _sum_groups(means * self.weights[:, None]) / self.weights.sum()

    def _monte_carlo_error(self, means: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """On a collection the queries are fixed, so only the variance within each counts."""
        counts = self._counts[:, None]
        if not self.setting.world.query_count:
            means, squares, counts = self._average(means)[None], self._average(squares)[None], counts.sum(keepdims=True)
        variances = squares - means**2
        variances[variances < 4 / FIXED_POINT] = 0  # the sums' rounding
        return np.sqrt(_sum_groups(variances / np.where(counts > 1, counts - 1, np.nan))) / len(means)


def _sum_groups(values: np.ndarray) -> np.ndarray:
    """In one fixed order. NumPy's `sum` picks its order by shape, so a budget's row would depend on the others."""
    return values.cumsum(axis=0)[-1]
