"""The synthetic judge as a linear Gaussian model, with everything that is drawn for a query integrated out.

A pair's own noise (C and S) is a 2 x 2 covariance. A query's e, u and w cost one Cholesky factorisation of side 2n + 1.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from .design import Batch

TINY = 1e-10  # keeps the slope of a square root finite at a variance of 0


class Theta(NamedTuple):
    """The parameters as fitted, each with one copy per query. Spreads are variances, so that 0 is a smooth edge."""

    signal: Array
    lexical: Array
    unranked: Array  # the strength of a candidate outside the run, where others have lexical * prior
    bias: Array
    weak_bias: Array
    misread: Array
    query_bias: Array
    item_bias: Array
    cycles: Array
    order_noise: Array
    temperature: Array  # the variance of one call's noise
    saturation: Array  # (saturation * the largest margin before saturating) ** 2


class Posterior(NamedTuple):
    log_density: Array  # of the readings, in all
    surrogate: Array  # has the gradient of log_density, by Fisher's identity
    surprise: Array  # [pairs, 2] a reading less its mean given all the others
    variance: Array  # [pairs, 2] its variance given all the others
    strengths: Array  # [queries, n]
    doubts: Array  # [queries, n, n] their covariance, as a share of the prior's


def _pair_weights(theta: Theta, query: Array, asked: Array, noise: Array) -> tuple[Array, Array]:
    """The 2 x 2 precision of each pair's readings given its candidates, and the log of all their normalisers."""
    own = jnp.where(asked, 1 / ((theta.cycles + theta.order_noise)[query, None] + noise), 0.0)
    shared = (theta.order_noise - theta.cycles)[query]
    cross = -shared * own[:, 0] * own[:, 1]
    free = 1 + shared * cross
    weight = jnp.stack([own[:, 0], cross, cross, own[:, 1]], axis=1).reshape(-1, 2, 2) / free[:, None, None]
    return weight, (jnp.log(jnp.where(asked, own / (2 * jnp.pi), 1.0)).sum() - jnp.log(free).sum()) / 2


def _times(left: Array, right: Array) -> Array:
    """Products of many tiny matrices: XLA fuses this, and would call BLAS for each of `left @ right`."""
    return sum(left[:, :, inner, None] * right[:, None, inner] for inner in range(left.shape[2]))  # pyright: ignore[reportReturnType]


def condition(theta: Theta, batch: Batch, reading: Array, noise: Array, biased: bool) -> Posterior:
    """Condition on a reading of each asked prompt's frozen margin, whose error has the variance `noise`.

    With `biased` false, query_bias and item_bias are taken to be 0, which leaves u and w out.
    """
    traits, query, ends = batch.traits, batch.query, batch.ends
    (queries, n, _), asked = traits.shape, batch.calls > 0
    trend = (traits[..., :3] * jnp.stack([theta.signal, theta.lexical, theta.unranked], axis=1)[:, None]).sum(axis=2)
    spread = jnp.sqrt(theta.misread[:, None] + TINY + traits[..., 3] * theta.signal[:, None] ** 2)

    # A pair's two margins are mean + load @ (the standard normals at `latent`) + its own noise.
    lean = jnp.array([[1.0, -1.0], [-1.0, 1.0]]) - theta.weak_bias[query, None, None]
    mean = theta.bias[query, None] + (lean * trend[query[:, None], ends][:, None]).sum(axis=2)
    load, latent, size = lean * spread[query[:, None], ends][:, None], ends, n
    if biased:
        position = jnp.sqrt(jnp.stack([theta.item_bias, theta.item_bias, theta.query_bias], axis=1) + TINY)
        load = jnp.concatenate([load, position[query, None].repeat(2, axis=1)], axis=2)
        latent, size = jnp.column_stack([ends, n + ends, jnp.full_like(query, 2 * n)]), 2 * n + 1
    in_vector, in_matrix = (query[:, None], latent), (query[:, None, None], latent[:, :, None], latent[:, None, :])
    weight, log_norm = _pair_weights(theta, query, asked, noise)

    weighted = jax.lax.stop_gradient(_times(load.mT, weight))
    pull = jnp.zeros((queries, size)).at[in_vector].add((weighted * (reading - mean)[:, None]).sum(axis=2))
    identity = jnp.broadcast_to(jnp.eye(size), (queries, size, size))
    pull, precision = jax.lax.stop_gradient((pull, identity.at[in_matrix].add(_times(weighted, load))))
    root = jax.lax.linalg.cholesky(precision, symmetrize_input=False)
    inverse_root = solve_triangular(root, identity, lower=True)
    white = (inverse_root * (inverse_root * pull[:, None]).sum(axis=2, keepdims=True)).sum(axis=1)

    doubts = inverse_root.mT @ inverse_root
    covariance = _times(_times(load, doubts[in_matrix]), load.mT)
    residual = reading - mean - (load * white[in_vector][:, None]).sum(axis=2)
    weighed = (weight * residual[:, None]).sum(axis=2)
    fit = log_norm - (residual * weighed).sum() / 2
    unexplained = jnp.diagonal(weight - _times(_times(weight, covariance), weight), axis1=1, axis2=2)
    variance = 1 / jnp.where(asked, unexplained, 1.0)
    return Posterior(
        log_density=fit - (white**2).sum() / 2 - jnp.log(jnp.diagonal(root, axis1=1, axis2=2)).sum(),
        surrogate=fit - (weight * covariance).sum() / 2,
        surprise=weighed * variance,
        variance=variance,
        strengths=trend + spread * white[:, :n],
        doubts=doubts[:, :n, :n],
    )
