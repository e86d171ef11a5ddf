"""The figures of the reciprocity study."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ..sim.modes import MODE_WORDS
from ..sim.report import MODES, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, rows_where
from .intervals import dots_height, dots_with_intervals, ends
from .layout import PaperFigure, finished, new_figure
from .scales import zero_line
from .style import DASHES, GREY, Settings, Tables, literal, series_looks, short_names

_SCATTERED = ("no bias", "constant bias", "bias by item", "bias by item and slot")
_VERDICTS = {
    "reciprocal": {"color": "#00694b", "marker": "o", "label": "reciprocal"},
    "not reciprocal": {"color": "#e06c00", "marker": "s", "label": "not reciprocal"},
    "undecided": {"color": GREY, "marker": "D", "markerfacecolor": "white", "label": "undecided"},
}
_MOST_MAPS = 6
_FULL_COLOUR = 15  # points; larger differences would wash out the rest
_PAIRED = "Bars are paired 95% intervals, and tests have Holm's correction."


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    tables = {name: _named(table, Path(settings["judge"]).name) for name, table in tables.items()}
    drawings = {
        "equivalence": ("equivalence", _equivalence),
        "shrinkage": ("shrinkage_by_bias", _shrinkage),
        "top-k": ("top_k", _top_k),
        "oracles": ("oracles", _oracles),
        "dependence": ("dependent_top_k", _dependence),
        "judgements": ("rates", _judgements),
    }
    drawn = {f"reciprocity-{name}": draw(tables) for name, (needed, draw) in drawings.items() if needed in tables}
    if "oracle_map" in tables:
        cells = tables["oracle_map"]
        drawn["reciprocity-map"] = _map(cells.query("not as_published"), "With duelrank's defaults")
        drawn["reciprocity-map-as-published"] = _map(cells.query("as_published"), "As published")
    return drawn


def _named(table: pd.DataFrame, judge: str) -> pd.DataFrame:
    """A figure leaves its report, so it calls the user's judge by name."""
    if "algorithm" in table:
        table = table.assign(algorithm=list(map(short_names(table["algorithm"]).get, table["algorithm"])))
    return table.assign(judge=[name.replace("yours", judge) for name in table["judge"]]) if "judge" in table else table


def _equivalence(tables: Tables) -> PaperFigure:
    table = tables["equivalence"]
    oracles, margin = table["oracle"].unique(), table["margin"].iloc[0]
    figure, axes = new_figure(1, len(oracles), dots_height(table["judge"]) + 0.1, narrowest=1.5, share="xy")
    for ax, oracle in zip(axes, oracles, strict=True):
        rows = table.loc[table["oracle"] == oracle]
        ax.axvspan(-margin, margin, color="0.8", label=f"within {margin:g} of 0")
        dots_with_intervals(ax, rows, "judge", "excess", hue="verdict", palette=_VERDICTS, scale=1, dodge=False)
        ax.plot(rows["largest_excess"], np.arange(len(rows)), "x", color="black", label="worst pair")
        ax.set(title=oracle, xlabel="Excess over 1")
    passed: Any = table.assign(passed=table["verdict"] == "reciprocal").groupby("oracle", sort=False)["passed"]
    counts = "; ".join(f"{oracle}: {count}" for oracle, count in passed.sum().items())
    return finished(
        figure,
        "How far P(i beats j) + P(j beats i) exceeds 1: the mean over pairs, with its 95% interval. "
        f"Judges found reciprocal under each oracle, of {passed.size().iloc[0]}: {counts}.",
    )


def _shrinkage(tables: Tables) -> PaperFigure:
    figure, (left, right) = new_figure(1, 2, 2.2, narrowest=2)
    by_bias, pairs = tables["shrinkage_by_bias"], tables["preferences"]
    left.axhline(100, color="0.3", linestyle=DASHES[2], linewidth=0.8, label="zero-mean noise")
    for name, shade, marker in zip(levels(by_bias, "judge"), ("black", "#d55e00"), "PX", strict=False):
        rows = rows_where(by_bias, judge=name)
        kept, low, high = ends(rows, "kept")
        left.plot(rows["bias"], 100 * rows["kept_exact"], color=shade, linewidth=0.7)
        left.vlines(rows["bias"], low, high, color=shade, linewidth=0.9)
        left.plot(rows["bias"], kept, marker, color=shade, markersize=4, markeredgewidth=0, label=literal(name))
    left.set(title="All pairs", xlabel="Position bias (grades of relevance)", ylabel="Preference kept (%)")

    for name, look in series_looks(_SCATTERED).items():
        rows, small = rows_where(pairs, judge=name), {"markersize": 0.6 * look["markersize"], "markeredgewidth": 0.4}
        right.plot(rows["unbiased"], rows["measured"], **look | small | {"linestyle": "none"})
    right.plot([0.5, 1], [0.5, 1], color="0.3", linestyle=DASHES[2], linewidth=0.8)
    zero_line(right, 0.5)
    right.set(title="Single pairs", xlabel="Chance of winning without bias", ylabel="Measured chance", ylim=(0, 1.02))
    kept = tables["shrinkage"].set_index("judge")["kept"]
    own = "" if np.isnan(kept.iloc[0]) else f"{kept.index[0]} keeps {kept.iloc[0]:z.0%} of its preference, and "
    return finished(
        figure,
        f'Under the randomized oracle {own}a judge that always says "first" keeps {kept["always first"]:z.0%}. For all '
        "pairs, markers are measured, with 95% intervals, and lines join the exact values. A single pair below 0.5 has "
        "its preference reversed.",
    )


def _top_k(tables: Tables) -> PaperFigure:
    table = tables["top_k"]
    figure, axes = new_figure(
        1, 3, dots_height(table["algorithm"], len(set(table["oracle"]))), narrowest=1.5, share="y"
    )
    panels = [
        ("change", 100, 0, "Change in NDCG (points)"),
        ("shared", 100, 100, "Top k that stays the same (%)"),
        ("rank_shift", 1, 0, "Change in its mean first-stage rank"),
    ]
    for ax, (column, scale, neutral, label) in zip(axes, panels, strict=True):
        zero_line(ax, neutral, upright=True)
        dots_with_intervals(ax, table, "algorithm", column, hue="oracle", scale=scale)
        ax.set_xlabel(label)
    coin = table.query("oracle == 'randomized'")
    hurt = ((coin["p_holm"] < ALPHA) & (coin["change"] < 0)).sum()
    return finished(
        figure,
        f"Under the randomized oracle, position bias significantly lowers the NDCG of {hurt} of {len(coin)} rankers. "
        + _PAIRED,
    )


def _oracles(tables: Tables) -> PaperFigure:
    table = tables["oracles"]
    names = [f"{budget:,.0f} {unit_of(table)}" if np.isfinite(budget) else "no budget" for budget in table["budget"]]
    height = dots_height(table["algorithm"], len(set(names))) + 0.1
    figure, axes = new_figure(1, len(MODES), height, narrowest=2)
    for ax, (published, mode) in zip(axes, MODES.items(), strict=True):
        zero_line(ax, upright=True)
        rows = rows_where(table.assign(limit=names), as_published=published)
        dots_with_intervals(ax, rows, "algorithm", "advantage", hue="limit", palette=series_looks(names))
        ax.set(title=MODE_WORDS[mode], xlabel="A random order less both orders (NDCG points)")
    sure = table.loc[table["p_holm"] < ALPHA, "advantage"]
    return finished(
        figure,
        f"At equal budgets, a random order is significantly better than both orders in {(sure > 0).sum()} of "
        f"{len(table)} cases, and worse in {(sure < 0).sum()}. {_PAIRED}",
    )


def _map(cells: pd.DataFrame, mode: str) -> PaperFigure:
    algorithms, budgets = levels(cells, "algorithm")[:_MOST_MAPS], [cells["budget"].min(), np.inf]
    cells = cells.loc[cells["algorithm"].isin(algorithms) & cells["budget"].isin(budgets)]
    height, narrowest = 0.4 + 0.15 * len(set(cells["noise"])), max(0.42 * len(set(cells["bias"])), 1.4)
    figure, axes = new_figure(len(algorithms), 2, height + 0.1, narrowest=narrowest)
    limit, scores = float(np.clip(100 * cells["advantage"].abs().max(), 0.1, _FULL_COLOUR)), []
    for column, budget in enumerate(budgets):
        where = f"at {budget:,.0f} {unit_of(cells)}" if np.isfinite(budget) else "with no budget"
        at_budget = cells.loc[cells["budget"] == budget]
        for ax, algorithm in zip(axes[column::2], algorithms, strict=True):
            _heatmap(ax, at_budget.loc[at_budget["algorithm"] == algorithm], limit)
            ax.set(title=literal(f"{algorithm} {where}"), xlabel="Position bias (grades)", ylabel="Noise")
        sure = at_budget.loc[at_budget["p_holm"] < ALPHA, "advantage"]
        scores.append(f"wins {(sure > 0).sum()} cells and loses {(sure < 0).sum()} {where}")
    return finished(
        figure,
        f"{mode}, the randomized oracle {'; it '.join(scores)}. A cell is its NDCG less the bidirectional oracle's, in "
        "points, and is in brackets if that is not significant after Holm's correction. Noise is a multiple of the "
        "judge's.",
    )


def _heatmap(ax: Axes, cells: pd.DataFrame, limit: float) -> None:
    """Each cell holds its number, so it needs no colour bar."""
    points = 100 * cells["advantage"]
    text = [
        f"{value:+z.1f}" if p < ALPHA else f"({value:z.1f})" for value, p in zip(points, cells["p_holm"], strict=True)
    ]
    grid = cells.assign(points=points, text=text).pivot(index="noise", columns="bias").sort_index()
    values = grid["points"].to_numpy(float)
    colours = sns.color_palette("vlag_r", as_cmap=True)
    ax.pcolormesh(values, cmap=colours, vmin=-1.4 * limit, vmax=1.4 * limit, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        shade = "white" if abs(value) > 1.2 * limit else "black"
        ax.text(column + 0.5, row + 0.5, grid["text"].iat[row, column], ha="center", va="center_baseline", color=shade)
    for axis, names in ((ax.xaxis, grid["points"].columns), (ax.yaxis, grid.index)):
        axis.set_ticks(np.arange(len(names)) + 0.5, [f"{name:g}" for name in names])
    ax.grid(False)


def _dependence(tables: Tables) -> PaperFigure:
    pairs, top_k = tables["dependent_pairs"], tables["dependent_top_k"]
    styles = series_looks(pairs["judge"])
    figure, (left, right) = new_figure(1, 2, dots_height(top_k["measure"], len(styles) + 1), narrowest=2)
    dots_with_intervals(left, pairs, "judge", "kept", hue="judge", palette=styles, dodge=False)
    left.set_xlabel("Preference kept (%)")
    zero_line(right, upright=True)
    dots_with_intervals(right, top_k, "measure", "difference", hue="judge", palette=styles)
    right.set_xlabel("Mohajer's NDCG (points)")
    others = pairs.iloc[1:]
    seen = ", ".join(f"{name} {share:.1%}" for name, share in zip(pairs["judge"], pairs["seen_reversed"], strict=True))
    return finished(
        figure,
        f"Of {len(others)} judges with dependent calls, {(others['verdict'] == 'reciprocal').sum()} stay reciprocal, "
        f"{(others['seen_reversed'] > 0).sum()} reverse some pairs, and "
        f"{top_k.loc[top_k['p_holm'] < ALPHA, 'judge'].nunique()} change results in the top k. Pairs seen reversed: "
        f"{seen}. Bars are 95% intervals.",
    )


def _judgements(tables: Tables) -> PaperFigure:
    rates, flips = tables["rates"], tables["flips"]
    queries = tables.get("queries", pd.DataFrame())  # folders of earlier releases lack it
    shown = rates.dropna(subset="rate")
    height = max(dots_height(shown["measure"]), 0.7 + 0.17 * len(flips), 1.7)
    figure, axes = new_figure(1, 1 + bool(len(flips)) + bool(len(queries)), height, narrowest=2)
    dots_with_intervals(axes[0], shown, "measure", "rate")
    axes[0].set(xlabel="Rate (%)", xlim=(-1, None))
    if len(flips):
        bands = [f"{near} to {far}" if far > 1 else "1" for near, far in flips[["nearest", "farthest"]].to_numpy()]
        dots_with_intervals(axes[1], flips.assign(band=bands), "band", "rate")
        axes[1].set(xlabel="Pairs that flip (%)", xlim=(-1, None), ylabel="Distance in first-stage rank")
    if len(queries):
        first_position_by_query(axes[-1], queries)
    rate = rates.set_index("measure")["rate"]
    flipping = "" if np.isnan(rate["flip"]) else f", and flips {rate['flip']:.0%} of pairs with their order"
    return finished(
        figure,
        f"The recorded judge picks the first shown in {rate['first position']:.0%} of calls{flipping}. Bars are 95% "
        "intervals over queries.",
    )


def first_position_by_query(ax: Axes, queries: pd.DataFrame) -> None:
    rates = np.sort(100 * queries["first_position"].to_numpy())
    zero_line(ax, 50)
    ax.plot(np.linspace(0, 100, len(rates)), rates, "o", markersize=2, color="#440154")
    ax.set(xlabel="Queries, from the lowest rate (%)", ylabel="First shown wins (%)", ylim=(0, 100))
