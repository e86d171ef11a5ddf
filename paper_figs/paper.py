"""The figures of the paper study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from ..algorithms.registry import PAPER_ORACLES
from ..sim.report import MODES, budget_label, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, records, rows_where
from .intervals import dots_with_intervals, finished, line_with_band
from .style import MARKERS, ORACLE_DASHES, Settings, Tables, colour, literal, new_figure, wrapped_figure

_MOST_COLUMNS = 3


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    ndcg = f"NDCG@{settings['k']} (points), 95% interval"
    return {
        "paper-table-1": _table_1(tables["results"], ndcg),
        "paper-completion": _completion(tables["completion"], ndcg),
        "paper-savings": _savings(tables["savings"]),
        "paper-k-sweep": _k_sweep(tables["k_sweep"]),
        "paper-significance": _significance(tables["significance"]),
        "paper-latency": _latency(tables, ndcg, settings["options"]),
    }


def _lines(ax: Axes, table: pd.DataFrame, x: str, column: str, by: str = "algorithm", **look: Any) -> None:
    names = levels(table, by)
    for at, name in enumerate(names):
        variant = [colour(other) for other in names[:at]].count(colour(name))
        own = look | ({"marker": MARKERS[variant % len(MARKERS)], "markersize": 5} if variant else {})
        width = 3 if name == "mohajer" else 1.4  # mohajer-bubble is often drawn right on top of it
        own |= {"color": colour(name), "label": literal(name), "linewidth": width}
        line_with_band(ax, rows_where(table, **{by: name}), x, column, 0.08, **own)


def _table_1(table: pd.DataFrame, ndcg: str) -> Figure:
    table = rows_where(table, as_published=True).query("budget < inf")
    beside = bool(table["published"].count())
    heights = [2.2, 1] if beside else [1]
    figure, axes = new_figure(
        len(heights), 2, (5.2, 3.2 if beside else 4.4), sharex=True, sharey="row", height_ratios=heights
    )
    for at, oracle in enumerate(PAPER_ORACLES):
        rows = rows_where(table, oracle=oracle)
        _lines(axes[at], rows, "budget", "ndcg")
        axes[at].set(title=f"{oracle} oracle", ylabel=ndcg)
        axes[at - 2].set_xlabel(budget_label(table))
        if beside:
            shades = [colour(name) for name in rows["algorithm"]]
            axes[at].scatter(
                rows["budget"], 100 * rows["published"], s=22, facecolors="none", edgecolors=shades, zorder=3
            )
            errors = rows.assign(residual_low=np.nan, residual_high=np.nan)  # the error over queries is in both figures
            axes[at + 2].axhline(0, color="0.3", linewidth=0.8)
            _lines(axes[at + 2], errors, "budget", "residual")
            axes[at + 2].set_ylabel("Simulated less\npublished (points)")
    if beside:
        error = 100 * np.sqrt((table["residual"] ** 2).mean())
        finding = f"The simulation (lines) meets Table 1 (circles) with an RMS residual of {error:.2f} points"
    else:
        best = max(records(table, budget=table["budget"].max()), key=lambda row: row.ndcg)
        finding = f"As published, {best.algorithm} ({best.oracle}) is highest at {best.budget:,.0f} {unit_of(table)}"
    return finished(figure, finding, columns=6)


def _completion(table: pd.DataFrame, ndcg: str) -> Figure:
    table = rows_where(table, as_published=True)
    names = levels(table, "collection")
    columns = min(len(names), _MOST_COLUMNS)
    size = (7.2, 4.0) if columns == 1 else (3.9, 3.5)
    figure, axes = wrapped_figure(len(names), columns, size, sharey=True)
    for ax, name in zip(axes, names, strict=True):
        rows = rows_where(table, collection=name)
        ax.axvline(100 * rows["first_stage"].iloc[0], color="0.3", linestyle=":", label="first stage")
        heights = dots_with_intervals(ax, rows, "algorithm", "ndcg", hue="oracle")
        if rows["published"].notna().to_numpy().any():
            ax.plot(100 * rows["published"], heights, "x", color="0.1", label="published", zorder=3)
        ax.set(title=literal(name), xlabel=ndcg)
    gains = 100 * (table["ndcg"] - table["first_stage"])
    span = f"{gains.min():+.1f} to {gains.max():+.1f}"
    return finished(
        figure,
        f"Simulated to completion as published, the rankers end {span} points from the first stage",
        columns=4,
        outer=False,
    )


def _savings(table: pd.DataFrame) -> Figure:
    terms = [f"{MODES[row.as_published]}, sort under {row.sort_oracle}" for row in records(table)]
    figure, (left, right) = new_figure(1, 2, (5.0, 3.9), sharey=True)
    left.axvline(1, color="0.3", linewidth=0.8)
    heights = dots_with_intervals(left, table.assign(terms=terms), "sort", "saving", hue="terms", scale=1)
    left.plot(
        table["claimed"],
        heights,
        "x",
        color="0.1",
        label="the paper's claim" + ", in calls" * (unit_of(table) != "calls"),
    )
    left.set(xlabel=f"The sort's {unit_of(table)} over Mohajer's, 95% interval", xlim=(0, None))
    right.axvline(0, color="0.3", linewidth=0.8)
    dots_with_intervals(right, table.assign(terms=terms), "sort", "mohajer_lead", hue="terms")
    right.set_xlabel("Mohajer's NDCG less the sort's (points), 95% interval")
    theirs, *_, fair = records(table, sort="quick")
    return finished(
        figure,
        f"QuickSort takes {theirs.saving:.1f} times Mohajer's {unit_of(table)} as the paper counts, "
        f"and {fair.saving:.1f} times when it stops at k and has the same oracle",
        columns=3,
        outer=False,
    )


def _quadrants(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    figure, axes = new_figure(2, 2, (5.0, 3.2), sharex=True, sharey="row")
    arms = [(mode, oracle) for mode in MODES for oracle in PAPER_ORACLES]
    for ax, (mode, oracle) in zip(axes, arms, strict=True):
        ax.set_title(f"{MODES[mode]}, {oracle}")
    return figure, [(ax, rows_where(table, as_published=m, oracle=o)) for ax, (m, o) in zip(axes, arms, strict=True)]


def _k_sweep(table: pd.DataFrame) -> Figure:
    budget = table["budget"].min()
    table = rows_where(table, budget=budget)
    figure, panels = _quadrants(table)
    for ax, rows in panels:
        _lines(ax, rows, "k", "ndcg", marker="o", markersize=3)
        ax.set(xlabel="k", ylabel="NDCG@k (points)\n95% interval")
    ahead = rows_where(table, algorithm="mohajer").query(f"p_holm < {ALPHA} and over_heap > 0")["as_published"]
    return finished(
        figure,
        f"At {budget:,.0f} {unit_of(table)} Mohajer beats HeapSort in {ahead.sum()} of "
        f"{2 * len(levels(table, 'k'))} settings as published, "
        f"and in {len(ahead) - ahead.sum()} with the sound defaults",
        columns=6,
    )


def _significance(table: pd.DataFrame) -> Figure:
    table = rows_where(table, algorithm="mohajer").query("oracle == rival_oracle and budget < inf")
    figure, panels = _quadrants(table)
    for ax, rows in panels:
        ax.axhline(0, color="0.3", linewidth=0.8)
        _lines(ax, rows, "budget", "difference", by="rival")
        shades = [colour(name) for name in rows["rival"]]
        fills = np.where(rows["p_holm"] < ALPHA, shades, "white")
        ax.scatter(rows["budget"], 100 * rows["difference"], s=22, facecolors=fills, edgecolors=shades, zorder=3)
        ax.set(
            xlabel=f"{budget_label(table)}; filled: significant after Holm",
            ylabel="Mohajer less the sort\n(NDCG points), 95% interval",
        )
    wins = table.assign(won=(table["p_holm"] < ALPHA) & (table["difference"] > 0))
    swept: Any = wins.groupby(["as_published", "oracle", "budget"])["won"].all().groupby("as_published")
    return finished(
        figure,
        f"Mohajer beats all three sorts at {swept.sum().loc[True]} of {swept.size().loc[True]} budgets and oracles as "
        f"published, and at {swept.sum().loc[False]} with the sound defaults",
        columns=4,
    )


def _latency(tables: Tables, ndcg: str, options: Settings) -> Figure:
    table = rows_where(tables["latency"], as_published=False)
    figure, axes = new_figure(1, 2, (5.4, 4.6), sharex=True, sharey=True)
    for ax, both, title in zip(axes, (False, True), ("one call a question", "bidirectional"), strict=True):
        for oracle in levels(table, "oracle"):
            if (oracle == "bidirectional") == both:
                dashes = "-" if both else ORACLE_DASHES[oracle]
                rows = rows_where(table, oracle=oracle)
                _lines(ax, rows, "seconds", "ndcg", linestyle=dashes, marker="o", markersize=2.5)
        ax.set(title=title, xscale="log", ylabel=ndcg)
        ax.set_xlabel(
            f"Mean latency (s): batches of {options['batch_size']:,} at {options['seconds_per_call']:g} s each"
        )
        ax.xaxis.set(
            major_locator=LogLocator(subs=(1, 3)),
            major_formatter=FormatStrFormatter("%g"),
            minor_formatter=NullFormatter(),
        )
    limits = tables["latency_leaders"].groupby("algorithm", sort=False)["limit_seconds"]
    leaders = "; ".join(f"{name} within {', '.join(f'{limit:.2g}' for limit in own)} s" for name, own in limits)
    return finished(
        figure, f"Highest mean NDCG, sound defaults: {leaders}" if leaders else "Quality against latency", columns=6
    )
