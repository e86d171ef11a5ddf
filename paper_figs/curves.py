"""NDCG by budget and the paired differences, from the tables of `simulate`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..sim.report import budget_label, ndcg_estimate, over_queries, unit_of
from ..support.tidy import levels, rows_where
from .intervals import line_with_band
from .layout import PaperFigure, finished, wrapped_figure
from .leaders import how_tested, leads, spans_judges
from .scales import compress_below, compress_collapse, first_stage_line, whole_ticks, zero_line
from .style import DASHES, Look, Settings, Tables, literal, looks, short_names

Panels = Mapping[str, pd.DataFrame]  # by title

_FIRST_STAGE = "first-stage"
_ORACLE_DASHES = dict(zip(("randomized", "bidirectional", "one-way", "margin"), DASHES, strict=False))


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    table = prepared(joined(tables))
    if "cutoff" not in table:
        table = table.assign(cutoff=settings.get("cutoff") or settings.get("k"))
    counts = np.asarray(table.groupby("algorithm")["oracle"].transform("nunique"))
    panels = {
        f"{oracle} oracle": table.loc[(table["oracle"] == oracle) | (counts == 1)]
        for oracle in levels(table.loc[counts > 1], "oracle")
    }
    return curve_figures(table, panels or {"": table}, leads(table))


def joined(tables: Tables) -> pd.DataFrame:
    """The results, with their paired differences if those were saved. The two match row for row."""
    table = tables["results"].reset_index(drop=True)
    paired = tables.get("differences", table)
    return table.join(paired.drop(columns=table.columns, errors="ignore"))


def prepared(table: pd.DataFrame) -> pd.DataFrame:
    """One scenario's rows, with each ranker's `name` and bands."""
    short, several = short_names(table["algorithm"]), len(set(table["oracle"])) > 1

    pairs = zip(table["algorithm"], table["oracle"], strict=True)
    names = [short[spec] + f" ({oracle})" * (several and spec != _FIRST_STAGE) for spec, oracle in pairs]
    half = ndcg_estimate(table, "gain").half_width()
    return table.assign(
        name=names,
        reference=names[np.asarray(table.get("is_reference", 0)).argmax()],
        budget=table["budget"].to_numpy(float, na_value=np.inf),
        ndcg_low=table.get("ndcg_least", table["ndcg"] - half),
        ndcg_high=table.get("ndcg_most", table["ndcg"] + half),
    )


def curve_figures(table: pd.DataFrame, panels: Panels, finding: str) -> dict[str, PaperFigure]:
    """`curves`, and `differences` if there are rivals and their paired errors."""
    rivals = any(len(set(rows["name"])) > 1 for rows in panels.values())
    finding += f" {how_tested(table)}" * rivals
    ended = " A lone marker is a run with no budget, at its mean cost." * bool(np.isinf(table["budget"]).any())
    over = "queries" if over_queries(table) else "trials"
    bands = f"Bands are 95% intervals over {over} of the difference from the first stage."
    if "ndcg_least" in table:
        bands = "The judge is uncertain, and bands run from the least to the most that its range allows."

    figure, axes = _panels(table, panels, "ndcg")
    stages = [100 * float((rows["ndcg"] - rows["gain"]).iloc[0]) for rows in panels.values()]
    for ax, rows, stage in zip(axes, panels.values(), stages, strict=True):
        first_stage_line(ax, stage)
        cutoff = rows["cutoff"].iloc[0]
        ax.set_ylabel(f"NDCG{f'@{cutoff}' if cutoff else ''} (points)")
    compressed = compress_collapse(axes, min(stages))
    drawn = {"curves": finished(figure, f"NDCG by budget. {finding} {bands}{ended} {compressed}")}
    if not (rivals and "difference" in table):
        return drawn

    figure, axes = _panels(table, panels, "difference")
    for ax in axes:
        zero_line(ax)
    for ax, rows in zip(axes, panels.values(), strict=True):
        ax.set_ylabel(literal(f"NDCG less that of {rows['reference'].iloc[0]} (points)"))
    means = 100 * table.loc[~table["is_reference"], "difference"].to_numpy(float)
    floor = min(1.1 * float(np.quantile(means, 0.3)), -1)
    compressed = compress_below(axes, floor) if means.min() < 2 * floor - max(means.max(), 0) else ""
    what = "Each ranker less the one with the highest mean over the budgets, on the same trials."
    bands = f"Bands are 95% intervals over {over} of that paired difference."
    if "ndcg_least" in table:
        bands += " They span the range of judges." if spans_judges(table) else " They are for the fitted judge alone."
    return drawn | {"differences": finished(figure, f"{what} {finding} {bands}{ended} {compressed}")}


def _panels(table: pd.DataFrame, panels: Panels, column: str) -> tuple[PaperFigure, list[Axes]]:
    figure, axes = wrapped_figure(len(panels), 3, 2.3 if len(panels) < 3 else 1.9, share="y")
    table = table.loc[table["algorithm"] != _FIRST_STAGE] if column == "ndcg" else table
    styles = looks(table["algorithm"])
    styles = {spec: look | {"opacity": min(0.45 / len(styles), 0.15)} for spec, look in styles.items()}
    for ax, (title, rows) in zip(axes, panels.items(), strict=True):
        for algorithm in filter(styles.__contains__, levels(rows, "algorithm")):
            own = rows_where(rows, algorithm=algorithm)
            for oracle in (oracles := levels(own, "oracle")):
                look = styles[algorithm]
                if len(oracles) > 1:
                    look = look | {"linestyle": _ORACLE_DASHES.get(oracle, "-"), "label": f"{look['label']} ({oracle})"}
                elif title.endswith(" oracle") and not title.startswith(oracle) and algorithm != _FIRST_STAGE:
                    look = look | {"label": f"{look['label']} ({oracle})"}
                _curve(ax, rows_where(own, oracle=oracle).sort_values("budget"), column, look)
        ax.set(title=literal(title), xlabel=budget_label(rows))
        whole_ticks(ax.xaxis)
    return figure, axes


def _curve(ax: Axes, rows: pd.DataFrame, column: str, look: Look) -> None:
    limited = np.isfinite(rows["budget"])
    if limited.any():
        line_with_band(ax, rows.loc[limited], "budget", column, **look)
    if not limited.all():
        alone = {"label": None} if limited.any() else {}
        larger = {"markersize": 1.5 * look["markersize"], "linestyle": "none"}
        line_with_band(ax, rows.loc[~limited], unit_of(rows), column, **look | larger | alone)
