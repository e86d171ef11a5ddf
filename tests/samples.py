"""Judgements from a known synthetic judge: what checks and benchmarks of `calibrate` fit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from duelrank.sim.calibration.design import make_design
from duelrank.sim.calibration.fit import LOGISTIC_VARIANCE, VARIANCE_WEIGHTS
from duelrank.sim.calibration.imitate import imitator


class Labels(NamedTuple):
    run: pd.DataFrame
    qrels: pd.DataFrame


def synthetic_sample(
    parameters: Mapping[str, float],
    queries: int,
    n: int = 12,
    prompts: int | None = None,
    repeats: int = 1,
    has_margins: bool = True,
    seed: int = 0,
) -> tuple[pd.DataFrame, Labels]:
    """A judgements table and its world. Each query has all ordered pairs of n candidates, or `prompts` of them."""
    random = np.random.default_rng(seed)
    query_id, doc_id = np.indices((queries, n)).reshape(2, -1).astype(str)
    ranks = np.sort(random.random((queries, max(n, 100))).argsort()[:, :n]).ravel() + 1
    grades = random.binomial(3, 0.55 / ranks**0.25)
    candidates = pd.DataFrame({"query_id": query_id, "doc_id": doc_id})
    labels = Labels(candidates.assign(rank=ranks), candidates.assign(relevance=grades))

    ordered = n * (n - 1)
    chosen = np.array([random.choice(ordered, prompts or ordered, replace=False) for _ in range(queries)])
    first, step = np.divmod(chosen.repeat(repeats), n - 1)
    query = np.arange(queries).repeat(len(first) // queries)
    table = pd.DataFrame({"query_id": query, "first": first, "second": (first + step + 1) % n}).astype(str)
    design = make_design(table.assign(margin=0.0), has_margins, *labels)
    table["margin"] = imitator(design, parameters)(seed)
    table.attrs["has_margins"] = has_margins
    return table, labels


def in_verdict_units(parameters: Mapping[str, float]) -> dict[str, float]:
    """The same judge in the unit that a fit to its verdicts reports."""
    variance = sum(weight * parameters.get(name, 0) ** 2 for name, weight in VARIANCE_WEIGHTS.items())
    variance += (LOGISTIC_VARIANCE - 1) * parameters.get("temperature", 0) ** 2
    return {name: value / (1 if name == "weak_bias" else variance**0.5) for name, value in parameters.items()}
