"""The numbers, verdicts and figure of docs/study-pac-m.md."""

import functools
import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import duelrank
from duelrank.experiments.framework.study import Tables
from duelrank.experiments.framework.wording import listing, points_of
from duelrank.experiments.studies.pac_m.report import PAPER_M
from duelrank.paper_figs.intervals import line_with_band
from duelrank.paper_figs.layout import finished, new_figure
from duelrank.paper_figs.scales import zero_line
from duelrank.paper_figs.style import series_looks
from duelrank.sim.modes import PUBLISHED
from duelrank.support.tidy import records, rows_where

from .subjects import QUIET, SYNTHETIC, Subject, Subjects
from .words import Effect, against_synthetic, bullets, by_sign, by_subject, each_year, label, on_scores_alone, paragraph

TRIALS = 50
_PAPERS = {"anchors": 0, "placements": "spread", "oracles": "randomized", "qualities": 1, **QUIET}
_SHOWN = (1, 3, 4, 6)  # of the study's budgets: 100, 200, 300 and 500 calls at k = 10


@functools.cache
def _studied(subject: Subject) -> Tables:
    sizes = subject.n, subject.k, TRIALS * subject.world.query_count
    tables = duelrank.study("pac-m", subject.judge, subject.world, *sizes, noises=1, **_PAPERS).tables
    return {name: rows_where(own, mode=PUBLISHED) for name, own in tables.items()}


def _gain(subject: Subject) -> Effect:
    return Effect.of(records(_studied(subject)["results"], m=PAPER_M, budget=math.inf)[0], "gain")


def _has_larger_pools(subject: Subject) -> bool:
    return PAPER_M * subject.k < subject.n


@functools.cache
def _over_paper(subject: Subject, spec: str = "") -> Effect:
    """As published and run to the end: that spec, by default the largest pool, less the paper's."""
    case, specs = subject.case(TRIALS), (spec or f"pac:m={subject.n}", "pac")
    own, papers = case.run([case.setting(it, "randomized", as_published=True, budgets=None) for it in specs])
    return Effect.estimated(own.minus(papers))


def _anchors_in_pool(subject: Subject) -> Effect:
    return _over_paper(subject, "pac:placement=pool")


def _at(subject: Subject, at: int) -> Any:
    return records(_studied(subject)["best"])[at]


def page(subjects: Subjects) -> tuple[dict[str, str], Figure]:
    larger, first = list(filter(_has_larger_pools, subjects.real)), subjects.recorded[0]
    columns = {
        f"Gain at m = {PAPER_M}": _gain,
        "Change with the whole list as the pool": lambda it: (
            _over_paper(it) if _has_larger_pools(it) else "the same pool"
        ),
        "The same, scores alone": on_scores_alone(_over_paper, subjects),
        "Change with the anchors in the pool": lambda it: _anchors_in_pool(it) if _has_larger_pools(it) else "",
    }
    by_budget = {
        f"{_at(subjects.scored[0], at).budget:.0f} calls": lambda it, at=at: _best(_at(it, at)) for at in _SHOWN
    }
    smaller = listing(f"{_at(first, at).budget:.0f}" for at in _SHOWN)
    misled = [
        against_synthetic(f"The gain at m = {PAPER_M}", _gain, subjects, subjects.real),
        against_synthetic("The change from a larger pool", _over_paper, subjects, larger),
    ]
    blocks = {
        "finding": _finding(subjects, larger),
        "finished": f"{by_subject(subjects.every, columns)}\n\n{each_year(_over_paper, subjects)}",
        "budgets": f"{by_subject(subjects.every, by_budget)}\n\nFor {first.name}, the budgets are {smaller} calls.",
        "misled": bullets(misled),
        "synthetic": _by_noise(),
    }
    return blocks, _figure(subjects)


def _finding(subjects: Subjects, larger: list[Subject]) -> str:
    verdict = {
        (True, True): "the best pool size depends on the judge and the first stage",
        (True, False): f"a larger pool than m = {PAPER_M} can help, and is not shown to hurt",
        (False, True): f"a larger pool than m = {PAPER_M} can hurt, and is not shown to help",
        (False, False): f"no larger pool is shown to differ from m = {PAPER_M}",
    }[any(_over_paper(it).sign > 0 for it in larger), any(_over_paper(it).sign < 0 for it in larger)]
    noisy = [it.name for it in subjects.scored if _over_paper(it).sign != _over_paper(it.scores_alone).sign]
    tight = [_at(it, _SHOWN[0]) for it in subjects.real]
    unhelped = [it.name for it in subjects.real if _gain(it).sign < 1]
    return paragraph(
        f"**On real answers, {verdict}.**",
        by_sign(
            _over_paper, larger, "Taking in the whole list helps {}.", "It hurts {}.", "No effect is shown for {}."
        ),
        f"For {listing(noisy)}, that verdict rests on the simulated noise." * bool(noisy),
        "At the smallest budget below, a smaller m is shown to be better in",
        f"{sum(row.shortfall_low > 0 and row.m < PAPER_M for row in tight)} of {len(tight)} cases.",
        f"For {listing(unhelped)}, m = {PAPER_M} is not shown to beat the first stage at all." * bool(unhelped),
    )


def _best(row: Any) -> str:
    if math.isnan(row.m):
        return "no gain shown"
    plausible = f"{row.m_low:.0f}" + f" to {row.m_high:.0f}" * (row.m_high > row.m_low)
    return plausible + f", by {points_of(row, 'shortfall', sign=False, digits=1)}" * (row.shortfall_low > 0)


def _by_noise() -> str:
    best = duelrank.study("pac-m", SYNTHETIC, trials=8_000, **_PAPERS).tables["best"].sort_values("noise")
    rows = records(best, mode=PUBLISHED, budget=math.inf)
    return paragraph(
        f"With no limit on the budget, and {listing(f'{row.noise:g}' for row in rows)} times the judge's noise,",
        f"the best m is {listing(f'{row.m:.0f} [{row.m_low:.0f}, {row.m_high:.0f}]' for row in rows)}.",
    )


def _figure(subjects: Subjects) -> Figure:
    figure, axes = new_figure(1, 3, 2.4, share="y")
    panels = {f"Recording, n = {subjects.recorded[0].n}, k = {subjects.recorded[0].k}": subjects.recorded[:1]}
    for stage, synthetic in subjects.synthetic.items():
        panels[f"Scores on {stage}, n = {synthetic.n}, k = {synthetic.k}"] = [
            *(it for it in subjects.scored if it.stage == stage),
            synthetic,
        ]
    models = list(dict.fromkeys(it.name.partition(" on ")[0] for it in subjects.scored))
    for ax, (title, shown) in zip(axes, panels.items(), strict=True):
        for subject in shown:
            name = models[0] if subject in subjects.recorded else label(subject).partition(" on ")[0].strip("*")
            look = series_looks(models).get(name, {"color": "#d55e00", "label": name})
            rows = rows_where(_studied(subject)["results"], budget=math.inf).query("m > 1")
            line_with_band(ax, rows, "m", "over_paper_m", 0.13 * (name in models), **look)
        zero_line(ax)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(title=title, xlabel="Pool multiplier, m", ylabel=f"NDCG less that of m = {PAPER_M} (points)")
    return finished(
        figure, f"PAC's NDCG by m, less that of m = {PAPER_M}. Bands are paired 95% intervals over queries."
    )
