"""The figure of `duelrank sweep`."""

from textwrap import fill
from typing import Any

from matplotlib.figure import Figure

from ..sim.report import scenarios
from .curves import curves_figure, plot_curves
from .intervals import finished
from .style import Settings, Tables, literal, wrapped_figure

MOST_PANELS = 9


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    results = tables["results"]
    groups = results.groupby(names := scenarios(results).loc[results["setting"]].to_numpy(), sort=False)
    if len(groups) == 1:
        return {"curves": curves_figure(results, results["cutoff"].iloc[0])}
    count = min(len(groups), MOST_PANELS)
    columns = 2 if count in (2, 4) else 3
    figure, axes = wrapped_figure(count, columns, size=(4.8, 4.0), sharey=True)
    for ax, (scenario, rows) in zip(axes, groups, strict=False):
        plot_curves(rows, ax, rows["cutoff"].iloc[0])
        ax.set_title(fill(literal(scenario), 48))
    best: Any = (100 * results["ndcg"]).groupby(names).max()
    finding = f"The best mean NDCG runs from {best.min():.1f} ({best.idxmin()}) to {best.max():.1f} ({best.idxmax()})"
    return {
        "curves": finished(
            figure,
            finding + (f". Shown: {count} of {len(groups):,} scenarios" if count < len(groups) else ""),
            outer=False,
        )
    }
