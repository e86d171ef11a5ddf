"""Fitting the shape of a judge's strengths, which the likelihood takes for a line with normal errors."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from ...oracles.judges.presets import SHAPE
from .glimpse import Glimpse, Groups
from .imitate import Imitation
from .matching import Matched, Matching, Statistics, Term, draws_for

# Centred near what four models show on TREC DL 2019, and wide enough to allow 0.
_PRIORS = {
    "first_grade": Term(0.3, 0.5, 0.1),
    "grade_share": Term(0.2, 0.2, 0.04),
    "top_misread": Term(0.04, 0.06, 0.02),
    "query_spread": Term(0.04, 0.05, 0.015, power=2),
    "skew": Term(0.3, 0.5, 0.08),
    "query_skew": Term(0.2, 0.6, 0.08, power=2),
}
TREND = ("signal", "lexical", "unranked", "misread")
_PLAIN_ODDS = 19  # at which 95% of the posterior is the plain model


class _Shapes:
    """Statistics of a draw from the likelihood's posterior.

    If the plain model is true, such a draw is one from the prior, for verdicts and adaptive samples too.
    """

    def __init__(self, glimpse: Glimpse) -> None:
        self.glimpse, queries = glimpse, glimpse.queries
        self.draws = draws_for(len(glimpse.trend))
        self._noise, self._doubt = glimpse.noises(self.draws)
        self.imitation = Imitation(glimpse.candidates, np.zeros(0, int), np.zeros(0, int))
        traits = {"grade": glimpse.grade, "relevant": glimpse.grade.clip(max=1), "prior": glimpse.prior}
        self._traits = {name: queries.centred(own) for name, own in (traits | {"unranked": glimpse.unranked}).items()}
        cells = glimpse.candidates["query"].to_numpy() + 1j * np.floor(glimpse.grade + 0.5)
        self._by_grade = np.argsort(cells, kind="stable")
        self._grades = Groups(cells[self._by_grade])
        self._grades_by_query = Groups(cells[self._by_grade][self._grades.starts].real)

    def real(self) -> Statistics:
        return self._imputed(self.glimpse.real, self.draws)

    def simulated(self, values: Mapping[str, float], draws: int) -> Statistics:
        return self._imputed(self.glimpse.blurred(self.imitation(values, draws)[0]) + self._noise[:draws], draws)

    def _imputed(self, found: np.ndarray, draws: int) -> Statistics:
        """A draw and its mirror image, whose mean has little of the draw's own chance left in it."""
        one, other = (self._statistics(found + side * self._doubt[:draws]) for side in (1, -1))
        return {name: (one[name] + other[name]) / 2 * self.glimpse.queries.weights for name in one}

    def _statistics(self, departures: np.ndarray) -> Statistics:
        queries, traits = self.glimpse.queries, self._traits
        strengths, departures = queries.centred(self.glimpse.trend + departures), queries.centred(departures)
        variance = queries.mean(strengths**2) + 0.02  # which keeps its log in bounds on a list of two
        between_grades = self._grades.sum(departures[:, self._by_grade]) ** 2 / self._grades.sizes
        # The tops that two kinds of ranker would find: from one noisy look, and from more looks and the first stage.
        rough, fused = queries.top(strengths, 0.3), queries.top(strengths + 0.25 * traits["prior"], 0.2)
        crowd = queries.mean(rough)
        of_order = {name: queries.mean(strengths * trait) for name, trait in traits.items()} | {
            "variance": variance,
            "error by rank": queries.mean(abs(departures) * traits["prior"]),
            "error by grade": np.sqrt(self._grades_by_query.sum(between_grades) / queries.sizes),
            "top's grade": queries.mean(rough * traits["grade"]) / crowd,
            "top's grade, fused": queries.mean(fused * traits["grade"]) / queries.mean(fused),
            "top's rank": queries.mean(rough * traits["prior"]) / crowd,
        }
        if not self.glimpse.has_margins:
            return of_order
        skew = queries.mean(strengths * abs(strengths)) / variance
        return of_order | {
            "unlike in variance": abs(np.log(variance) + 0.15),
            "skew": skew,
            "unlike in skew": skew**2,
            "top's crowding": np.log(crowd),
        }


def measurable(glimpse: Glimpse) -> list[str]:
    """The terms of shape that the sample can show. Verdicts hardly show those that keep a list's order."""
    grades = np.unique(glimpse.grade)
    steps = np.linalg.matrix_rank(np.column_stack([grades**0, grades, grades.clip(max=1)]))
    hidden = {"first_grade": steps < 3, "top_misread": np.ptp(glimpse.prior) == 0}
    hidden |= dict.fromkeys(("query_spread", "skew", "query_skew"), not glimpse.has_margins)
    return [name for name in SHAPE if not hidden.get(name)]


def fit_shape(glimpse: Glimpse, start: Mapping[str, float], free: Collection[str]) -> tuple[Matched, float] | None:
    """The free terms of shape and of the trend, and how much higher the mean strength is than in the plain model.

    None if the data speak for the plain model.
    """
    shapes, unit = _Shapes(glimpse), glimpse.unit
    sizes = {"signal": unit / glimpse.grade.std()}
    terms = {name: Term(start[name], 3 * sizes.get(name, unit), 0.04 * sizes.get(name, unit)) for name in TREND}
    terms = {name: term for name, term in (terms | _PRIORS).items() if name in free}
    matching = Matching(shapes.real(), shapes.simulated, shapes.draws, terms, start)
    plain = not any(start[name] for name in SHAPE)
    if plain and matching.log_odds_of_start([name for name in SHAPE if name in free]) > math.log(_PLAIN_ODDS):
        return None
    found = matching.solve()
    twin = {**start, **{name: row[1] for name, row in found.measured.items()}}
    return found, float(shapes.imitation(twin, shapes.draws)[0].mean() - unit * glimpse.trend.mean())
