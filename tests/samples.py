"""Judgements from a known synthetic judge: what checks and benchmarks of `calibrate` fit."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from duelrank.sim.calibration.design import make_design
from duelrank.sim.calibration.fit import FURTHER, LOGISTIC_VARIANCE, VARIANCE_WEIGHTS
from duelrank.sim.calibration.imitate import Imitation, imitator

SHAPED = {
    **{"first_grade": 0.6, "grade_share": 0.3, "top_misread": 0.1},
    **{"query_spread": 0.3, "skew": 0.5, "query_skew": 0.6},
}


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


def with_other_prompts(
    table: pd.DataFrame, labels: Labels, parameters: Mapping[str, float], size: int, each: int, seed: int = 0
) -> pd.DataFrame:
    """A `synthetic_sample` of this seed, and `each` prompts a query of this size, which the same judge answers."""
    candidates, random = make_design(table.iloc[:, :4].dropna(), True, *labels).candidates, np.random.default_rng(seed)
    rows = candidates.groupby("query").indices.values()
    shown = np.array([random.choice(own, size, replace=False) for own in rows for _ in range(each)])
    scores = Imitation(candidates, shown.ravel(), np.full(len(shown), size))(parameters, 1, seed)[1]
    cells = {"shown": candidates["doc_id"].to_numpy()[shown], "scores": scores.reshape(shown.shape)}
    others = {name: list(map(json.dumps, own.tolist())) for name, own in cells.items()}
    return pd.concat([table, pd.DataFrame({"query_id": candidates["query_id"].to_numpy()[shown[:, 0]], **others})])


def in_verdict_units(parameters: Mapping[str, float]) -> dict[str, float]:
    """The same judge in the unit that a fit to its verdicts reports."""
    variance = sum(weight * parameters.get(name, 0) ** 2 for name, weight in VARIANCE_WEIGHTS.items())
    variance += (LOGISTIC_VARIANCE - 1) * parameters.get("temperature", 0) ** 2
    unitless = {"weak_bias", *FURTHER} - {"single_bias", "single_query_bias"}
    return {name: value / (1 if name in unitless else variance**0.5) for name, value in parameters.items()}
