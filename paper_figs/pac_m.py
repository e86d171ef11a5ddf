"""The figures of the study of PAC's m."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..sim.modes import with_mode_words
from ..sim.report import budget_label, unit_of
from ..support.tidy import levels, records, rows_where
from .intervals import finished, line_with_band
from .style import MARKERS, Settings, Tables, new_figure

_LOSSES = {"pool_loss": "the pool excluded", "selection_loss": "selection missed", "ordering_loss": "ordering lost"}
_NO_GAIN = "PAC is not shown to help, whatever m"
_GAIN = "Gain over the first stage\n(NDCG points, 95% interval)"


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    tables, oracle = with_mode_words(tables), settings["options"]["oracles"][0]
    results, best, tuned = (rows_where(tables[name], oracle=oracle) for name in ("results", "best", "tuned"))
    paper = {"anchors": results["anchors"].iloc[0], "placement": "spread"}
    home = {"noise": 1, "quality": 1}
    return {
        "gain": _gain(rows_where(results, **paper, **home), rows_where(best, **paper, **home)),
        "losses": _losses(rows_where(results, budget=math.inf, **paper, **home)),
        "anchors": _anchors(rows_where(results, budget=math.inf, **home), rows_where(tuned, budget=math.inf, **home)),
        "best": _best(rows_where(best, **paper)),
    }


def _gain(results: pd.DataFrame, best: pd.DataFrame) -> Figure:
    modes, budgets = levels(results, "mode"), levels(results, "budget")
    figure, axes = new_figure(1, len(modes), size=(5, 4.6), sharey=True)
    for ax, mode in zip(axes, modes, strict=True):
        for budget, shade in zip(budgets, sns.color_palette("viridis_r", len(budgets)), strict=True):
            _line(ax, rows_where(results, mode=mode, budget=budget), shade, _budget(budget, results))
        peaks = rows_where(best, mode=mode)
        ax.plot(peaks["m"], 100 * peaks["gain"], "o", mfc="none", color="black", markersize=8, label="best m")
        _m_axis(ax, f"{mode}, {results['oracle'].iloc[0]}")
    return finished(figure, _shortfalls(best, "The best m beats m = 3"))


def _shortfalls(best: pd.DataFrame, claim: str) -> str:
    """For each mode, the widest lead that is significant."""
    if not best["m"].notna().to_numpy().any():
        return _NO_GAIN
    sure = best.loc[best["shortfall_low"] > 0]
    worst = [max(records(sure, mode=mode), key=lambda row: row.shortfall) for mode in levels(sure, "mode")]
    leads = " and ".join(f"{100 * row.shortfall:.1f} points ({row.mode}, {_budget(row.budget, best)})" for row in worst)
    return f"{claim} by up to {leads}" if leads else f"{claim} by no significant amount"


def _losses(results: pd.DataFrame) -> Figure:
    modes = levels(results, "mode")
    figure, axes = new_figure(1, len(modes), size=(5, 4.2), sharey=True)
    for ax, mode in zip(axes, modes, strict=True):
        rows = rows_where(results, mode=mode)
        places, floor = np.arange(len(rows)), np.zeros(len(rows))
        for (name, words), shade in zip(_LOSSES.items(), ("#8a8a8a", "#cc79a7", "#0072b2"), strict=True):
            loss, error = 100 * rows[name].to_numpy(), 100 * (rows[f"{name}_high"] - rows[name]).to_numpy()
            ax.bar(places, loss, bottom=floor, yerr=error, color=shade, label=words, error_kw={"linewidth": 1})
            floor += loss
        ax.set_xticks(places[:: -(-len(rows) // 12)], rows["m"].iloc[:: -(-len(rows) // 12)])
        ax.set(title=f"{mode}, {rows['oracle'].iloc[0]}, no budget", xlabel="Pool multiplier, m")
        ax.set_ylabel("NDCG points below a perfect rerank\n(95% interval of each part)")
    paper = records(results, mode=modes[0], m=3)[0]
    parts = ", ".join(f"{words} {100 * getattr(paper, name):.1f}" for name, words in _LOSSES.items())
    return finished(figure, f"At m = 3, {modes[0]}, in points: {parts}")


def _anchors(results: pd.DataFrame, tuned: pd.DataFrame) -> Figure:
    modes, counts = levels(results, "mode"), sorted(levels(results, "anchors"))
    figure, axes = new_figure(1, len(modes), size=(5, 4.6), sharey=True)
    shades = dict(zip(counts, sns.color_palette("colorblind", len(counts)), strict=True))
    for ax, mode in zip(axes, modes, strict=True):
        for count, placement in product(counts, levels(results, "placement")):
            rows = rows_where(results, mode=mode, anchors=count, placement=placement)
            where, dashes = ("over all n", "-") if placement == "spread" else ("in the pool", "--")
            _line(ax, rows, shades[count], f"{count} anchors {where}", dashes)
        _m_axis(ax, f"{mode}, {results['oracle'].iloc[0]}, no budget")
    return finished(figure, _shortfalls(tuned, "The best m and anchors beat the paper's"))


def _best(best: pd.DataFrame) -> Figure:
    modes, budgets = levels(best, "mode"), levels(best, "budget")
    noises, qualities = sorted(levels(best, "noise")), sorted(levels(best, "quality"))
    width = max(4, 8 / len(qualities))
    figure, axes = new_figure(len(modes), len(qualities), size=(width, 3.4), sharex=True, sharey=True)
    for ax, (mode, quality) in zip(axes, product(modes, qualities), strict=True):
        for at, (noise, shade) in enumerate(zip(noises, sns.color_palette("flare", len(noises)), strict=True)):
            rows = rows_where(best, mode=mode, quality=quality, noise=noise)
            places = np.arange(len(budgets)) + 0.6 * ((at + 0.5) / len(noises) - 0.5)
            ax.vlines(places, rows["m_low"], rows["m_high"], color=shade, linewidth=1)
            label = f"judge noise x {noise:g}" if noises[1:] else "highest mean"
            ax.plot(places, rows["m"], MARKERS[at % len(MARKERS)], color=shade, label=label)
        ax.axhline(3, color="black", linestyle=":", linewidth=1, label="m = 3")
        ax.set_xticks(range(len(budgets)), ["none" if math.isinf(b) else f"{b:,.0f}" for b in budgets], rotation=45)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set(title=mode + f", first-stage quality x {quality:g}" * bool(qualities[1:]), xlabel=budget_label(best))
        ax.set_ylabel("Best m (95% interval)")
    near, short, undecided = (
        len(rows_where(best, verdict=name)) for name in ("defensible", "not defensible", "undecided")
    )
    helps = near + short + undecided
    finding = (
        f"PAC is shown to help in {helps} of {len(best)} cases. There m = 3 is shown to be near the best in {near}"
    )
    return finished(figure, f"{finding}, and to fall short in {short}" if helps else _NO_GAIN)


def _line(ax: Axes, rows: pd.DataFrame, shade: Any, label: str, dashes: str = "-") -> None:
    line_with_band(ax, rows, "m", "gain", 0.15, color=shade, linestyle=dashes, marker=".", label=label)


def _m_axis(ax: Axes, title: str) -> None:
    ax.axvline(3, color="black", linestyle=":", linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title=title, xlabel="Pool multiplier, m", ylabel=_GAIN)


def _budget(budget: float, table: pd.DataFrame) -> str:
    return "no budget" if math.isinf(budget) else f"{budget:,.0f} {unit_of(table)}"
