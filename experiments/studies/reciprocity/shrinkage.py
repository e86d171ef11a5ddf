"""Part 2: how far the randomized oracle pulls a preference toward a coin flip, and whether it keeps its sign."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from ....oracles.judges.dense import DenseJudge
from ....oracles.judges.presets import SyntheticJudge
from ....oracles.judges.scored import ScoredJudge
from ....sim.stats import ALPHA, estimate, holm, ratio
from ...framework.rows import interval
from ...framework.study import Case
from .dense import recorded_pairs
from .judges import Subject
from .probe import ask_pairs

_BATCHES, _REPEATS = 20, 50
_FEWEST_PAIRS, _MOST_PAIRS, _SHOWN_PAIRS = 100, 200_000, 300
_QUANTILES = (np.arange(200) + 0.5) / 200
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Preferences:
    """For each pair, the chance that its earlier candidate wins under `randomized`, less one half."""

    groups: np.ndarray
    direction: np.ndarray  # the sign of the unbiased judge's margin; 0 where it has no preference
    unbiased: np.ndarray
    exact: np.ndarray  # by the formula, for calls that are independent
    measured: np.ndarray  # [pair, batch]


def preferences(case: Case, subject: Subject) -> Preferences:
    if isinstance(subject.judge, DenseJudge):
        return _as_recorded(recorded_pairs(case), subject.judge.has_margins)
    pairs = min(max(case.trials // 5, _FEWEST_PAIRS, case.world.query_count), _MOST_PAIRS)
    answers = ask_pairs(case, subject.judge, "randomized", pairs, _BATCHES, _REPEATS)
    margins, plain = (_steady_margins(case, judge, pairs) for judge in (subject.judge, subject.unbiased))
    return Preferences(
        groups=answers.groups,
        direction=np.sign(plain[0]),
        unbiased=exact_preference(_terms(subject.unbiased), *plain),
        exact=exact_preference(_terms(subject.judge), *margins),
        measured=(answers.forward - answers.backward) / 2,
    )


def _as_recorded(pairs: pd.DataFrame, has_margins: bool) -> Preferences:
    """Of every pair, exactly. Two verdicts that follow the position hide a preference, whose side does not matter."""
    forward, backward = pairs["forward"].to_numpy(), pairs["backward"].to_numpy()
    direction = (forward > backward) * 1.0 - (forward < backward)
    if not has_margins:
        direction[forward * backward > 0] = 1
    exact = exact_preference(SyntheticJudge(), forward, backward)
    return Preferences(pairs["query"].to_numpy(), direction, direction / 2, exact, np.column_stack([exact, exact]))


def _terms(judge: Any) -> SyntheticJudge:
    return judge.terms if isinstance(judge, ScoredJudge) else judge


def _steady_margins(case: Case, judge: Any, pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's margins in the two orders, without what a call adds, and in the units of the judge's terms."""
    steady = SyntheticJudge(**_terms(judge).parameters).replace(temperature=0, drift=0, saturation=0, scale=1)
    if isinstance(judge, ScoredJudge):
        steady = replace(judge, terms=steady, spread=1.0)
    answers = ask_pairs(case, steady, "margin", pairs, 1, 1)
    return answers.forward[:, 0], answers.backward[:, 0]


def exact_preference(judge: SyntheticJudge, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """(F(forward) - F(backward)) / 2, where F(m) is the chance that m plus a call's noise is above 0."""
    if judge.frozen:  # a tie goes to the earlier candidate
        return ((forward >= 0) * 1.0 - (backward > 0)) / 2
    # Average the wider noise's distribution function over the narrower noise, so that what is averaged is smooth.
    if judge.temperature >= judge.drift:
        cdf, width, shifts = expit, judge.temperature, judge.drift * ndtri(_QUANTILES)
    else:
        cdf, width, shifts = ndtr, judge.drift, judge.temperature * logit(_QUANTILES)
    shifts = np.unique(shifts)
    gaps = (cdf((forward + shift) / width) - cdf((backward + shift) / width) for shift in shifts)
    return sum(gaps, np.zeros(len(forward))) / (2 * len(shifts))


def shrinkage(found: Preferences) -> dict[str, float]:
    """`kept` is the mean preference, as a share of what it is without bias."""
    groups, direction = found.groups, found.direction
    measured, full, decided = estimate(found.measured.T), found.unbiased * direction, direction != 0
    exact = found.exact * direction
    significant = holm(measured.p_value) < ALPHA
    # Sampling noise is independent between the halves, so their product holds only a lasting departure.
    early, late = (half.mean(axis=1) - found.exact for half in np.array_split(found.measured, 2, axis=1))
    signs = {
        "sign_kept": exact > _ROUNDING,
        "sign_erased": np.abs(exact) <= _ROUNDING,
        "sign_reversed": exact < -_ROUNDING,
        "seen_reversed": significant & (measured.mean * direction < 0),
    }
    return {
        "pairs": int(decided.sum()),
        **interval("kept", ratio(groups, measured.mean * direction, full)),
        "kept_exact": ratio(groups, exact, full).mean,
        **interval("kept_error", ratio(groups, measured.mean * direction - exact, full)),
        **{name: ratio(groups, is_so & decided, decided).mean for name, is_so in signs.items()},
        **interval("stray_variance", ratio(groups, early * late)),
    }


def shrinkage_tables(case: Case, subjects: Mapping[str, Subject]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each judge, and some of its pairs, each turned so that the unbiased judge prefers its first."""
    rows, shown = [], []
    for name, subject in subjects.items():
        found = preferences(case, subject)
        rows.append({"judge": name, **shrinkage(found)})
        columns = {"unbiased": found.unbiased, "exact": found.exact, "measured": found.measured.mean(axis=1)}
        chances = pd.DataFrame({"judge": name} | {key: 0.5 + value * found.direction for key, value in columns.items()})
        shown.append(chances[found.direction != 0].head(_SHOWN_PAIRS))
    return pd.DataFrame(rows), pd.concat(shown, ignore_index=True)
