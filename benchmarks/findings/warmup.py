"""The numbers, verdicts and figure of docs/study-warmup.md."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from duelrank.experiments.framework.cases import make_case
from duelrank.experiments.framework.study import Case
from duelrank.experiments.framework.wording import amount, listing, table
from duelrank.experiments.studies.warmup import STUDY
from duelrank.experiments.studies.warmup.grid import SORTS
from duelrank.experiments.studies.warmup.laws import ABOUT, fit_laws, ruled_out, simple_laws
from duelrank.experiments.studies.warmup.scan import GROUPS, Scan, scan
from duelrank.paper_figs.intervals import line_with_band
from duelrank.paper_figs.layout import finished, new_figure
from duelrank.paper_figs.scales import compress_collapse, first_stage_line
from duelrank.paper_figs.style import DASHES, series_looks
from duelrank.sim.modes import DEFAULTS, MODE_WORDS, PUBLISHED
from duelrank.support.tidy import records, rows_where

from .subjects import SYNTHETIC, K, Subject, Subjects
from .words import Effect, against_synthetic, bullets, by_sign, by_subject, each_year, label, on_scores_alone, paragraph

ORACLE, MARGIN, TRIALS, KS = "randomized", 0.01, 20, (3, 10, 20)
AHEAD, HALF, _, PASSES, CAUGHT = range(5)  # rows of a scan's table
LAWS = list(simple_laws(1, 1, ORACLE))


def _scan(case: Case, published: bool, rivals: Sequence[str] = ("first-stage",)) -> Scan:
    ranker, *others = (case.setting(it, ORACLE, as_published=published, groups=GROUPS) for it in ("mohajer", *rivals))
    return scan(case, [ranker], others, MARGIN)


@functools.cache
def _scanned(subject: Subject, k: int, published: bool = True, rivals: Sequence[str] = ("first-stage",)) -> Scan:
    return _scan(replace(subject, k=k).case(TRIALS), published, rivals)


def _rows(subject: Subject, k: int = 0, *how: Any) -> list[Any]:
    k = k or subject.k
    return records(_scanned(subject, k, *how).threshold_table({"n": subject.n, "k": k}))


def _final_gain(subject: Subject) -> Effect:
    return Effect.of(_rows(subject)[AHEAD], "final_gain")


def _found(row: Any) -> str:
    return amount(row.budget, row.low, row.high)


def page(subjects: Subjects) -> tuple[dict[str, str], Figure]:
    tried = [(it, it.k) for it in subjects.recorded] + list(product(subjects.scored, KS))
    gaining = [(it, k) for it, k in tried if math.isfinite(_rows(it, k)[HALF].high)]
    columns = {
        "Final gain": _final_gain,
        "Final gain, scores alone": on_scores_alone(_final_gain, subjects),
        "With duelrank's defaults, stays 1 point ahead from": lambda it: _found(_rows(it, 0, False)[AHEAD]),
        "As published, leads the best sort": _lead,
    }
    misled = against_synthetic("The final gain", _final_gain, subjects, subjects.real)
    blocks = {
        "finding": _finding(subjects, [_rows(*it)[HALF] for it in gaining]),
        "laws": f"{_law_table(gaining)}\n\n{_law_checks(gaining)}",
        "gains": f"{by_subject(subjects.every, columns)}\n\n{each_year(_final_gain, subjects)}",
        "misled": bullets([misled, _misled_on_laws(subjects, gaining)]),
        "synthetic": _longer_lists(),
    }
    return blocks, _figure(subjects)


def _counts(rows: Sequence[Any]) -> dict[str, int]:
    return {law: sum(law in ruled_out(row) for row in rows) for law in LAWS}


def _finding(subjects: Subjects, rows: Sequence[Any]) -> str:
    counts, shares = _counts(rows), [row.budget / row.n for row in rows]
    best = min(counts, key=counts.__getitem__)
    paper = "fails" if 2 * counts[LAWS[0]] > len(rows) else "fails in places" if counts[LAWS[0]] else "is not ruled out"
    standing = "is never ruled out" if not counts[best] else "does best"
    laws = paragraph(
        f"**On real answers the paper's law {paper}, and {best} {standing}.**",
        f"In the {len(rows)} settings where the ranker is shown to gain, half of its gain takes from",
        f"{min(shares):.1f} n to {max(shares):.1f} n calls, and the interval rules out",
        f"{listing(f'{law} in {count}' for law, count in counts.items())}.",
    )
    if not (futile := [it for it in subjects.real if _final_gain(it).sign < 1]):
        return laws
    noise = by_sign(
        lambda it: _final_gain(it.scores_alone),
        [it for it in futile if it in subjects.scored],
        "For {} that rests on the simulated noise, without which there is a gain.",
        "For {} the ranker does harm even without the simulated noise.",
        "For {} no gain is shown without that noise either.",
    )
    names = listing(it.name for it in futile)
    return f"{laws}\n\n{paragraph(f'**For {names}, no warm-up is shown to be long enough.**', noise)}"


def _law_table(settings: Sequence[tuple[Subject, int]]) -> str:
    lines = []
    for subject, k in settings:
        ahead, half, *_ = _rows(subject, k)
        name, laws = label(subject).partition(",")[0], simple_laws(subject.n, k, ORACLE).values()
        lines.append([name, subject.n, k, *laws, _found(ahead), _found(half), listing(ruled_out(half))])
    header = ["Stays 1 point ahead from", "Half of its final gain from", "Half of the gain rules out"]
    return table(["Judge", "n", "k", *LAWS, *header], lines)


def _law_checks(settings: Sequence[tuple[Subject, int]]) -> str:
    def counted(rows: Sequence[Any]) -> str:
        rows = [row for row in rows if math.isfinite(row.high)]
        return f"{listing(f'{law} in {count}' for law, count in _counts(rows).items())}, of {len(rows)}"

    yearly = [_rows(year, k)[HALF] for subject, k in settings for year in subject.years()]
    return paragraph(
        f"A law is ruled out if it misses the whole interval by more than a factor of {ABOUT:g}.",
        f"Staying ahead rules out {counted([_rows(*it)[AHEAD] for it in settings])}.",
        f"With each year's scores taken alone, half of the gain rules out {counted(yearly)}.",
    )


def _lead(subject: Subject) -> str:
    rows = _rows(subject, 0, True, SORTS)
    if rows[PASSES].largest_lead_low <= 0 or math.isinf(rows[PASSES].budget):
        return "not shown"
    return f"from {_found(rows[PASSES])} to {_found(rows[CAUGHT])}"


def _misled_on_laws(subjects: Subjects, settings: Sequence[tuple[Subject, int]]) -> str:
    pairs = [(_rows(subjects.stand_in(it), k)[HALF], _rows(it, k)[HALF]) for it, k in settings]
    inside = sum(real.low <= guess.budget <= real.high for guess, real in pairs)
    early = sum(guess.budget < real.low for guess, real in pairs)
    return (
        f"**The warm-up, where there is a gain.** Its budget for half of the gain lies inside the real interval in "
        f"{inside} of {len(pairs)} settings, and is too small in {early}."
    )


def _longer_lists() -> str:
    sizes = [(n, k) for n, k in product(STUDY.options["ns"].default, STUDY.options["ks"].default) if 2 * k <= n]
    shared = {"mode": PUBLISHED, "noise": 1, "quality": 1}
    scans = {
        (n, k): _scan(make_case(SYNTHETIC, "trec-dl", n, k, 500, 0, threads=1, show=False), True) for n, k in sizes
    }
    laws, _ = fit_laws(pd.concat(found.threshold_table(shared | {"n": n, "k": k}) for (n, k), found in scans.items()))
    lines = []
    for threshold, words in {"ahead": "Stays 1 point ahead", "half_gain": "Half of its final gain"}.items():
        rivals = records(laws, threshold=threshold)
        lines.append([words, *(f"{law.median_error:.0%}" for law in rivals), rivals[-1].formula])
    return table(["Median error", "k x k", "n - k", "Fitted law", "The fitted law is"], lines)


def _figure(subjects: Subjects) -> Figure:
    panels = [(it, it.k) for it in subjects.recorded] + [
        (subjects.imitated("BM25"), KS[0]),
        (subjects.imitated("E5"), K),
    ]
    figure, axes = new_figure(2, 2, 1.9)
    for ax, (subject, k) in zip(axes, panels, strict=True):
        last = max(3 * (subject.n + k), k * (k + 1))

        def curve(of: Subject, published: bool, k: int = k, last: int = last) -> pd.DataFrame:
            return rows_where(_scanned(of, k, published).curve_table({}), algorithm="mohajer").query(
                f"budget <= {last}"
            )

        for mode, look in series_looks([PUBLISHED, DEFAULTS]).items():
            line_with_band(
                ax, curve(subject, mode == PUBLISHED), "budget", "gain", **look | {"label": MODE_WORDS[mode]}
            )
        guess = curve(subjects.stand_in(subject), True)
        ax.plot(
            guess["budget"], 100 * guess["gain"], color="#d55e00", linestyle=DASHES[4], label="synthetic, as published"
        )
        for (law, budget), dashes in zip(simple_laws(subject.n, k, ORACLE).items(), (":", "-."), strict=False):
            ax.axvline(budget, color="black", linestyle=dashes, linewidth=0.7, label=law)
        first_stage_line(ax)
        name = label(subject).partition(",")[0]
        ax.set(title=f"{name}, n = {subject.n}, k = {k}", xlabel="Budget (calls per query)", ylabel="Gain (points)")
    caption = "Mohajer's gain over the first stage, with 95% intervals over queries. Upright lines mark the two laws."
    return finished(figure, f"{caption} {max([compress_collapse([ax], 0, share=0) for ax in axes])}")
