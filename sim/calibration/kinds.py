"""Fitting how a judge answers single prompts and sets, given how it answers pairs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...oracles.judges.presets import USUAL_SHARING
from .glimpse import Glimpse, Groups
from .imitate import Imitation
from .matching import Matched, Matching, Statistics, Term, draws_for

_SHARING_SPREAD = 0.3
_SIZE = Term(0.0, 0.5, 0.15, power=0)  # of misreadings, against those in pairs
_ANY_SIZE = _SIZE._replace(spread=1.5)
_LITTLE_MISREADING = 0.5


class _Prompts(ABC):
    """Prompts of one kind, beside what the pairs show of their candidates. `shown` is rows of `Design.others`."""

    def __init__(self, glimpse: Glimpse, shown: Any) -> None:
        keys = ["query_id", "doc_id"]
        everyone: Any = pd.concat([glimpse.candidates, shown], join="inner")
        everyone = everyone.drop_duplicates(keys).sort_values(keys)
        everyone["query"] = everyone.groupby("query_id").ngroup()
        index = pd.MultiIndex.from_frame(everyone[keys])
        # In an order that owes nothing to the file's.
        spelling = shown["prompt"].map(shown.groupby("prompt")["doc_id"].agg("\n".join))
        shown = shown.assign(spelling=spelling).sort_values(["query_id", "spelling", "prompt"], kind="stable")
        self._paired = index.get_indexer(pd.MultiIndex.from_frame(glimpse.candidates.filter(keys)))
        self._rows = index.get_indexer(pd.MultiIndex.from_frame(shown[keys]))
        self.glimpse, self.scores, self.grade = glimpse, shown["score"].to_numpy()[None], shown["relevance"].to_numpy()
        self.calls, self.queries = (Groups(pd.factorize(shown[name])[0]) for name in ("prompt", "query_id"))
        self._imitation, self._count = Imitation(everyone, self._rows, self.calls.sizes), len(everyone)
        self.draws = draws_for(len(everyone) + len(shown))
        self._noise = glimpse.noises(self.draws)[0]

    @abstractmethod
    def statistics(self, scores: np.ndarray, departures: np.ndarray) -> Statistics:
        """Both are [draw, shown]. A departure is what the pairs show of the candidate's misreading."""

    def fit(self, terms: Mapping[str, Term], start: Mapping[str, float], free: Collection[str]) -> Matched:
        def simulated(values: Mapping[str, float], draws: int) -> Statistics:
            strengths, scores = self._imitation(values, draws)
            return seen(scores, self.glimpse.blurred(strengths[:, self._paired]) + self._noise[:draws])

        def seen(scores: np.ndarray, found: np.ndarray) -> Statistics:
            departures = np.zeros((len(scores), self._count))
            departures[:, self._paired] = found
            each = self.statistics(scores, departures[:, self._rows])
            return {name: values * self.queries.weights for name, values in each.items()}

        terms = {name: term for name, term in terms.items() if name in free}
        return Matching(seen(self.scores, self.glimpse.real[None]), simulated, self.draws, terms, start).solve()


class _Singles(_Prompts):
    def __init__(self, glimpse: Glimpse, shown: Any, has_margins: bool) -> None:
        super().__init__(glimpse, shown)
        self.has_margins, self.size = has_margins, float(self.scores.std()) if has_margins else 1.0

    def statistics(self, scores: np.ndarray, departures: np.ndarray) -> Statistics:
        queries, scores = self.queries, scores / self.size if self.has_margins else np.sign(scores)
        about_real = scores - self.scores.mean() / self.size
        level, within, top = queries.mean(about_real), queries.centred(scores), queries.top(scores, 0.02)
        return {
            "level": level,
            "unlike in level": abs(level),
            "spread": queries.mean(abs(within)),
            "grade": queries.mean(within * self.grade),
            "grade, across queries": level * (queries.mean(self.grade) - self.grade.mean()),
            "shared": queries.mean(within * departures),
            "top's grade": queries.mean(top * queries.centred(self.grade)) / queries.mean(top),
        }


class _Sets(_Prompts):
    def statistics(self, scores: np.ndarray, departures: np.ndarray) -> Statistics:
        """Only of the winners, since a server may give no score to those far behind."""
        calls = self.calls
        won = 1.0 * (scores == calls.each(np.maximum.reduceat(scores, calls.starts, axis=1)))
        won = calls.centred(won / calls.each(calls.sum(won)))
        return {"grade": self.queries.mean(won * self.grade), "shared": self.queries.mean(won * departures)}


def fit_singles(
    glimpse: Glimpse, shown: pd.DataFrame, has_margins: bool, start: Mapping[str, float], free: Collection[str]
) -> Matched:
    singles, unit = _Singles(glimpse, shown, has_margins), glimpse.unit
    scale = singles.size / unit if "single_scale" in free else start["single_scale"]
    terms = {
        "single_shared": Term(USUAL_SHARING["single_shared"], _SHARING_SPREAD, 0.1),
        "single_misread": _SIZE,
        "single_bias": Term(0.0, 3 * unit, 0.1 * unit),
        "single_query_bias": Term(0.0, unit**2, 0.1 * unit**2, power=2),
        "single_scale": Term(np.log(scale), 2.0, 0.05, power=0),
    }
    start = {**start, "single_scale": scale}
    found = singles.fit(terms, start, free)
    # Asked once, noise looks like a misreading. It shows only where even the pairs' noise is too much error.
    if {"single_misread", "single_noise"} <= set(free) and found.measured["single_misread"][1] < _LITTLE_MISREADING:
        start |= {name: row[1] for name, row in found.measured.items()}
        return singles.fit(terms | {"single_misread": _ANY_SIZE, "single_noise": _ANY_SIZE}, start, free)
    return found


def fit_sets(glimpse: Glimpse, shown: pd.DataFrame, start: Mapping[str, float], free: Collection[str]) -> Matched:
    terms = {"set_shared": Term(USUAL_SHARING["set_shared"], _SHARING_SPREAD, 0.1), "set_misread": _SIZE}
    return _Sets(glimpse, shown).fit(terms, start, free)
