"""The method of simulated moments: parameters at which a twin's statistics are the real judge's.

A statistic is a sum over queries, so it is taken as normal, with the covariance that it has under the twin. With a
normal prior on each parameter that is a problem of least squares.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import lsq_linear

from ...oracles.judges.presets import range_of
from .fit import Z

# Shares of variance added to each statistic. No model is exact, so those of the whole list yield to those of its top.
_SLACK, _TOP_SLACK = 0.5, 0.01
_CELLS, _DRAWS = 300_000, (8, 400)  # simulated candidates for one evaluation; and the fewest and most judges
_STEPS = 3, 6  # with the covariance at the start, and with that at the first estimate
_FLAT = 0.2  # a fall in the sum of squares that no longer matters

Statistics = dict[str, np.ndarray]  # each [draw, query]; the names of those about a list's top start with "top"
Simulate = Callable[[Mapping[str, float], int], Statistics]  # from parameters and a number of draws


class Term(NamedTuple):
    """A normal prior on the parameter raised to `power`, 0 being its log. Statistics are nearly linear in that."""

    centre: float
    spread: float
    step: float  # for a slope: wide enough to see past the simulation's roughness
    power: int = 1


class Matched(NamedTuple):
    measured: dict[str, list[float]]  # a name -> its low limit, estimate and high limit
    covariance: np.ndarray  # in that order, on the terms' own scales


def draws_for(cells: int) -> int:
    return int(np.clip(_CELLS // cells, *_DRAWS))


class Matching:
    def __init__(
        self, real: Statistics, simulate: Simulate, draws: int, terms: Mapping[str, Term], start: Mapping[str, float]
    ) -> None:
        """`start` has all of the judge's values. Those that `terms` does not name are held."""
        self._simulate, self._draws, self._terms, self._start = simulate, draws, terms, start
        self._real = np.array([values.mean(axis=0).sum() for values in real.values()])
        self._inflation = 1 + np.diag([_TOP_SLACK if name.startswith("top") else _SLACK for name in real])
        self._centre, self._spread, self._step, self._power = np.array(list(terms.values())).T
        self._low, self._high = (self._scaled(ends) for ends in np.transpose(list(map(range_of, terms))))
        self._low[[name == "unranked" for name in terms]] = -np.inf
        self._point = self._scaled(np.array([start[name] for name in terms])).clip(self._low, self._high)
        self._here = self._at(self._point, draws)
        self._weigh()
        self._slopes = self._measure_slopes()

    def log_odds_of_start(self, names: list[str]) -> float:
        """The Bayes factor of these terms being just where they start, against their prior (Savage and Dickey)."""
        at, slopes = [list(self._terms).index(name) for name in names], self._weighted_slopes()
        covariance = np.linalg.inv(slopes.T @ slopes)
        shift = covariance @ slopes.T @ self._residuals(self._point, self._here)
        after = -(shift[at] @ np.linalg.solve(covariance[np.ix_(at, at)], shift[at]))
        after -= np.linalg.slogdet(2 * np.pi * covariance[np.ix_(at, at)])[1]
        return float(after / 2 - stats.norm.logpdf(self._point, self._centre, self._spread)[at].sum())

    def solve(self) -> Matched:
        for steps in _STEPS:
            self._weigh()
            for _ in range(steps):
                if self._improve() < _FLAT:
                    break
        slopes = self._weighted_slopes()
        covariance = np.linalg.inv(slopes.T @ slopes)
        ends = (self._point + np.outer([-Z, 0, Z], np.sqrt(np.diag(covariance)))).clip(self._low, self._high)
        return Matched(dict(zip(self._terms, self._plain(ends).T.tolist(), strict=True)), covariance)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._power, values**self._power, np.log(values.clip(1e-6)))

    def _plain(self, point: np.ndarray) -> np.ndarray:
        return np.choose(self._power.astype(int), [np.exp(point.clip(max=50)), point, np.sqrt(abs(point))])

    def _at(self, point: np.ndarray, draws: int) -> np.ndarray:
        """[draw, query, statistic]. Every point meets the same random numbers."""
        values = {**self._start, **dict(zip(self._terms, self._plain(point).tolist(), strict=True))}
        return np.stack(list(self._simulate(values, draws).values()), axis=2).astype(float)

    def _weigh(self) -> None:
        """A statistic that cannot vary, such as a trend with rank where no rank is known, gets no weight."""
        scatter = (self._here - self._here.mean(axis=0)).reshape(-1, len(self._real))
        covariance = scatter.T @ scatter / (self._draws - 1) * (1 + 1 / self._draws)
        varies = np.diag(covariance) > 1e-9
        covariance = (covariance * self._inflation)[np.ix_(varies, varies)]
        self._whiten = np.linalg.solve(np.linalg.cholesky(covariance), np.eye(len(varies))[varies])

    def _residuals(self, point: np.ndarray, simulated: np.ndarray) -> np.ndarray:
        misses = self._whiten @ (simulated.mean(axis=0).sum(axis=0) - self._real)
        return np.concatenate([misses, (point - self._centre) / self._spread])

    def _measure_slopes(self) -> np.ndarray:
        few, steps = self._draws // 4, np.where(self._point + self._step > self._high, -self._step, self._step)
        changes = [self._at(self._point + step, few) - self._here[:few] for step in np.diag(steps)]
        return np.mean(changes, axis=1).sum(axis=1).T / steps

    def _weighted_slopes(self) -> np.ndarray:
        return np.vstack([self._whiten @ self._slopes, np.diag(1 / self._spread)])

    def _improve(self) -> float:
        """One Gauss-Newton step, halved until it helps. Returns the fall in the sum of squares."""
        residuals = self._residuals(self._point, self._here)
        room = ((end - self._point) / self._step for end in (self._low, self._high))
        step = self._step * lsq_linear(self._weighted_slopes() * self._step, -residuals, tuple(room), "bvls").x
        for share in (1, 0.5, 0.25, 0.1):
            point = (self._point + share * step).clip(self._low, self._high)
            there = self._at(point, self._draws)
            if (fall := residuals @ residuals - np.sum(self._residuals(point, there) ** 2)) > 0:
                self._point, self._here = point, there
                self._slopes = self._measure_slopes() if fall >= _FLAT else self._slopes
                return float(fall)
        return 0.0
