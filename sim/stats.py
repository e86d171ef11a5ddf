"""Standard errors, intervals and tests: the one place that computes them.

The unit is a group: a query on a user's collection, a batch of independent trials on a synthetic world.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
ALPHA = 1 - LEVEL
ROUNDING = 1e-9  # simulated scores are summed in units of 2^-32


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error. The fields are numbers, or arrays of one shape."""

    mean: Any
    se: Any
    degrees: float = np.inf

    def half_width(self, level: float = LEVEL) -> Any:
        return stdtrit(self.degrees, (1 + level) / 2) * self.se

    @property
    def low(self) -> Any:
        return self.mean - self.half_width()

    @property
    def high(self) -> Any:
        return self.mean + self.half_width()

    def p_below(self, value: float) -> Any:
        """One-sided p-value, small when the mean is below `value`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(self.mean == value, 0.0, np.divide(self.mean - value, self.se))
        return stdtr(self.degrees, t)[()]

    @property
    def p_value(self) -> Any:
        """Two-sided, against a mean of 0."""
        return 2 * Estimate(-np.abs(self.mean), self.se, self.degrees).p_below(0)


def estimate(values: Any, weights: Any = None) -> Estimate:
    """The mean over groups, which run along the first axis. With weights, the error is that of a ratio of sums."""
    values = np.asarray(values, dtype=float)
    count = len(values)
    shares = _shares(count, weights).reshape(-1, *[1] * (values.ndim - 1))
    mean = (shares * values).sum(axis=0)
    variance = ((shares * (values - mean)) ** 2).sum(axis=0) * (count / (count - 1) if count > 1 else np.nan)
    return Estimate(mean, np.sqrt(variance), count - 1)


def difference_p_value(difference: Estimate) -> Any:
    """Of Student's paired t-test. Where every group differs by one amount t is infinite, however few the groups are,
    so the sign test stands in.
    """
    constant = (difference.se < ROUNDING / (difference.degrees + 1)) & (difference.mean != 0)
    return np.where(constant, 2.0**-difference.degrees, difference.p_value)[()]


def ratio(groups: Any, top: Any, bottom: Any = 1.0) -> Estimate:
    """The sum of `top` over the sum of `bottom`, from rows labelled with their group. NaN if nothing counts."""
    codes = np.unique(groups, return_inverse=True)[1]
    top, bottom = (np.bincount(codes, np.broadcast_to(np.asarray(part, float), len(codes))) for part in (top, bottom))
    counted = bottom > 0
    return estimate(top[counted] / bottom[counted], bottom[counted]) if counted.any() else Estimate(np.nan, np.nan, -1)


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The plain mean of independent estimates, such as those of several collections. Its degrees are the fewest."""
    means, errors = (np.array([getattr(part, name) for part in estimates]) for name in ("mean", "se"))
    degrees = min(part.degrees for part in estimates)
    return Estimate(means.mean(axis=0), np.sqrt((errors**2).sum(axis=0)) / len(estimates), degrees)


def resampled_means(values: Any, weights: Any = None, resamples: int = 200, seed: int = 0) -> np.ndarray:
    """Bootstrap means over the first axis. One seed draws the same groups, so resampled curves stay paired."""
    values = np.asarray(values, dtype=float)
    count = len(values)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), resamples) * _shares(
        count, weights
    )
    return np.tensordot(draws / draws.sum(axis=1, keepdims=True), values, axes=1)


def percentile_interval(resampled: Any) -> tuple[Any, Any]:
    """Along the first axis. The ends are values that occurred, so infinite ones and whole numbers survive."""
    low = np.quantile(resampled, (1 - LEVEL) / 2, axis=0, method="lower")
    return low, np.quantile(resampled, (1 + LEVEL) / 2, axis=0, method="higher")


def holm(p_values: Any) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test, and stays NaN."""
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values)
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted


def _shares(count: int, weights: Any) -> np.ndarray:
    weights = np.ones(count) if weights is None else np.asarray(weights, dtype=float)
    return weights / weights.sum()
