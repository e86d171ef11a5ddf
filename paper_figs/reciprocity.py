"""The figures of the reciprocity study."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..sim.modes import MODE_WORDS
from ..sim.report import MODES, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, rows_where
from .intervals import dots_with_intervals, ends, finished
from .style import Settings, Tables, headline, literal, new_figure

_SCATTERED = ("no bias", "constant bias", "bias by item", "bias by item and slot")
_MOST_MAPS = 6
_FULL_COLOUR = 15  # points; larger differences would wash out the rest


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    # A figure leaves its report, so it calls the user's judge by name.
    judge = Path(settings["judge"]).name
    tables = {name: _named(table, judge) if "judge" in table else table for name, table in tables.items()}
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
    return table.assign(judge=[name.replace("yours", judge) for name in table["judge"]])


def _equivalence(tables: Tables) -> Figure:
    table = tables["equivalence"]
    oracles, margin = table["oracle"].unique(), table["margin"].iloc[0]
    figure, axes = new_figure(1, len(oracles), size=(2.9, 3.9), sharey=True, sharex=True)
    shades = {"reciprocal": "C2", "not reciprocal": "C3", "undecided": "C7"}
    for ax, oracle in zip(axes, oracles, strict=True):
        rows = table.loc[table["oracle"] == oracle]
        ax.axvspan(-margin, margin, color="0.8", label=f"margin of {margin:g}")
        dots_with_intervals(ax, rows, "judge", "excess", hue="verdict", palette=shades, scale=1, dodge=False)
        ax.plot(rows["largest_excess"], np.arange(len(rows)), "x", color="0.2", label="worst pair")
        ax.set(title=oracle, xlabel="", ylabel="")
    figure.supxlabel("P(i beats j) + P(j beats i) - 1: the mean over pairs, with its 95% interval", size="medium")
    passed: Any = table.assign(passed=table["verdict"] == "reciprocal").groupby("oracle", sort=False)["passed"]
    counts = "; ".join(f"{oracle}: {count}" for oracle, count in passed.sum().items())
    return finished(
        figure,
        f"Judges found reciprocal, of {passed.size().iloc[0]}. {counts}",
        columns=1,
        outer=False,
        where="outside right center",
    )


def _shrinkage(tables: Tables) -> Figure:
    figure, (left, right) = new_figure(1, 2, size=(5.4, 4.6))
    by_bias = tables["shrinkage_by_bias"]
    for at, (name, rows) in enumerate(by_bias.groupby("judge", sort=False)):
        (kept, low, high), shade = ends(rows, "kept"), ("0.15", "C4")[at]
        left.plot(rows["bias"], 100 * rows["kept_exact"], color=shade)
        left.errorbar(
            rows["bias"], kept, [kept - low, high - kept], fmt="o", color=shade, label=literal(name), capsize=2
        )
    left.axhline(100, color="0.3", linestyle=":", label="zero-mean noise")
    left.set(xlabel="Position bias (grades of relevance)", ylabel="Preference kept (%), 95% interval")
    left.set_title("Dots are measured, and lines join the exact values")
    left.legend(loc="lower left")

    pairs = tables["preferences"].loc[tables["preferences"]["judge"].isin(_SCATTERED)]
    sns.scatterplot(pairs, x="unbiased", y="measured", hue="judge", s=9, linewidth=0, alpha=0.8, ax=right)
    right.plot([0.5, 1], [0.5, 1], color="0.3", linestyle=":")
    right.axhline(0.5, color="0.3", linewidth=0.8)
    right.set(xlabel="Chance of winning without bias", ylabel="Measured chance under randomized", ylim=(0, 1.02))
    right.set_title("Single pairs: below 0.5 the preference is reversed")
    right.legend(loc="lower right", ncols=2, markerscale=1.8, frameon=True)
    kept = tables["shrinkage"].set_index("judge")["kept"]
    own = "" if np.isnan(kept.iloc[0]) else f"{kept.index[0]} keeps {kept.iloc[0]:z.0%} of its preference, and "
    return headline(
        figure, f'Under the randomized oracle {own}a judge that always says "first" keeps {kept["always first"]:z.0%}'
    )


def _top_k(tables: Tables) -> Figure:
    table = tables["top_k"]
    figure, axes = new_figure(1, 3, size=(3.7, 1.8 + 0.4 * len(set(table["algorithm"]))), sharey=True)
    panels = [
        ("change", 100, 0, "Change in NDCG (points)"),
        ("shared", 100, 100, "Top k that stays the same (%)"),
        ("rank_shift", 1, 0, "Change in its mean first-stage rank"),
    ]
    for ax, (column, scale, neutral, label) in zip(axes, panels, strict=True):
        ax.axvline(neutral, color="0.3", linewidth=0.8)
        dots_with_intervals(ax, table, "algorithm", column, hue="oracle", scale=scale)
        ax.set_xlabel(f"{label}\n95% interval")
    coin = table.query("oracle == 'randomized'")
    hurt = ((coin["p_holm"] < ALPHA) & (coin["change"] < 0)).sum()
    return finished(
        figure,
        f"Under randomized, position bias significantly lowers the NDCG of {hurt} of {len(coin)} rankers",
        columns=4,
        outer=False,
    )


def _oracles(tables: Tables) -> Figure:
    table = tables["oracles"]
    names = [f"{budget:,.0f} {unit_of(table)}" if np.isfinite(budget) else "no budget" for budget in table["budget"]]
    figure, axes = new_figure(1, len(MODES), size=(4.2, 1.8 + 0.5 * len(set(table["algorithm"]))), sharex=True)
    for ax, (published, mode) in zip(axes, MODES.items(), strict=True):
        ax.axvline(0, color="0.3", linewidth=0.8)
        rows = rows_where(table.assign(limit=names), as_published=published)
        dots_with_intervals(ax, rows, "algorithm", "advantage", hue="limit")
        ax.set(title=MODE_WORDS[mode], xlabel="A random order less both orders\n(NDCG points, 95% interval)")
    sure = table.loc[table["p_holm"] < ALPHA, "advantage"]
    return finished(
        figure,
        f"At equal budgets, a random order is significantly better than both orders in {(sure > 0).sum()} of "
        f"{len(table)} cases, and worse in {(sure < 0).sum()}",
        outer=False,
    )


def _map(cells: pd.DataFrame, mode: str) -> Figure:
    algorithms, budgets = levels(cells, "algorithm")[:_MOST_MAPS], [cells["budget"].min(), np.inf]
    cells = cells.loc[cells["algorithm"].isin(algorithms) & cells["budget"].isin(budgets)]
    figure, axes = new_figure(2, len(algorithms), size=(3.8, 2.9), sharex=True, sharey=True)
    limit, scores = float(np.clip(100 * cells["advantage"].abs().max(), 0.1, _FULL_COLOUR)), []
    for row, budget in enumerate(budgets):
        where = f"at {budget:,.0f} {unit_of(cells)}" if np.isfinite(budget) else "with no budget"
        at_budget = cells.loc[cells["budget"] == budget]
        for ax, algorithm in zip(axes[row * len(algorithms) :], algorithms, strict=False):
            _heatmap(ax, at_budget.loc[at_budget["algorithm"] == algorithm], limit)
            ax.set(
                title=literal(f"{algorithm} {where}"), xlabel="Position bias (grades)", ylabel="Noise (x the judge's)"
            )
            ax.label_outer()
        sure = at_budget.loc[at_budget["p_holm"] < ALPHA, "advantage"]
        scores.append(f"wins {(sure > 0).sum()} cells and loses {(sure < 0).sum()} {where}")
    label = "Randomized less bidirectional (NDCG points)\nIn brackets: not significant after Holm's correction"
    figure.colorbar(axes[0].collections[0], ax=axes, label=label, extend="both", aspect=35)
    return headline(figure, f"{mode}: randomized {'; it '.join(scores)}")


def _heatmap(ax: Axes, cells: pd.DataFrame, limit: float) -> None:
    points = 100 * cells["advantage"]
    text = [
        f"{value:+z.1f}" if p < ALPHA else f"({value:z.1f})" for value, p in zip(points, cells["p_holm"], strict=True)
    ]
    grid = cells.assign(points=points, text=text).pivot(index="noise", columns="bias").sort_index(ascending=False)
    labels: Any = {
        "xticklabels": [f"{x:g}" for x in grid["points"].columns],
        "yticklabels": [f"{y:g}" for y in grid.index],
    }
    colours: Any = {"cmap": "RdBu", "vmin": -limit, "vmax": limit, "cbar": False, "linewidths": 0.5}
    sns.heatmap(
        grid["points"], annot=grid["text"].to_numpy(), fmt="", annot_kws={"size": 8}, ax=ax, **labels, **colours
    )
    ax.tick_params(rotation=0)


def _dependence(tables: Tables) -> Figure:
    pairs, top_k = tables["dependent_pairs"], tables["dependent_top_k"]
    figure, (left, right) = new_figure(1, 2, size=(5.6, 4.0))
    dots_with_intervals(left, pairs, "judge", "kept", hue="judge", dodge=False)
    for at, share in enumerate(pairs["seen_reversed"]):
        left.text(0.02, at - 0.2, f"{share:.1%} of pairs seen reversed", transform=left.get_yaxis_transform(), size=8)
    left.set_xlabel("Preference kept (%), 95% interval")
    right.axvline(0, color="0.3", linewidth=0.8)
    dots_with_intervals(
        right, top_k.assign(measure=top_k["measure"].str.wrap(26)), "measure", "difference", hue="judge"
    )
    right.set_xlabel("Mohajer's NDCG (points), 95% interval")
    others = pairs.iloc[1:]
    return finished(
        figure,
        f"Of {len(others)} judges with dependent calls, {(others['verdict'] == 'reciprocal').sum()} stay reciprocal, "
        f"{(others['seen_reversed'] > 0).sum()} reverse some pairs, and "
        f"{top_k.loc[top_k['p_holm'] < ALPHA, 'judge'].nunique()} change results in the top k",
        columns=4,
        outer=False,
    )


def _judgements(tables: Tables) -> Figure:
    rates, flips = tables["rates"], tables["flips"]
    queries = tables.get("queries", pd.DataFrame())  # folders of earlier releases lack it
    count = 1 + bool(len(flips)) + bool(len(queries))
    figure, axes = new_figure(1, count, size=(7.2 if count == 1 else 4.6, 3.8))
    dots_with_intervals(axes[0], rates.dropna(subset="rate"), "measure", "rate")
    if len(flips):
        bands = [f"{near} to {far}" if far > 1 else "1" for near, far in flips[["nearest", "farthest"]].to_numpy()]
        dots_with_intervals(axes[1], flips.assign(band=bands), "band", "rate")
        axes[1].set(ylabel="Distance in first-stage rank", title="Flips")
    for ax in axes[: 1 + bool(len(flips))]:
        ax.set(xlabel="Rate (%), 95% interval over queries", xlim=(-1, None))
    if len(queries):
        first_position_by_query(axes[-1], queries)
    rate = rates.set_index("measure")["rate"]
    flipping = "" if np.isnan(rate["flip"]) else f", and flips {rate['flip']:.0%} of pairs with their order"
    return headline(
        figure, f"The recorded judge picks the first shown in {rate['first position']:.0%} of calls{flipping}"
    )


def first_position_by_query(ax: Axes, queries: pd.DataFrame) -> None:
    rates = np.sort(100 * queries["first_position"].to_numpy())
    ax.axhline(50, color="0.3", linewidth=0.8)
    ax.plot(np.linspace(0, 100, len(rates)), rates, "o", markersize=3.5, color="C0")
    ax.set(xlabel="Queries, from the lowest rate to the highest (%)", ylabel="First shown wins (%)", ylim=(0, 100))
