"""The figures of `duelrank sweep`."""

import re
from collections import Counter

import pandas as pd

from ..sim.report import scenarios
from . import curves
from .layout import PaperFigure
from .leaders import contenders
from .style import Settings, Tables
from .trace import traces_figure

MOST_PANELS = 9


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    trials = [found[1] for name in tables if (found := re.fullmatch(r"trace-(\d+)-returned", name))]
    return _curves(tables) | {f"trace-{trial}": traces_figure(tables, trial, MOST_PANELS) for trial in trials}


def _curves(tables: Tables) -> dict[str, PaperFigure]:
    results = curves.joined(tables)
    groups = results.groupby(scenarios(results).loc[results["setting"]].to_numpy(), sort=False)
    if len(groups) == 1:
        return curves.figures(tables, {})
    panels = {str(name): curves.prepared(rows) for _, (name, rows) in zip(range(MOST_PANELS), groups, strict=False)}
    shown = f"These are the first {len(panels)} of {len(groups):,} scenarios. " * (len(panels) < len(groups))
    return curves.curve_figures(pd.concat(panels.values()), panels, shown + _finding(panels))


def _finding(panels: curves.Panels) -> str:
    lasts = {name: rows.loc[rows["budget"] == rows["budget"].max()] for name, rows in panels.items()}
    if all(len(rows) == 1 for rows in lasts.values()):
        points = [100 * rows["ndcg"].iloc[0] for rows in lasts.values()]
        return f"At the largest budget, it runs from {min(points):.1f} to {max(points):.1f} points over the panels."
    won = Counter(level["name"].iloc[0] for rows in lasts.values() if len(level := contenders(rows)) == 1 < len(rows))
    counts = ", ".join(f"{name} in {count}" for name, count in won.most_common())
    if not won:
        return "At the largest budget, no ranker is significantly ahead of all the others in any panel."
    where = f"in {won.total()} of {len(panels)} panels"
    return f"At the largest budget, one ranker is significantly ahead of every other {where}: {counts}."
