"""What a sample of pairs shows of the strengths, and the arithmetic of statistics over its queries.

The likelihood's posterior mean is the plain trend, plus a linear blur of the strengths' departures from it, plus noise.
So a twin's strengths can be blurred in the same way, and then set beside the real judge's.
"""

import numpy as np
import pandas as pd

from .design import Design
from .estimate import Estimate, traits_of

_TOP_SHARE = 0.08  # the best 8 of 100 have about the mean rank that NDCG@10's discounts do
_HALF_WEIGHT = 25  # candidates. More of them tell less and less, since the queries themselves differ


class Groups:
    """Columns that lie in runs, one for each group. Values are [..., column]."""

    def __init__(self, labels: np.ndarray) -> None:
        self.starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
        self.sizes = np.diff(self.starts, append=len(labels))
        self.weights = self.sizes / (self.sizes + _HALF_WEIGHT)
        # Groups of one size, and their columns as [group, place].
        self.stacks = [
            (members := np.flatnonzero(self.sizes == size), self.starts[members, None] + np.arange(size))
            for size in np.unique(self.sizes)
        ]

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.sizes.astype(values.dtype)

    def each(self, by_group: np.ndarray) -> np.ndarray:
        return by_group.repeat(self.sizes, axis=-1)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.each(self.mean(values))

    def top(self, values: np.ndarray, softness: float) -> np.ndarray:
        """Each column's chance of being among its group's best, after logistic noise of this scale."""
        border = np.empty((len(values), len(self.sizes)), values.dtype)
        for members, columns in self.stacks:
            best = max(round(_TOP_SHARE * columns.shape[1]), 1)
            border[:, members] = np.sort(values[:, columns])[..., -best - 1 :][..., :2].mean(axis=2)
        return (1 + np.tanh((values - self.each(border)) / (2 * softness))) / 2


class Glimpse:
    """Of the queries that have grades. Strengths are in `unit`s, their spread within a query, and single precision."""

    def __init__(self, design: Design, plain: Estimate) -> None:
        graded, values = design.candidates["relevance"].notna().to_numpy(), plain.values
        self.candidates: pd.DataFrame = design.candidates.loc[graded].reset_index(drop=True)
        doubts = [plain.doubts[query] for query in self.candidates["query"].unique()]
        self.candidates["query"] = self.candidates.groupby("query").ngroup()
        self.queries, self.has_margins = Groups(self.candidates["query"].to_numpy()), design.has_margins
        traits = traits_of(design)[graded, :3]
        trend = traits @ [values["signal"], values["lexical"], values["unranked"]]
        self.unit = float(np.hypot(values["misread"], self.queries.centred(trend).std()))
        self.grade, self.prior, self.unranked = np.ascontiguousarray(traits.T, np.float32)
        self.trend = (trend / self.unit).astype(np.float32)
        self.real = ((plain.strengths[graded] - trend) / self.unit).astype(np.float32)  # departures from the trend
        self._misread = values["misread"] / self.unit
        axes = [np.linalg.eigh(np.array([doubts[query] for query in members])) for members, _ in self.queries.stacks]
        self._axes = [(unseen.clip(0, 1)[:, None], vectors) for unseen, vectors in axes]
        self._blur = [((vectors * (1 - unseen)) @ vectors.mT).astype(np.float32) for unseen, vectors in self._axes]

    def blurred(self, strengths: np.ndarray) -> np.ndarray:
        """The departures that the likelihood would find in a judge with these strengths, before its noise."""
        return self._times(self._blur, (strengths / self.unit).astype(np.float32) - self.trend)

    def noises(self, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the noise in a posterior mean, and of what the posterior leaves open about that mean."""
        normals = np.random.default_rng(0).standard_normal((2, draws, len(self.trend)), np.float32)
        noise = [(vectors * np.sqrt(unseen * (1 - unseen))) @ vectors.mT for unseen, vectors in self._axes]
        doubt = [(vectors * np.sqrt(unseen)) @ vectors.mT for unseen, vectors in self._axes]
        return self._misread * self._times(noise, normals[0]), self._misread * self._times(doubt, normals[1])

    def _times(self, matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        result = np.empty_like(values)
        for matrix, (_, columns) in zip(matrices, self.queries.stacks, strict=True):
            result[:, columns] = (values[:, columns].swapaxes(0, 1) @ matrix).swapaxes(0, 1)
        return result
