"""A real judge beside its fitted twin, on the same prompts."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from ...support.errors import InputError
from ..stats import ratio
from .calibrate import fit_design
from .design import Design
from .fit import Fit
from .imitate import imitator

_SIMULATED_CALLS = 1_000_000
_MOST_DRAWS = 200
_BINS = 24
_WIDEST_GAP = 3  # wider gaps in grade count with this one


def cross_fits(design: Design, folds: int, fixed: Mapping[str, float] | None = None) -> Iterator[tuple[list[str], Fit]]:
    """Each fold's query ids, and a fit to all the other queries."""
    query_ids = design.candidates["query_id"].unique().tolist()
    if not 2 <= folds <= len(query_ids):
        raise InputError(f"folds must be from 2 to the number of queries, {len(query_ids)}, not {folds}")
    for fold in range(folds):
        held_out = query_ids[fold::folds]
        yield held_out, fit_design(design.only(set(query_ids) - set(held_out)), fixed, profile=False)


def compare(design: Design, fits: list[tuple[list[str], Fit]], seed: int = 0) -> pd.DataFrame:
    """Columns statistic, level, count, real (with low and high, its 95% interval over queries) and simulated.

    Each fit answers the prompts of the queries that it comes with.
    """
    edges = np.histogram_bin_edges(design.calls["margin"], _BINS) if design.has_margins else None
    draws = int(np.clip(_SIMULATED_CALLS // len(design.calls), 2, _MOST_DRAWS))
    real, simulated = [], []
    for number, (query_ids, fit) in enumerate(fits):
        part = design.only(query_ids)
        answer = imitator(part, fit.uncertainty.judge(), fit.uncertainty.values()["unranked"])
        tally = _Tally(part, edges)
        real.append(tally(part.calls["margin"].to_numpy()))
        seeds = np.random.SeedSequence([seed, number]).generate_state(draws).tolist()
        simulated.extend(tally(answer(own)) for own in seeds)
    rows = []
    for key in real[0]:
        hits, counts = np.concatenate([part[key] for part in real], axis=1)
        twin_hits, twin_counts = sum(part[key].sum(axis=1) for part in simulated)  # pyright: ignore[reportGeneralTypeIssues]
        if counts.any():
            share = ratio(np.arange(len(hits)), hits, counts)
            ends = np.clip([share.low, share.high], 0, 1)
            rows.append((*key, int(counts.sum()), float(share.mean), *ends, twin_hits / (twin_counts or np.nan)))
    return pd.DataFrame(rows, columns=["statistic", "level", "count", "real", "low", "high", "simulated"])


class _Tally:
    """From a margin for each call to each statistic's hits and chances, by query."""

    def __init__(self, design: Design, edges: np.ndarray | None) -> None:
        self.design, self.edges = design, edges
        self.query = design.candidates["query"].to_numpy()
        self.first, self.second = design.prompts[["first", "second"]].to_numpy().T
        self.prompt = design.calls["prompt"].to_numpy()
        self.earliest = np.unique(self.prompt, return_index=True)[1]
        self.repeats = np.setdiff1d(np.arange(len(self.prompt)), self.earliest)
        by_pair = np.argsort(design.prompts["pair"].to_numpy(), kind="stable")
        twice = np.flatnonzero(np.diff(design.prompts["pair"].to_numpy()[by_pair]) == 0)
        self.forward, self.backward = by_pair[twice], by_pair[twice + 1]
        relevance = design.candidates["relevance"].to_numpy()
        self.gap = np.nan_to_num(relevance[self.first] - relevance[self.second])

    def __call__(self, margins: np.ndarray) -> dict[tuple[str, float | None], np.ndarray]:
        answer = margins[self.earliest]
        repeated = self.prompt[self.repeats]
        tallies: dict[tuple[str, float | None], np.ndarray] = {
            ("flip rate", None): self._count(self.forward, answer[self.forward] * answer[self.backward] > 0),
            ("prefers first", None): self._count(self.prompt, margins > 0),
            ("cyclic triples", None): self._triples(answer),
            ("changed repeats", None): self._count(repeated, (margins[self.repeats] > 0) != (answer[repeated] > 0)),
        }
        for gap in range(1, _WIDEST_GAP + 1):
            apart = np.flatnonzero(np.minimum(np.ceil(np.abs(self.gap)), _WIDEST_GAP) == gap)
            tallies["accuracy", gap] = self._count(apart, answer[apart] * self.gap[apart] > 0)
        if self.edges is not None:
            cells = self.edges[1:-1].searchsorted(margins) * self.design.queries + self.query[self.first[self.prompt]]
            counts = np.bincount(cells, minlength=_BINS * self.design.queries).reshape(_BINS, -1)
            for centre, count in zip((self.edges[:-1] + self.edges[1:]) / 2, counts, strict=True):
                tallies["margins", centre] = np.stack([count, counts.sum(axis=0)])
        return tallies

    def _count(self, prompts: np.ndarray, hits: np.ndarray) -> np.ndarray:
        query = self.query[self.first[prompts]]
        return np.stack([np.bincount(query, weights, self.design.queries) for weights in (hits, None)])

    def _triples(self, answer: np.ndarray) -> np.ndarray:
        """A pair's winner is read from both of its orders; one whose verdicts flip has none."""
        shown = sparse.csr_array((answer, (self.first, self.second)), shape=(len(self.query),) * 2)
        beats = ((shown - shown.T) > 0).astype(np.int32)
        two_steps = beats @ beats
        cyclic, transitive = (two_steps * beats.T).sum(axis=1) / 3, (two_steps * beats).sum(axis=1)
        counts = [np.bincount(self.query, weights) for weights in (cyclic, cyclic + transitive)]
        return np.stack(counts).round()
