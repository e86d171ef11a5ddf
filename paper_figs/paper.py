"""The figures of the paper study."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..sim.modes import MODE_WORDS
from ..sim.report import MODES, budget_label, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, records, rows_where
from .intervals import dots_height, dots_with_intervals, line_with_band
from .layout import PaperFigure, finished, new_figure, wrapped_figure
from .scales import compress_collapse, first_stage_line, log_ticks, whole_ticks, zero_line
from .style import GREY, Look, Settings, Tables, literal, looks, series_looks, short_names

_ORACLES = ("bidirectional", "randomized")
_MODES = {published: MODE_WORDS[mode] for published, mode in MODES.items()}
_CROSS = {"color": "black", "marker": "x", "linestyle": "none", "zorder": 3}


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    ndcg, stage = f"NDCG@{settings['k']} (points)", _first_stage(tables["completion"])
    return {
        "paper-table-1": _table_1(tables["results"], ndcg, stage),
        "paper-completion": _completion(tables["completion"], ndcg),
        "paper-savings": _savings(tables["savings"]),
        "paper-k-sweep": _k_sweep(tables["k_sweep"]),
        "paper-significance": _significance(tables["significance"]),
        "paper-latency": _latency(tables, ndcg, stage, settings["options"]),
    }


def _first_stage(completion: pd.DataFrame) -> float:
    """Of the collections that the results average: Table 1's two if both are there, and otherwise all."""
    stages = dict(zip(completion["collection"], 100 * completion["first_stage"], strict=True))
    return float(np.mean([stages["dl19"], stages["dl20"]] if {"dl19", "dl20"} <= {*stages} else [*stages.values()]))


def _lines(ax: Axes, table: pd.DataFrame, x: str, column: str, styles: dict[str, Look], opacity: float = 0) -> None:
    for name in levels(table, "algorithm"):
        line_with_band(ax, rows_where(table, algorithm=name), x, column, opacity, **styles[name])


def _table_1(table: pd.DataFrame, ndcg: str, stage: float) -> PaperFigure:
    table = rows_where(table, as_published=True).query("budget < inf")
    beside, styles = bool(table["published"].count()), looks(table["algorithm"])
    figure, axes = new_figure(1 + beside, 2, 1.9 if beside else 2.3, share="x", share_in_rows="y")
    for at, oracle in enumerate(_ORACLES):
        rows = rows_where(table, oracle=oracle)
        first_stage_line(axes[at], stage)
        _lines(axes[at], rows, "budget", "ndcg", styles)
        axes[at].set(title=f"{oracle} oracle", ylabel=ndcg)
        if beside:
            zero_line(axes[at + 2])
            errors = rows.assign(residual_low=np.nan, residual_high=np.nan)  # the error over queries is in both figures
            _lines(axes[at + 2], errors, "budget", "residual", styles)
            axes[at + 2].set_ylabel("Less published (points)")
    for ax in axes:
        ax.set_xlabel(budget_label(table))
        whole_ticks(ax.xaxis)
    reach = 100 * (table["ndcg_high"] - table["ndcg"]).max()
    error = 100 * np.sqrt((table["residual"] ** 2).mean())
    finding = f"The simulation meets the paper's Table 1 with an RMS residual of {error:.2f} points." * beside
    return finished(
        figure,
        f"The paper's rankers as published, simulated. {finding} Each mean's 95% interval reaches at most {reach:.1f} "
        f"points either way; paired differences are surer. {compress_collapse(axes[:2], stage)}",
    )


def _completion(table: pd.DataFrame, ndcg: str) -> PaperFigure:
    table = rows_where(table, as_published=True)
    names = levels(table, "collection")
    figure, axes = wrapped_figure(len(names), 3, dots_height(table["algorithm"], 2), narrowest=1, share="y")
    for ax, name in zip(axes, names, strict=True):
        rows = rows_where(table, collection=name)
        first_stage_line(ax, 100 * rows["first_stage"].iloc[0], upright=True)
        heights = dots_with_intervals(ax, rows, "algorithm", "ndcg", hue="oracle")
        if rows["published"].notna().to_numpy().any():
            ax.plot(100 * rows["published"], heights, label="published", **_CROSS)
        ax.set(title=literal(name), xlabel=ndcg)
    gains = 100 * (table["ndcg"] - table["first_stage"])
    return finished(
        figure,
        f"Simulated to completion as published, the rankers end {gains.min():+.1f} to {gains.max():+.1f} points from "
        "the first stage. Bars are 95% intervals of each mean by itself.",
    )


def _savings(table: pd.DataFrame) -> PaperFigure:
    table = table.assign(terms=[f"{_MODES[row.as_published]}, sort under {row.sort_oracle}" for row in records(table)])
    unit = unit_of(table)
    figure, (left, right) = new_figure(1, 2, dots_height(table["sort"], 2 + len(set(table["terms"]))), share="y")
    zero_line(left, 1, upright=True)
    heights = dots_with_intervals(left, table, "sort", "saving", hue="terms", scale=1)
    left.plot(table["claimed"], heights, label="the paper's claim" + ", in calls" * (unit != "calls"), **_CROSS)
    left.set(xlabel=f"The sort's {unit} over Mohajer's", xlim=(0, None))
    zero_line(right, upright=True)
    dots_with_intervals(right, table, "sort", "mohajer_lead", hue="terms")
    right.set_xlabel("Mohajer's NDCG less the sort's (points)")
    theirs, *_, fair = records(table, sort="quick")
    return finished(
        figure,
        f"QuickSort takes {theirs.saving:.1f} times Mohajer's {unit} as the paper counts, and {fair.saving:.1f} times "
        "when it stops at k and has the same oracle. Bars are paired 95% intervals.",
    )


def _k_sweep(table: pd.DataFrame) -> PaperFigure:
    budget = table["budget"].min()
    table, compressed = rows_where(table, budget=budget), ""
    styles, oracles = looks(table["algorithm"]), series_looks(_ORACLES)
    oracles = {name: look | {"marker": marker} for (name, look), marker in zip(oracles.items(), "X>", strict=True)}
    figure, axes = new_figure(len(_MODES), 3, 1.9, share="x")
    for (published, mode), (*curves, paired) in zip(_MODES.items(), (axes[:3], axes[3:]), strict=True):
        zero_line(paired)
        curves[1].sharey(curves[0])
        for ax, oracle in zip(curves, _ORACLES, strict=True):
            rows = rows_where(table, as_published=published, oracle=oracle)
            if "gain" in table:  # folders of earlier releases lack it
                first_stage_line(ax)
            _lines(ax, rows, "k", "gain" if "gain" in table else "ndcg", styles)
            line_with_band(paired, rows_where(rows, algorithm="mohajer"), "k", "over_heap", **oracles[oracle])
            ax.set(title=f"{mode}\n{oracle}", ylabel="Gain (NDCG@k points)" if "gain" in table else "NDCG@k (points)")
        paired.set(title=f"{mode}\nmohajer less heap", ylabel="Difference (points)")
        compressed = max(
            compressed, compress_collapse(curves, 0 if "gain" in table else 100 * float(np.median(table["ndcg"])))
        )
    for ax in axes:
        ax.set_xlabel("k")
        whole_ticks(ax.xaxis)
    ahead = rows_where(table, algorithm="mohajer").query(f"p_holm < {ALPHA} and over_heap > 0")["as_published"]
    return finished(
        figure,
        f"At {budget:,.0f} {unit_of(table)}, Mohajer significantly beats HeapSort in {ahead.sum()} of "
        f"{2 * len(levels(table, 'k'))} settings as published, and in {len(ahead) - ahead.sum()} with duelrank's "
        f"defaults. Bands are paired 95% intervals, and tests have Holm's correction. {compressed}",
    )


def _significance(table: pd.DataFrame) -> PaperFigure:
    table = rows_where(table, algorithm="mohajer").query("oracle == rival_oracle and budget < inf")
    low, high = -table["difference_high"], -table["difference_low"]
    sorts = table.assign(algorithm=table["rival"], sort=-table["difference"], sort_low=low, sort_high=high)
    figure, axes = new_figure(2, 2, 1.8, share="x", share_in_rows="y")
    for ax, (published, oracle) in zip(axes, product(_MODES, _ORACLES), strict=True):
        rows = rows_where(sorts, as_published=published, oracle=oracle)
        zero_line(ax)
        _lines(ax, rows, "budget", "sort", looks(table["rival"]), 0.1)
        unsure = rows.loc[~(rows["p_holm"] < ALPHA)]
        ax.scatter(unsure["budget"], 100 * unsure["sort"], 42, "none", edgecolors=GREY, label="not significant")
        ax.set(title=f"{_MODES[published]}, {oracle}", xlabel=budget_label(table), ylabel="Less Mohajer (points)")
        whole_ticks(ax.xaxis)
    wins = table.assign(won=(table["p_holm"] < ALPHA) & (table["difference"] > 0))
    swept: Any = wins.groupby(["as_published", "oracle", "budget"])["won"].all().groupby("as_published")
    return finished(
        figure,
        f"Each sort's NDCG less Mohajer's. Mohajer significantly beats all three at {swept.sum().loc[True]} of "
        f"{swept.size().loc[True]} budgets and oracles as published, and at {swept.sum().loc[False]} with duelrank's "
        "defaults. Bands are paired 95% intervals, and tests have Holm's correction. "
        + max(compress_collapse(axes[:2], 0), compress_collapse(axes[2:], 0)),
    )


def _latency(tables: Tables, ndcg: str, stage: float, options: Settings) -> PaperFigure:
    table = rows_where(tables["latency"], as_published=False)
    styles, names = looks(table["algorithm"]), short_names(table["algorithm"])
    figure, axes = new_figure(1, 2, 2.5, narrowest=2, share="xy")
    for ax, both, title in zip(axes, (False, True), ("one call a question", "bidirectional"), strict=True):
        first_stage_line(ax, stage)
        _lines(ax, table.loc[(table["oracle"] == "bidirectional") == both], "seconds", "ndcg", styles)
        ax.set(title=title, xscale="log", xlabel="Mean latency (seconds)", ylabel=ndcg)
        log_ticks(ax.xaxis)
    # Any of the rivals might have had the highest mean.
    sure = [row for row in records(tables["latency_leaders"]) if row.p_holm * (len(styles) - 1) < ALPHA]
    leaders = "; ".join(f"{names[row.algorithm]} within {row.limit_seconds:.2g} s" for row in sure)
    finding = f"Significantly ahead of the next ranker: {leaders}." if sure else "No ranker is significantly ahead."
    return finished(
        figure,
        f"NDCG against latency with duelrank's defaults, in batches of {options['batch_size']:,} calls that take "
        f"{options['seconds_per_call']:g} s each. {finding} Tests are paired, and corrected for the number of limits "
        f"and of rankers. {compress_collapse(axes, stage)}",
    )
