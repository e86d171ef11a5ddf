"""Verdicts in words, from differences in NDCG with their intervals."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from duelrank.experiments.framework.wording import listing, points, table

from .subjects import Subject, Subjects


class Effect(NamedTuple):
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, row: Any, name: str) -> "Effect":
        return cls(*(getattr(row, name + end) for end in ("", "_low", "_high")))

    @classmethod
    def estimated(cls, found: Any) -> "Effect":
        return cls(*(float(np.ravel(end)[0]) for end in (found.mean, found.low, found.high)))

    @property
    def sign(self) -> int:
        """0 unless the interval shows one."""
        return int(self.low > 0) - int(self.high < 0)

    def __str__(self) -> str:
        return points(*self, digits=1)


Measure = Callable[[Subject], Effect]


def _wrapped(text: str, indent: str = "") -> str:
    """No line starts with a number or a sign, which Markdown might take for a list, and no formula is cut."""
    glued = re.sub(r" (?=[\d+\-\[]|[x=] )|(?<= [-+x=]) ", "\0", " ".join(text.split()))
    return textwrap.fill(glued, 120, subsequent_indent=indent, break_on_hyphens=False).replace("\0", " ")


def paragraph(*sentences: str) -> str:
    return _wrapped(" ".join(sentences))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(_wrapped(f"- {line}", "  ") for line in lines)


def label(subject: Subject) -> str:
    return subject.name.replace("the recording at", "Recording,")


def by_subject(subjects: Iterable[Subject], columns: Mapping[str, Callable[[Subject], Any]]) -> str:
    return table(["Judge", *columns], ([label(it), *(cell(it) for cell in columns.values())] for it in subjects))


def on_scores_alone(measure: Measure, subjects: Subjects) -> Callable[[Subject], Any]:
    return lambda subject: measure(subject.scores_alone) if subject in subjects.scored else ""


def by_sign(measure: Measure, among: Iterable[Subject], above: str, below: str, neither: str) -> str:
    """`above` and the others each hold {} for the judges of whom they are true."""
    signs = {it.name: measure(it).sign for it in among}
    groups = {
        words: [name for name in signs if signs[name] == sign]
        for sign, words in ((1, above), (-1, below), (0, neither))
    }
    return " ".join(words.format(listing(names)) for words, names in groups.items() if names)


def each_year(measure: Measure, subjects: Subjects) -> str:
    """Whether each year alone agrees, where the two together show a sign."""
    signed = [it for it in subjects.scored if measure(it).sign]
    agree = [measure(year).mean * measure(it).sign > 0 for it in signed for year in it.years()]
    return f"Where the two years together show a sign, one year alone has it in {sum(agree)} of {len(agree)} cases."


def against_synthetic(
    what: str, measure: Measure, subjects: Subjects, among: Iterable[Subject], alone: bool = True
) -> str:
    """How the synthetic judge's figure stands to each real one's, on the same lists.

    A file's simulated terms may be too strong for its model. With `alone`, the figure must also miss the scores' own.
    """
    verdicts = {
        words: []
        for words in ("had the wrong sign", "promised too much", "promised too little", "was within the real interval")
    }
    wrong, high, low, right = verdicts.values()
    for subject in among:
        reals = [measure(subject), *([measure(subject.scores_alone)] if alone and subject in subjects.scored else [])]
        guess = measure(subjects.stand_in(subject)).mean
        if min(real.low for real in reals) <= guess <= max(real.high for real in reals):
            right.append(subject.name)
            continue
        group = wrong if all(real.sign * guess < 0 for real in reals) else high if guess > reals[0].mean else low
        error = min(abs(guess - real.mean) for real in reals)
        group.append(f"{subject.name} (by {points(error, sign=False, digits=1)} points)")
    return f"**{what}.** " + " ".join(f"It {words} for {listing(names)}." for words, names in verdicts.items() if names)
