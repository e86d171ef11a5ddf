"""From the likelihood's plain model to the whole judge: the shape of its strengths, and its other kinds of prompt."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...oracles.judges.presets import SET_TERMS, SHAPE, SINGLE_TERMS, USUAL_SHARING, SyntheticJudge
from .design import Design, are_margins
from .estimate import NAMES, Estimate
from .fit import FURTHER
from .glimpse import Glimpse
from .kinds import fit_sets, fit_singles
from .matching import Matched
from .shape import TREND, fit_shape, measurable

_FEWEST_PROMPTS = 20  # of a kind
_NO_MISREADING = 1e-3  # of the signal
# What draws span where the sharing is not measured. Real models' single prompts lie in the first range.
_SHARING_RANGES = {"single_shared": (0.45, 0.95), "set_shared": (0.7, 1.0)}


@dataclass
class Measurements:
    """Estimates from several stages. Each stage's replace those before, and are taken as independent of the rest."""

    rows: dict[str, list[float]]  # a name -> its low limit, estimate and high limit
    correlations: pd.DataFrame
    assumed: set[str]  # neither measured nor fixed

    def values(self) -> dict[str, float]:
        return {name: row[1] for name, row in self.rows.items()}

    def correlation(self) -> list[list[float]]:
        """By sorted name."""
        names = sorted(self.rows)
        matrix = self.correlations.reindex(index=names, columns=names, fill_value=0.0).to_numpy(copy=True)
        np.fill_diagonal(matrix, 1)
        return matrix.round(3).tolist()

    def take(self, found: Matched) -> None:
        names, errors = pd.Index(found.measured), np.sqrt(np.diag(found.covariance)).clip(1e-30)
        own = pd.DataFrame(found.covariance / np.outer(errors, errors), names, names)
        rest = self.correlations.drop(index=names, columns=names, errors="ignore")
        self.correlations = own if rest.empty else pd.concat([rest, own]).fillna(0.0)
        self.rows |= found.measured
        self.assumed -= set(names)


def measure(design: Design, plain: Estimate, held: Mapping[str, float], sees_relevance: bool) -> Measurements:
    """Unless the likelihood measured how well the judge `sees_relevance`, there is nothing to build on."""
    usual = SyntheticJudge().replace(**USUAL_SHARING, single_misread=_as_good_as_pairs(plain.values)).parameters
    rows = {name: [held.get(name, usual[name])] * 3 for name in FURTHER}
    rows |= {name: [low, usual[name], high] for name, (low, high) in _SHARING_RANGES.items() if name not in held}
    found = Measurements(rows, pd.DataFrame(), set[str](FURTHER) - set(held))
    ends = {name: plain.intervals.get(name, [plain.values[name]] * 2) for name in NAMES}
    found.take(Matched({name: [low, plain.values[name], high] for name, (low, high) in ends.items()}, plain.covariance))
    grades = design.candidates["relevance"].dropna().to_numpy()
    if not sees_relevance or len(np.unique(grades)) < 2:
        return found
    if plain.values["misread"] <= _NO_MISREADING * abs(plain.values["signal"]) * grades.std():
        return found
    glimpse = Glimpse(design, plain)
    _add_shape(found, glimpse, held)
    _add_kinds(found, glimpse, design, held)
    return found


def _as_good_as_pairs(values: Mapping[str, float]) -> float:
    """The `single_misread` at which a single prompt, with its share of noise, errs as much as a strength does."""
    noise = math.hypot(values["cycles"], values["order_noise"])
    return math.sqrt(max(1 - (noise / values["misread"]) ** 2, 0.25)) if values["misread"] else 1.0


def _add_shape(found: Measurements, glimpse: Glimpse, held: Mapping[str, float]) -> None:
    free = [name for name in (*NAMES, *measurable(glimpse)) if name not in held]
    if not set(free) & {*SHAPE, *(TREND if any(held.get(name) for name in SHAPE) else ())}:
        return
    found.assumed -= set(free)
    if fitted := fit_shape(glimpse, found.values(), free):
        shape, rise = fitted
        found.take(shape)
        if "bias" in free:  # the mean margin stays what it was
            found.rows["bias"] = [end + 2 * found.values()["weak_bias"] * rise for end in found.rows["bias"]]


def _add_kinds(found: Measurements, glimpse: Glimpse, design: Design, held: Mapping[str, float]) -> None:
    graded = design.others.loc[design.others["relevance"].notna()]
    singles, sets = graded.loc[graded["size"] == 1], graded.loc[graded["size"] > 1]
    has_margins = design.has_margins and are_margins(singles["score"].to_numpy())
    free = [name for name in SINGLE_TERMS if name not in held and (has_margins or name != "single_scale")]
    if set(free) - {"single_noise"} and len(singles) >= _FEWEST_PROMPTS:
        found.assumed -= set(free)
        scores = singles["score"].to_numpy()
        largest = np.abs(scores[np.isfinite(scores)]).max(initial=0)
        singles = singles.assign(score=scores.clip(-largest, largest) if has_margins else np.sign(scores))
        found.take(fit_singles(glimpse, singles, has_margins, found.values(), free))
    if (free := [name for name in SET_TERMS if name not in held]) and sets["prompt"].nunique() >= _FEWEST_PROMPTS:
        found.take(fit_sets(glimpse, sets, found.values(), free))
