"""Part 1: P(i beats j) + P(j beats i) = 1, as an equivalence test on each of many pairs."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ....sim.stats import ALPHA, Estimate, estimate, holm, ratio
from ...framework.rows import interval
from ...framework.study import Case
from .judges import Subject
from .probe import Answers, ask_pairs

ORACLES = {  # label: (oracle, as published)
    "randomized": ("randomized", False),
    "one-way": ("one-way", False),
    "bidirectional, as published": ("bidirectional", True),
    "bidirectional": ("bidirectional", False),
}
PASSES, FAILS, UNDECIDED = "reciprocal", "not reciprocal", "undecided"
PAIRS, BATCHES = 100, 50

_ERRORS_IN_MARGIN = 6.3  # standard errors; all the pairs then pass together about 99 times in 100


def equivalence_table(
    case: Case, subjects: Mapping[str, Subject], oracles: tuple[str, ...] = (*ORACLES,)
) -> pd.DataFrame:
    needed = 0.5 * (_ERRORS_IN_MARGIN / case.options["tolerance"]) ** 2  # two coins have a variance of 0.5
    repeats = max(math.ceil(needed / BATCHES), case.trials // 20)
    rows = []
    for name, subject in subjects.items():
        for label in oracles:
            oracle, as_published = ORACLES[label]
            answers = ask_pairs(case, subject.judge, oracle, PAIRS, BATCHES, repeats, as_published)
            found = equivalence(answers, case.options["tolerance"])
            rows.append({"judge": name, "oracle": label, "questions": BATCHES * repeats, **found})
    return pd.DataFrame(rows)


def equivalence(answers: Answers, margin: float) -> dict[str, object]:
    """Every pair must pass two one-sided tests, since an average would let opposite biases cancel.

    Requiring all of them keeps the level with no correction. Errors come from batch means, so calls may be dependent.
    """
    excess = estimate((answers.forward + answers.backward - 1).T)
    size = Estimate(np.abs(excess.mean), excess.se, excess.degrees)
    p_within = size.p_below(margin).max()
    beyond = holm(2 * (1 - size.p_below(margin))) < ALPHA
    with np.errstate(divide="ignore"):
        room = margin / excess.se - stdtrit(excess.degrees, 1 - ALPHA)
    worst = size.mean.argmax()
    return {
        "verdict": PASSES if p_within < ALPHA else FAILS if beyond.any() else UNDECIDED,
        "margin": margin,
        "p_value": p_within,
        "power": np.maximum(2 * stdtr(excess.degrees, room) - 1, 0).prod(),  # of passing, were every excess 0
        "pairs": len(beyond),
        "pairs_beyond": int(beyond.sum()),
        **interval("excess", ratio(answers.groups, excess.mean)),
        "largest_excess": excess.mean[worst],
    }
