"""The figures of the study of PAC's m."""

import math
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..sim.modes import with_mode_words
from ..sim.report import budget_label, unit_of
from ..support.tidy import levels, records, rows_where
from .intervals import line_with_band
from .layout import PaperFigure, finished, new_figure
from .scales import brief, compress_collapse, first_stage_line, zero_line
from .style import DASHES, Settings, Tables, series_looks

_LOSSES = {"pool_loss": "the pool excluded", "selection_loss": "selection missed", "ordering_loss": "ordering lost"}
_FILLS = (("#d9d9d9", ""), ("#cc79a7", "////"), ("#00558a", ""))
_NO_GAIN = "PAC is not shown to help, whatever m."
_GAIN = "Gain (NDCG points)"


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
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


def _gain(results: pd.DataFrame, best: pd.DataFrame) -> PaperFigure:
    modes, styles = levels(results, "mode"), series_looks(results["budget"])
    figure, axes = new_figure(2, len(modes), 1.8, share="x", share_in_rows="y")
    gains, paired = axes[: len(modes)], axes[len(modes) :]
    for above, below, mode in zip(gains, paired, modes, strict=True):
        first_stage_line(above)
        zero_line(below)
        for budget, look in styles.items():
            rows, look = rows_where(results, mode=mode, budget=budget), look | {"label": _budget(budget, results)}
            line_with_band(above, rows, "m", "gain", 0, **look)
            line_with_band(below, rows, "m", "over_paper_m", **look)
        _m_axis(above, mode, _GAIN)
        _m_axis(below, "", "Less that of m = 3 (points)")
    compressed = max(compress_collapse(gains, 0), compress_collapse(paired, 0))
    return finished(
        figure,
        f"PAC's NDCG by m and budget, under the {results['oracle'].iloc[0]} oracle. "
        f"{_shortfalls(best, 'The best m beats m = 3')} Bands are 95% intervals of the paired difference. {compressed}",
    )


def _shortfalls(best: pd.DataFrame, claim: str) -> str:
    """For each mode, the widest lead that is significant. Its interval allows for the best having been picked."""
    if not best["m"].notna().to_numpy().any():
        return _NO_GAIN
    sure = best.loc[best["shortfall_low"] > 0]
    worst = [max(records(sure, mode=mode), key=lambda row: row.shortfall) for mode in levels(sure, "mode")]
    leads = " and ".join(f"{100 * row.shortfall:.1f} points ({row.mode}, {_budget(row.budget, best)})" for row in worst)
    return f"{claim} by up to {leads}." if leads else f"{claim} by no significant amount."


def _losses(results: pd.DataFrame) -> PaperFigure:
    modes = levels(results, "mode")
    figure, axes = new_figure(1, len(modes), share="y")
    for ax, mode in zip(axes, modes, strict=True):
        rows = rows_where(results, mode=mode)
        places, floor, step = np.arange(len(rows)), np.zeros(len(rows)), -(-len(rows) // int(2 * figure.get_figwidth()))
        for (name, words), (shade, hatch) in zip(_LOSSES.items(), _FILLS, strict=True):
            loss, error = 100 * rows[name].to_numpy(), 100 * (rows[f"{name}_high"] - rows[name]).to_numpy()
            look = {"color": shade, "hatch": hatch, "linewidth": 0.4, "error_kw": {"linewidth": 0.7}}
            ax.bar(places, loss, bottom=floor, yerr=error, label=words, **look)
            floor += loss
        ax.set_xticks(places[::step], rows["m"].iloc[::step])
        ax.set(title=mode, xlabel="Pool multiplier, m", ylabel="NDCG points below a perfect rerank")
        ax.grid(False, axis="x")
    paper = records(results, mode=modes[0], m=3)[0]
    parts = ", ".join(f"{words} {100 * getattr(paper, name):.1f}" for name, words in _LOSSES.items())
    return finished(
        figure,
        f"Where PAC loses NDCG, under the {paper.oracle} oracle and with no budget. At m = 3, {modes[0]}, in points: "
        f"{parts}. Each part has its 95% interval.",
    )


def _anchors(results: pd.DataFrame, tuned: pd.DataFrame) -> PaperFigure:
    modes, styles = levels(results, "mode"), series_looks(sorted(results["anchors"]))
    figure, axes = new_figure(1, len(modes), share="y")
    for ax, mode in zip(axes, modes, strict=True):
        first_stage_line(ax)
        for (count, look), placement in product(styles.items(), levels(results, "placement")):
            where, dashes = ("over all n", DASHES[0]) if placement == "spread" else ("in the pool", DASHES[2])
            rows = rows_where(results, mode=mode, anchors=count, placement=placement)
            line_with_band(ax, rows, "m", "gain", **look | {"linestyle": dashes, "label": f"{count} anchors {where}"})
        _m_axis(ax, mode, _GAIN)
    return finished(
        figure,
        f"PAC's NDCG by m and anchors, under the {results['oracle'].iloc[0]} oracle and with no budget. In a paired "
        f"""test: {_shortfalls(tuned, "the best m and anchors beat the paper's")} Bands are 95% intervals of the """
        f"gain. {compress_collapse(axes, 0)}",
    )


def _best(best: pd.DataFrame) -> PaperFigure:
    modes, budgets, qualities = levels(best, "mode"), levels(best, "budget"), sorted(levels(best, "quality"))
    styles = series_looks(sorted(best["noise"]))
    figure, axes = new_figure(len(modes), len(qualities), 1.8, share="xy")
    for ax, (mode, quality) in zip(axes, product(modes, qualities), strict=True):
        for at, (noise, look) in enumerate(styles.items()):
            rows = rows_where(best, mode=mode, quality=quality, noise=noise)
            places = np.arange(len(budgets)) + 0.6 * ((at + 0.5) / len(styles) - 0.5)
            ax.vlines(places, rows["m_low"], rows["m_high"], color=look["color"], linewidth=0.8)
            label = f"judge noise x {noise:g}" if len(styles) > 1 else "highest mean"
            ax.plot(places, rows["m"], **look | {"linestyle": "none", "label": label})
        ax.axhline(3, color="black", linestyle=DASHES[2], linewidth=0.8, label="m = 3")
        ax.set_xticks(range(len(budgets)), ["none" if math.isinf(b) else brief(b) for b in budgets], rotation=90)
        ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
        ax.set(title=mode + f"\nfirst-stage quality x {quality:g}" * bool(qualities[1:]))
        ax.set(xlabel=budget_label(best), ylabel="Best m")
    near, short, undecided = (
        len(rows_where(best, verdict=name)) for name in ("defensible", "not defensible", "undecided")
    )
    finding = (
        f"PAC is shown to help in {(helps := near + short + undecided)} of {len(best)} cases. There m = 3 is shown to "
        f"be near the best in {near}, and to fall short in {short}. A marker is the m with the highest mean, and its "
        "bar spans those that no other m significantly beats."
    )
    return finished(figure, finding if helps else _NO_GAIN)


def _m_axis(ax: Axes, title: str, ylabel: str) -> None:
    ax.axvline(3, color="black", linestyle=DASHES[2], linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(title=title, xlabel="Pool multiplier, m", ylabel=ylabel)


def _budget(budget: float, table: pd.DataFrame) -> str:
    return "no budget" if math.isinf(budget) else f"{budget:,.0f} {unit_of(table)}"
