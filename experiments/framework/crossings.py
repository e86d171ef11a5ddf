"""Where curves cross a level, and which of several rivals is best, with intervals from resampling whole curves."""

from typing import Any

import numpy as np

from ...sim.stats import ALPHA, LEVEL, Estimate, estimate, holm, percentile_interval, resampled_means

_RESAMPLES = 200
_ROUNDING = 1e-9


def with_resamples(values: np.ndarray, weights: Any, seed: int) -> np.ndarray:
    """From [group, ...] to [1 + resamples, ...]: the mean, then each resample's. One seed keeps curves paired."""
    mean = np.average(values, axis=0, weights=weights)
    return np.concatenate([mean[None], resampled_means(values, weights, _RESAMPLES, seed)])


def with_interval(found: np.ndarray) -> tuple[float, float, float]:
    """What was found on the mean curve, and the interval of what was found on its resamples."""
    low, high = percentile_interval(found[1:])
    return float(found[0]), float(min(low, found[0])), float(max(high, found[0]))


def stays_from(budgets: np.ndarray, curves: np.ndarray, level: Any) -> np.ndarray:
    """For each curve, the budget from which it stays at `level` or above; inf if it ends below."""
    below = curves < np.reshape(level, (-1, 1)) - _ROUNDING
    return np.append(budgets, np.inf)[_after_last(below)]


def lead_span(budgets: np.ndarray, leads: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """For each curve, where its unbroken lead begins and where it is lost. Both are inf if it never reaches `margin`.

    Curves may cross many times. The lead that counts is the one that holds the largest difference.
    """
    behind = leads <= _ROUNDING
    past_peak = np.arange(len(budgets)) > leads.argmax(axis=1)[:, None]
    lost = behind & past_peak
    begins, ends = _after_last(behind & ~past_peak), np.where(lost.any(axis=1), lost.argmax(axis=1), -1)
    real, padded = leads.max(axis=1) >= margin - _ROUNDING, np.append(budgets, np.inf)
    return np.where(real, padded[begins], np.inf), np.where(real, padded[ends], np.inf)


def largest(curves: np.ndarray) -> tuple[float, float, float]:
    """The mean curve's highest value. Its interval is a band around the whole curve, since noise alone has peaks."""
    top, reach = float(curves[0].max()), float(np.quantile(np.abs(curves[1:] - curves[0]).max(axis=1), LEVEL))
    return top, top - reach, top + reach


def _after_last(flags: np.ndarray) -> np.ndarray:
    return np.where(flags.any(axis=1), flags.shape[1] - flags[:, ::-1].argmax(axis=1), 0)


def may_be_best(values: np.ndarray, weights: Any = None) -> np.ndarray:
    """From paired [group, rival] values, the rivals that no other beats after Holm's correction.

    The set holds the truly best at the stated level, also when several are nearly level.
    """
    p_values = estimate(values[:, :, None] - values[:, None, :], weights).p_below(0)
    np.fill_diagonal(p_values, np.nan)
    return np.array([not (holm(row) < ALPHA).any() for row in p_values])


def shortfall(values: np.ndarray, own: int, weights: Any = None) -> tuple[float, float, float, float]:
    """How far rival `own` is behind the best, its interval and its p-value, allowing for the best being picked."""
    gaps: Estimate = estimate(values - values[:, [own]], weights)
    others = max(values.shape[1] - 1, 1)
    half = gaps.half_width(1 - ALPHA / others)
    p_value = min(others * np.min(Estimate(-gaps.mean, gaps.se, gaps.degrees).p_below(0)), 1.0)
    return gaps.mean.max(), (gaps.mean - half).max(), (gaps.mean + half).max(), p_value
