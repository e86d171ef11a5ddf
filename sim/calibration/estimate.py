"""Estimates and 95% intervals of the parameters that the data identify."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from scipy import stats

from ...oracles.first_stage import rank_prior
from ...support.errors import InputError
from .design import Batch, Design, make_batches
from .fit import LOGISTIC_VARIANCE, SPREADS, VARIANCE_WEIGHTS, Z
from .gaussian import Theta
from .likelihood import Likelihood
from .optimise import Box, Peak, Smooth, climb, reach

NAMES = Theta._fields
MAX_WEAK_BIAS = 2.0
_NOISE_FLOOR = 1e-6  # of the margins' variance: a judge with no noise at all has no density
_PROFILE_CALLS = 10_000  # with more than this, the log likelihood is as good as quadratic
_OF_QUERIES = ("bias", "query_bias")  # but these have one observation a query,
_PROFILE_QUERIES = 100  # and need this many
_PILOT_BATCHES = 8  # a large file is first fitted on one batch in this many

_GAUGE = np.array([VARIANCE_WEIGHTS.get(name, 0) for name in NAMES])
_POWER = np.array(
    [0 if name in ("weak_bias", "saturation") else 1 + (name in SPREADS) for name in NAMES]
)  # of the unit
_START = {"signal": 0.2, "misread": 0.35, "query_bias": 0.03, "item_bias": 0.03}
_START |= dict.fromkeys(("cycles", "order_noise", "temperature"), 0.07)


class Estimate(NamedTuple):
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # of those that were free, and of `trust` if signal was
    covariance: np.ndarray  # in the order of NAMES, with spreads as variances
    strengths: np.ndarray
    doubts: list[np.ndarray]  # see Likelihood.doubts
    log_likelihood: float
    converged: bool


def traits_of(design: Design) -> np.ndarray:
    """What Theta's first three multiply, and the variance of the relevance where the qrels omit a query."""
    rank, relevance = design.candidates["rank"], design.candidates["relevance"]
    unknown = relevance.isna() * relevance.var(ddof=0)
    columns = [relevance.fillna(relevance.mean()), rank_prior(rank), rank.isna(), unknown]
    return np.nan_to_num(np.column_stack(columns).astype(float))


def _relevance_variance(design: Design, traits: np.ndarray) -> float:
    """The variance of relevance about its trend with the first-stage rank."""
    labelled = traits[design.candidates["relevance"].notna()]
    trend = np.column_stack([np.ones(len(labelled)), labelled[:, 1:3]])
    return float(np.var(labelled[:, 0] - trend @ np.linalg.lstsq(trend, labelled[:, 0])[0]))


@dataclass(frozen=True)
class Units:
    """Between the judge's parameters and Theta, in which margins have a variance of 1."""

    unit: float
    largest: float  # margin, in these units

    def to_theta(self, name: str, value: float) -> float:
        if name == "saturation":
            if value * self.unit * self.largest >= 1:
                raise InputError(f"saturation={value} allows no margin as large as {self.unit * self.largest:g}")
            return float(np.arctanh(value * self.unit * self.largest) ** 2)
        if name in SPREADS:
            return (value / self.unit) ** 2 * (LOGISTIC_VARIANCE if name == "temperature" else 1)
        return value if name == "weak_bias" else value / self.unit

    def from_theta(self, name: str, value: float) -> float:
        if name in SPREADS:
            value = float(np.sqrt(value)) if value > (2 * _NOISE_FLOOR if name != "temperature" else 0) else 0.0
        if name == "saturation":
            return float(np.tanh(value) / (self.unit * self.largest))
        if name == "temperature":
            return float(value * self.unit / np.sqrt(LOGISTIC_VARIANCE))
        return float(value if name == "weak_bias" else value * self.unit)


class Problem:
    """The likelihood as a function of the free parameters: theta = base + mix @ point."""

    def __init__(self, design: Design, held: Mapping[str, float], tie_noise: bool) -> None:
        margins = design.calls["margin"].to_numpy()
        scaled = [abs(value) for name, value in held.items() if value and _POWER[NAMES.index(name)]]
        unit = float(margins.std()) if design.has_margins else 1.0
        self.design, self.units = design, Units(unit, float(np.abs(margins).max()) / unit)
        self.gauged = not design.has_margins and not scaled
        self.free = [name for name in NAMES if name not in held and not (tie_noise and name == "order_noise")]
        self.mix = np.array([[name == free for free in self.free] for name in NAMES], float)
        if tie_noise:
            self.mix[NAMES.index("order_noise")] = self.mix[NAMES.index("cycles")]
        self.base = np.array([self.units.to_theta(name, held[name]) if name in held else 0.0 for name in NAMES])
        self.base[[NAMES.index("cycles"), NAMES.index("order_noise")]] += _NOISE_FLOOR
        self.traits = traits_of(design)
        self.groups = make_batches(design, self.traits, unit)
        self._biased = not held.get("query_bias") == held.get("item_bias") == 0
        self._frozen = held.get("temperature") == 0

    def likelihood(self, groups: list[list[Batch]]) -> Likelihood:
        largest = self.units.largest if self.design.has_margins else None
        return Likelihood([batch for group in groups for batch in group], largest, self._biased, self._frozen)

    def theta(self, point: np.ndarray) -> np.ndarray:
        return self.base + self.mix @ point

    def reported(self, point: np.ndarray) -> np.ndarray:
        theta = self.theta(point)
        return theta / (_GAUGE @ theta) ** (_POWER / 2) if self.gauged else theta

    def objective(self, likelihood: Likelihood) -> Smooth:
        stiffness = self.gauged * (likelihood.prompts + 100)  # pins the one direction that changes no verdict

        def function(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, scores = likelihood(self.theta(point))
            excess = float(_GAUGE @ self.theta(point)) - 1
            return value - stiffness * excess**2 / 2, (scores.sum(axis=0) - stiffness * excess * _GAUGE) @ self.mix

        return function

    def box_and_start(self) -> tuple[Box, np.ndarray]:
        high = (
            dict.fromkeys(NAMES, 30.0) | dict.fromkeys(SPREADS, 1e3) | {"weak_bias": MAX_WEAK_BIAS, "saturation": 200.0}
        )
        low = {name: 0.0 if name in SPREADS else -value for name, value in high.items()}
        start = dict.fromkeys(NAMES, 0.0) | _START
        probe = dict.fromkeys(NAMES, 0.03)
        if self.design.has_margins:
            margins, prompts = self.design.calls["margin"].to_numpy(), self.design.prompts
            scatter = np.sum((margins - prompts["mean"].to_numpy()[self.design.calls["prompt"]]) ** 2)
            fresh = scatter / max(len(margins) - len(prompts), 1) / self.units.unit**2
            start |= {"bias": np.clip(margins.mean() / self.units.unit, -30, 30), "temperature": fresh}
            low["temperature"], probe["temperature"] = fresh / 100, fresh / 10
        else:
            low["temperature"] = _NOISE_FLOOR
        low, high, probe, start = (np.array([table[name] for name in self.free]) for table in (low, high, probe, start))
        if self.gauged:
            start = start / (_GAUGE @ self.theta(start)) ** (_POWER[[NAMES.index(name) for name in self.free]] / 2)
        return Box(low, high, probe), start


def _with_gradient(function: Callable[[np.ndarray], float]) -> Smooth:
    """For a cheap analytic function, by complex steps."""
    return lambda point: (
        float(function(point)),
        np.array([np.imag(function(point + step)) for step in 1e-20j * np.eye(len(point))]) * 1e20,
    )


def _maximise(problem: Problem, likelihood: Likelihood, box: Box, start: np.ndarray) -> Peak:
    pilot = problem.likelihood([group[::_PILOT_BATCHES] for group in problem.groups])
    if pilot.prompts > likelihood.prompts / 2:
        return climb(problem.objective(likelihood), start, box)
    rough = climb(problem.objective(pilot), start, box)
    return climb(
        problem.objective(likelihood), rough.point, box, rough.information * likelihood.prompts / pilot.prompts
    )


def _cutoff(name: str, problem: Problem, influence: np.ndarray, error: float) -> float:
    """How many standard errors an interval spans: more where queries differ more than the model allows (a sandwich)."""
    queries = problem.design.queries
    z = Z
    if queries >= 5 and error > 0:
        z *= max(1, float(np.sqrt(max(influence @ influence - influence.sum() ** 2 / queries, 0)) / error))
    if name in _OF_QUERIES and queries > 1:
        t = stats.t.ppf(stats.norm.cdf(Z), queries - 1)
        return max(z, float(np.sqrt(queries * np.log1p(t * t / (queries - 1)))))  # Student's, as a likelihood ratio
    if name == "temperature" and problem.design.has_margins:  # logistic tails make a variance less certain
        return max(z, 1.15 * Z)
    return z


def estimate(design: Design, held: Mapping[str, float], tie_noise: bool, profile: bool) -> Estimate:
    """Fit all that is not `held`. With `tie_noise`, cycles and order_noise are one parameter."""
    if held.get("temperature") == 0:  # a frozen judge's repeat says nothing new
        design = design.without_repeats()
    with jax.enable_x64():
        problem = Problem(design, held, tie_noise)
        likelihood, (box, start) = problem.likelihood(problem.groups), problem.box_and_start()
        peak = _maximise(problem, likelihood, box, start)
        value, scores = likelihood(problem.theta(peak.point))
        gauge = np.sqrt(_GAUGE @ problem.theta(peak.point)) if problem.gauged else 1.0
        strengths, doubts = likelihood.strengths() * problem.units.unit / gauge, likelihood.doubts()
        covariance = np.linalg.inv(peak.information)
        inner = np.flatnonzero((peak.point > box.low + 1e-9) & (peak.point < box.high - 1e-9))
        inner_covariance = np.linalg.inv(peak.information[np.ix_(inner, inner)])

        def limits(name: str, quantity: Smooth) -> tuple[float, float]:
            middle, gradient = quantity(peak.point)
            error = float(np.sqrt(gradient @ covariance @ gradient))
            pull = inner_covariance @ gradient[inner]
            z = _cutoff(name, problem, scores @ problem.mix[:, inner] @ pull, float(np.sqrt(pull @ gradient[inner])))
            large = len(design.calls) > _PROFILE_CALLS and (
                name not in _OF_QUERIES or design.queries > _PROFILE_QUERIES
            )
            if large or not profile:
                return middle - z * error, middle + z * error
            low, high = (reach(problem.objective(likelihood), peak, box, quantity, side) for side in (-z, z))
            return min(low, middle), max(high, middle)

        quantities = {name: _with_gradient(lambda at, i=i: problem.reported(at)[i]) for i, name in enumerate(NAMES)}
        convert = problem.units.from_theta
        values = {name: convert(name, quantities[name](peak.point)[0]) for name in NAMES} | dict(held)
        intervals = {}
        for name in problem.free:
            low, high = limits(name, quantities[name])
            intervals[name] = convert(name, low), convert(name, high)
        if tie_noise:
            intervals["order_noise"] = intervals["cycles"]
        if "signal" in problem.free:
            spread = np.sqrt(_relevance_variance(design, problem.traits))

            def correlation(point: np.ndarray) -> float:
                theta = Theta(*problem.theta(point))
                return theta.signal * spread / np.sqrt((theta.signal * spread) ** 2 + theta.misread + 1e-12)  # pyright: ignore[reportReturnType]

            ends = [correlation(peak.point), *limits("trust", _with_gradient(correlation))]
            middle, low, high = (float(np.clip(end, 0, 1) ** 2) for end in ends)
            values["trust"], intervals["trust"] = middle, (low, high)
    slopes = np.array([quantities[name](peak.point)[1] for name in NAMES])
    value -= design.has_margins * len(design.calls) * np.log(problem.units.unit)
    return Estimate(values, intervals, slopes @ covariance @ slopes.T, strengths, doubts, float(value), peak.converged)
