"""The figures of the warm-up study."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from ..sim.modes import with_mode_words
from ..sim.report import budget_label, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, records, rows_where
from .intervals import finished, line_with_band
from .style import MARKERS, Settings, Tables, colour, headline, literal, new_figure

_NAMES = {"ahead": "stay ahead", "half_gain": "50% of the gain", "ninety_gain": "90% of the gain"}
_OPACITY = 0.75
_MODE_COLOURS = ("#555555", colour("mohajer"))


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    tables = with_mode_words(tables)
    results = rows_where(tables["results"], algorithm="mohajer", oracle=settings["options"]["oracles"][0])
    at_size = rows_where(results, n=settings["n"], k=settings["k"])
    pair_cost = settings.get("pair_cost", 1)
    drawn = {
        "curves": _curves(tables["curves"], rows_where(at_size, noise=1, quality=1), settings, pair_cost),
        "grid": _grid(rows_where(results, noise=1, quality=1), pair_cost),
        "phases": _phases(tables["phases"]),
    }
    if len(at_size.drop_duplicates(["noise", "quality"])) > 1:  # real answers on real lists have one of each
        drawn["conditions"] = _conditions(at_size)
    predictions = rows_where(tables["predictions"], algorithm="mohajer", held_out=True)
    return drawn | ({"laws": _laws(predictions)} if len(predictions) else {})


def _curves(curves: pd.DataFrame, home: pd.DataFrame, settings: Settings, pair_cost: int) -> Figure:
    modes, oracles = levels(curves, "mode"), levels(curves, "oracle")
    figure, axes = new_figure(len(oracles), len(modes), size=(5.2, 3.4), sharex="row", sharey=True)
    for ax, (oracle, mode) in zip(axes, product(oracles, modes), strict=True):
        rows = rows_where(curves, mode=mode, oracle=oracle)
        for algorithm in levels(rows, "algorithm"):
            look = {"color": colour(algorithm), "label": literal(algorithm), "zorder": 2 + (algorithm == "mohajer")}
            line_with_band(ax, rows_where(rows, algorithm=algorithm), "budget", "gain", 0.2, **look)
        ax.axhline(0, color=colour("first-stage"), linewidth=1)
        ax.set_xlim(0, min(rows["budget"].max(), settings["n"] * pair_cost * (12 if oracle == "bidirectional" else 6)))
        ax.set(title=f"{mode}, {oracle}", xlabel=budget_label(curves))
        if mode == modes[0]:
            ax.set_ylabel("Gain over the first stage\n(NDCG points, 95% interval)")
    ahead = [f"{_from(row, unit_of(home))} {row.mode}" for row in records(home, threshold="ahead")]
    return finished(
        figure, f"Mohajer ({oracles[0]}) is shown to stay ahead of the first stage {', and '.join(ahead)}", outer=False
    )


def _grid(results: pd.DataFrame, pair_cost: int) -> Figure:
    modes, ks = levels(results, "mode"), sorted(levels(results, "k"))
    figure, axes = new_figure(len(modes), len(_NAMES), size=(3.6, 3.2), sharex=True, sharey=True)
    sizes = sorted(levels(results, "n"))
    for ax, (mode, threshold) in zip(axes, product(modes, _NAMES), strict=True):
        ax.plot(sizes, pair_cost * np.array(sizes), color="black", linestyle=":", linewidth=1, label="n calls")
        for k, shade in zip(ks, sns.color_palette("viridis", len(ks)), strict=True):
            _thresholds(
                ax, rows_where(results, mode=mode, threshold=threshold, k=k), "n", color=shade, label=f"k = {k}"
            )
        _log_axes(ax, sizes)
        ax.set(
            title=f"{mode}: {_NAMES[threshold]}",
            xlabel="Candidates, n",
            ylabel=f"{unit_of(results).capitalize()} (95% interval)",
        )
    shares = [_share_of_n(rows) for rows in _by_mode(results, "ahead")]
    return finished(
        figure,
        f"Over the grid, Mohajer's median warm-up is {shares[0]} as published and {shares[1]} with duelrank's "
        f"defaults. With those, the budget for half of its gain is {_share_of_n(_by_mode(results, 'half_gain')[-1])}",
    )


def _conditions(results: pd.DataFrame) -> Figure:
    figure, axes = new_figure(1, len(_NAMES), size=(3.6, 4), sharex=True, sharey=True)
    qualities = sorted(levels(results, "quality"))
    for ax, threshold in zip(axes, _NAMES, strict=True):
        for (mode, shade), (at, quality) in product(
            zip(levels(results, "mode"), _MODE_COLOURS, strict=True), enumerate(qualities)
        ):
            rows = rows_where(results, mode=mode, threshold=threshold, quality=quality)
            dodged = rows.assign(noise=rows["noise"] * 1.04 ** (at - (len(qualities) - 1) / 2))
            style = {"marker": MARKERS[at % len(MARKERS)], "linestyle": ("-", "--", ":", "-.")[at % 4]}
            _thresholds(ax, dodged, "noise", color=shade, label=f"{mode}, first-stage quality x {quality:g}", **style)
        _log_axes(ax, sorted(levels(results, "noise")), both=False)
        ax.set(
            title=_NAMES[threshold],
            xlabel="Judge noise (1 = as given)",
            ylabel=f"{unit_of(results).capitalize()} (95% interval)",
        )
    spans = [_span(rows["budget"].to_numpy(), unit_of(results)) for rows in _by_mode(results, "ahead")]
    return finished(
        figure,
        f"Across noise and quality, Mohajer's warm-up is {spans[0]} as published, "
        f"and {spans[1]} with duelrank's defaults",
    )


def _laws(predictions: pd.DataFrame) -> Figure:
    modes, laws, unit = levels(predictions, "mode"), levels(predictions, "law"), unit_of(predictions)
    figure, axes = new_figure(len(modes), len(_NAMES), size=(3.6, 3.3), sharex=True, sharey=True)
    ends = np.array([max(predictions["budget"].min() / 1.5, 0.7), predictions["budget"].max() * 1.5])
    for ax, (mode, threshold) in zip(axes, product(modes, _NAMES), strict=True):
        ax.fill_between(ends, 0.9 * ends, 1.1 * ends, color="#bbbbbb", linewidth=0, label="within 10%")
        for law, marker, shade in zip(laws, "x+o", ("#d55e00", "#222222", colour("mohajer")), strict=True):
            rows = rows_where(predictions, mode=mode, threshold=threshold, law=law)
            ax.plot(rows["budget"], rows["predicted"].clip(lower=0.7), marker, color=shade, mfc="none", label=law)
        _log_axes(ax)
        ax.set(title=f"{mode}: {_NAMES[threshold]}", xlabel=f"Measured ({unit})", ylabel=f"Predicted ({unit})")
    shown = rows_where(predictions, mode=modes[0], threshold=levels(predictions, "threshold")[0])
    errors = (shown["predicted"] / shown["budget"] - 1).abs().groupby(shown["law"], sort=False).median()
    listed = ", ".join(f"{law} {error:.0%}".replace(" ", "\N{NO-BREAK SPACE}") for law, error in errors.items())
    return finished(figure, f"Median error on held-out grid points, for Mohajer's warm-up ({modes[0]}): {listed}")


def _phases(phases: pd.DataFrame) -> Figure:
    fields, noises, budgets = (levels(phases, name) for name in ("field", "noise", "budget"))
    figure, axes = new_figure(len(fields), 1, size=(9, 1.2 + 0.26 * len(noises)), sharex=True)
    for ax, field in zip(axes, fields, strict=True):
        cells = records(phases, field=field)
        for cell in cells:
            x, y, sure = budgets.index(cell.budget), noises.index(cell.noise), cell.p_holm < ALPHA
            fill = {"facecolor": (colour(cell.winner), _OPACITY), "edgecolor": (1, 1, 1, 0.6)}
            ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, hatch=None if sure else "///", **fill))
            if cell.winner != "first-stage":
                text = f"{100 * cell.gain:.1f}" + "b" * (cell.oracle == "bidirectional")
                ax.text(x, y, text, ha="center", va="center", fontsize=8, color="black")
        ax.set_xticks(
            range(len(budgets)), [f"{budget:,.0f}" for budget in budgets], rotation=45 * (max(budgets) >= 1e5)
        )
        ax.set_yticks(range(len(noises)), [f"{noise:g}" for noise in noises])
        ax.set(xlim=(-0.5, len(budgets) - 0.5), ylim=(-0.5, len(noises) - 0.5), ylabel="Judge noise\n(1 = as given)")
        ax.yaxis.set_visible(len(noises) > 1)
        ax.set_title(f"{field} ({cells[0].trials:,} trials)")
        ax.grid(False)
    axes[-1].set_xlabel(
        f"{budget_label(phases)}\nCells: the winner's gain in NDCG points; b: with the bidirectional oracle\n"
        "Hatched: its lead over the next algorithm is not significant (Holm, 5%)"
    )
    patches = [
        Patch(color=colour(name), alpha=_OPACITY, linewidth=0, label=literal(name)) for name in levels(phases, "winner")
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=min(len(patches), 5))
    sure = phases.loc[phases["p_holm"] < ALPHA]
    counts = {field: rows_where(sure, field=field)["winner"].value_counts() for field in levels(sure, "field")}
    leaders = [f"{c.index[0]} ({c.iloc[0]} of {len(noises) * len(budgets)}, {field})" for field, c in counts.items()]
    finding = f"Significantly ahead most often: {'; '.join(leaders)}"
    return headline(figure, finding if leaders else "No ranker is significantly ahead of the next at any budget")


def _thresholds(ax: Axes, rows: pd.DataFrame, across: str, **style: Any) -> None:
    """No point where there is no threshold; an interval with no upper end gets a triangle."""
    x, y, low, high = rows.sort_values(across)[[across, "budget", "low", "high"]].to_numpy(float).T
    y, endless = np.where(np.isfinite(y), y, np.nan), np.isinf(high)
    ax.plot(x, y, **({"marker": "o", "markersize": 4, "linewidth": 1.2} | style))
    ax.vlines(x, np.where(np.isnan(y), y, low), np.where(endless, 1.5 * y, high), color=style["color"], linewidth=1)
    ax.plot(x[endless], 1.5 * y[endless], "^", color=style["color"], markersize=4, mfc="none")


def _log_axes(ax: Axes, ticks: list[float] | None = None, both: bool = True) -> None:
    ax.set(xscale="log", yscale="log" if both else "linear")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
    if ticks:
        ax.set_xticks(ticks)


def _by_mode(results: pd.DataFrame, threshold: str) -> list[pd.DataFrame]:
    return [rows_where(results, mode=mode, threshold=threshold) for mode in levels(results, "mode")]


def _share_of_n(rows: pd.DataFrame) -> str:
    median = np.quantile(rows["budget"] / rows["n"], 0.5, method="lower")
    return f"{median:.2f} n {unit_of(rows)}" if np.isfinite(median) else "not reached"


def _from(row: Any, unit: str) -> str:
    return f"from {row.budget:,.0f} {unit}" if np.isfinite(row.high) else "at no budget"


def _span(budgets: np.ndarray, unit: str) -> str:
    found = budgets[np.isfinite(budgets)]
    if not len(found):
        return "never over"
    never = f" (not reached in {len(budgets) - len(found)} of {len(budgets)})" * (len(found) < len(budgets))
    return f"{found.min():,.0f} to {found.max():,.0f} {unit}{never}"
