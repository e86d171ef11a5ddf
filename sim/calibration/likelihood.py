"""The likelihood of margins and of verdicts under the synthetic judge, and its gradient for each query.

Margins are read directly. Verdicts are turned into Gaussian readings by expectation propagation (Minka, 2001).
Which prompts were asked does not enter: a choice that depends only on earlier answers leaves the likelihood alone.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import log_ndtr, logsumexp
from jax.scipy.stats import norm

from .design import Batch
from .fit import LOGISTIC_VARIANCE
from .gaussian import TINY, Theta, condition

_NODES = 32
_VAGUE = 1e-7  # the precision of a reading that says nothing
_MAX_SWEEPS = 60
_SETTLED = 0.01  # the change in the gradient at which propagation stops, in standard deviations of the gradient


class Evaluation(NamedTuple):
    log_likelihood: Array
    scores: Array  # [queries, parameters]
    strengths: Array  # [queries, n]
    doubts: Array  # [queries, n, n]
    sites: Array | None  # [2, pairs, 2] each verdict's reading, as precision and precision * value


def _copies(theta: Array, batch: Batch) -> Theta:
    return Theta(*jnp.broadcast_to(theta, (len(batch.candidate), len(theta))).T)


def _unsaturate(margin: Array, saturation: Array, largest: float) -> tuple[Array, Array]:
    """The margin before it saturated, and the log of that map's slope."""
    rate = jnp.tanh(jnp.sqrt(saturation + 1e-8)) / largest
    return jnp.arctanh(rate * margin) / rate, -jnp.log1p(-((rate * margin) ** 2))


@partial(jax.jit, static_argnames="biased")
def _margins(theta: Array, batch: Batch, largest: float, biased: bool) -> Evaluation:
    calls, prompt, query = batch.calls, batch.prompt, batch.query

    def mean(values: Array) -> Array:
        return jax.ops.segment_sum(values, prompt, calls.size).reshape(calls.shape) / jnp.maximum(calls, 1)

    def evaluate(theta: Theta) -> tuple[Array, tuple[Array, Array, Array]]:
        margin, log_slope = _unsaturate(batch.margin, theta.saturation[query[prompt // 2]], largest)
        reading, fresh = mean(margin), theta.temperature[query, None]
        posterior = condition(theta, batch, reading, fresh / jnp.maximum(calls, 1), biased)
        # Repeats about their mean. A normal stands in for the logistic: its variance is estimated without bias.
        scatter = calls * mean((margin - reading.ravel()[prompt]) ** 2)
        fresh = jnp.where(calls > 1, fresh, 1.0)
        repeats = (calls - 1) * jnp.log(2 * jnp.pi * fresh) + scatter / fresh + jnp.log(jnp.maximum(calls, 1))
        rest = log_slope.sum() - jnp.where(calls > 1, repeats, 0.0).sum() / 2
        return posterior.surrogate + rest, (posterior.log_density + rest, posterior.strengths, posterior.doubts)

    scores, (value, strengths, doubts) = jax.grad(evaluate, has_aux=True)(_copies(theta, batch))
    return Evaluation(value, jnp.stack(scores, axis=1), strengths, doubts, None)


def _frozen_verdicts(mean: Array, variance: Array, wins: Array) -> tuple[Array, Array, Array]:
    """For a normal margin: the log probability of its sign, and its mean and variance given that sign."""
    sign, spread = jnp.where(wins > 0, 1.0, -1.0), jnp.sqrt(variance)
    z = sign * mean / spread
    log_probability = log_ndtr(z)
    hazard = jnp.exp(norm.logpdf(z) - log_probability)
    return log_probability, mean + sign * spread * hazard, variance * (1 - hazard * (hazard + z))


def _fresh_verdicts(
    mean: Array, variance: Array, wins: Array, calls: Array, temperature: Array
) -> tuple[Array, Array, Array]:
    """The same, given `wins` out of `calls` under logistic noise.

    The integrand can be a sharp step on a wide normal, so the nodes lie evenly in arcsinh about the step.
    """
    won, lost = wins + 0.5, calls - wins + 0.5
    step, width = temperature * jnp.log(won / lost), temperature * jnp.sqrt(1 / won + 1 / lost)
    reach = jnp.abs(step - mean) + width
    peak = mean + jnp.clip(variance * (wins - calls * jax.nn.sigmoid(mean / temperature)) / temperature, -reach, reach)
    width += jnp.sqrt(variance) * ((peak - step) ** 2 / (12 * variance)) ** 2  # a step out in the tail needs no care
    low, high = (jnp.arcsinh((peak + side * jnp.sqrt(variance) - step) / width) for side in (-6.5, 6.5))
    spacing = (high - low) / (_NODES - 1)
    growth = jnp.exp(low + spacing * jnp.arange(_NODES)[:, None, None])
    x, size = step + width * (growth - 1 / growth) / 2, spacing * width * (growth + 1 / growth) / 2
    x, size = jax.lax.stop_gradient((x, size))
    log_mass = wins * x / temperature - calls * jax.nn.softplus(x / temperature) - (x - mean) ** 2 / (2 * variance)
    log_total = logsumexp(log_mass, axis=0, b=size)
    share = size * jnp.exp(log_mass - log_total)
    centre = (share * x).sum(axis=0)
    return log_total - jnp.log(2 * jnp.pi * variance) / 2, centre, (share * (x - centre) ** 2).sum(axis=0)


@partial(jax.jit, static_argnames=("biased", "frozen"))
def _verdicts(theta: Array, batch: Batch, sites: Array, damping: float, biased: bool, frozen: bool) -> Evaluation:
    """One parallel sweep. Once the sites have settled, the gradient at fixed sites is the whole gradient."""
    calls, wins, query = batch.calls, batch.wins, batch.query
    reading, noise = sites[1] / sites[0], 1 / sites[0]

    def evaluate(theta: Theta) -> tuple[Array, Evaluation]:
        posterior = condition(theta, batch, reading, noise, biased)
        mean, variance = jax.lax.stop_gradient((reading - posterior.surprise, posterior.variance - noise))
        mean, variance = jnp.where(calls > 0, mean, 0.0), jnp.where(calls > 0, jnp.maximum(variance, 1e-7), 1.0)
        if frozen:
            log_probability, new_mean, new_variance = _frozen_verdicts(mean, variance, wins)
        else:
            temperature = jnp.sqrt((theta.temperature + TINY) / LOGISTIC_VARIANCE)[query, None]
            log_probability, new_mean, new_variance = _fresh_verdicts(mean, variance, wins, calls, temperature)
        precision = jnp.maximum(1 / new_variance - 1 / variance, _VAGUE)
        matched = jnp.stack([precision, new_mean * precision + (new_mean - mean) / variance])
        log_reading = norm.logpdf(posterior.surprise, scale=jnp.sqrt(posterior.variance))
        value = posterior.log_density + jnp.where(calls > 0, log_probability - log_reading, 0.0).sum()
        surrogate = posterior.surrogate + jnp.where(calls > 0, log_probability, 0.0).sum()
        damped = matched + damping * (sites - matched)
        return surrogate, Evaluation(value, value, posterior.strengths, posterior.doubts, damped)

    scores, result = jax.grad(evaluate, has_aux=True)(_copies(theta, batch))
    return result._replace(scores=jnp.stack(scores, axis=1))


class Likelihood:
    """The log likelihood of some batches, as a function of a vector in Theta's order. Use under jax.enable_x64()."""

    def __init__(self, batches: list[Batch], largest_margin: float | None, biased: bool, frozen: bool) -> None:
        """`largest_margin` is None for verdicts."""
        self.batches = jax.device_put(batches)
        self.largest_margin, self.biased, self.frozen = largest_margin, biased, frozen
        self.prompts = sum(np.count_nonzero(batch.calls) for batch in batches)
        self._latest: list[Evaluation] = []
        self._sites = [np.multiply.outer([_VAGUE, 0], np.ones(np.shape(batch.calls))) for batch in batches]

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The log likelihood, and its gradient for each query."""
        if self.largest_margin is None:
            return self._propagate(theta)
        return self._total([_margins(theta, batch, self.largest_margin, self.biased) for batch in self.batches])

    def strengths(self) -> np.ndarray:
        """The posterior mean of every candidate's strength, at the latest call."""
        rows = np.concatenate([np.ravel(batch.candidate) for batch in self.batches])
        strengths = np.concatenate([np.ravel(result.strengths) for result in self._latest])
        return strengths[np.argsort(rows)[np.count_nonzero(rows < 0) :]]

    def doubts(self) -> list[np.ndarray]:
        """For each query, the posterior covariance of its strengths as a share of the prior's, at the latest call."""
        by_first_row = {}
        for batch, result in zip(self.batches, self._latest, strict=True):
            for rows, doubts in zip(np.asarray(batch.candidate), np.asarray(result.doubts), strict=True):
                if size := np.count_nonzero(rows >= 0):
                    by_first_row[rows[0]] = doubts[:size, :size]
        return [by_first_row[row] for row in sorted(by_first_row)]

    def _total(self, results: list[Evaluation]) -> tuple[float, np.ndarray]:
        self._latest = results
        value = sum(float(result.log_likelihood) for result in results)
        return value, np.concatenate([result.scores for result in results])

    def _propagate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        sites, damping = self._sites, 0.15
        value, scores, last_change = -np.inf, np.zeros(1), np.inf
        for sweep in range(_MAX_SWEEPS):
            results = [
                _verdicts(theta, batch, site, damping, self.biased, self.frozen)
                for batch, site in zip(self.batches, sites, strict=True)
            ]
            sites, last_value, last_scores = [result.sites for result in results], value, scores
            value, scores = self._total(results)
            if not np.isfinite(value):
                return value, scores
            spread = np.sqrt((scores**2).sum(axis=0) + 1)
            change = np.abs((scores - last_scores).sum(axis=0) / spread).max()
            if change < _SETTLED * (1 - damping) and abs(value - last_value) < _SETTLED:
                break
            if sweep > 3 and change > last_change:  # parallel updates are overshooting
                damping = min(damping + 0.15, 0.75)
            last_change = change
        self._sites = sites
        return value, scores
