"""The figures of the warm-up study."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from ..sim.modes import with_mode_words
from ..sim.report import budget_label, unit_of
from ..sim.stats import ALPHA
from ..support.tidy import levels, records, rows_where
from .intervals import line_with_band
from .layout import PaperFigure, finished, new_figure
from .scales import compress_collapse, first_stage_line, log_ticks, whole_ticks
from .style import Look, Settings, Tables, looks, series_looks, short_names

_NAMES = {"ahead": "stay ahead", "half_gain": "50% of the gain", "ninety_gain": "90% of the gain"}
_BARS = "Bars are 95% intervals, and one with a triangle on top has no upper end."


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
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


def _curves(curves: pd.DataFrame, home: pd.DataFrame, settings: Settings, pair_cost: int) -> PaperFigure:
    modes, oracles, styles = levels(curves, "mode"), levels(curves, "oracle"), looks(curves["algorithm"])
    figure, axes = new_figure(len(oracles), len(modes), 1.9, share="y")
    for ax, (oracle, mode) in zip(axes, product(oracles, modes), strict=True):
        last = settings["n"] * pair_cost * (12 if oracle == "bidirectional" else 6)
        rows = rows_where(curves, mode=mode, oracle=oracle)
        rows = rows.loc[rows["budget"] <= last]
        first_stage_line(ax)
        for algorithm in levels(rows, "algorithm"):
            line_with_band(ax, rows_where(rows, algorithm=algorithm), "budget", "gain", **styles[algorithm])
        ax.set(title=f"{mode}, {oracle}", xlabel=budget_label(curves), ylabel="Gain (NDCG points)")
        ax.set_xlim(left=0)
        whole_ticks(ax.xaxis)
    ahead = [f"{_from(row, unit_of(home))} {row.mode}" for row in records(home, threshold="ahead")]
    # As published most rankers start far below the first stage, which is not what is being measured.
    compressed = compress_collapse(axes, 0, share=0)
    return finished(
        figure,
        f"Mohajer ({oracles[0]}) is shown to stay ahead of the first stage {', and '.join(ahead)}. Bands are 95% "
        f"intervals of the paired gain in NDCG@{settings['k']}. {compressed}",
    )


def _by_threshold(table: pd.DataFrame) -> tuple[PaperFigure, list[tuple[Axes, pd.DataFrame]]]:
    """A panel for each mode and threshold."""
    cells = list(product(levels(table, "mode"), _NAMES))
    figure, axes = new_figure(len(cells) // len(_NAMES), len(_NAMES), 1.8, share="xy", width="page")
    for ax, (mode, threshold) in zip(axes, cells, strict=True):
        ax.set_title(f"{mode}\n{_NAMES[threshold]}")
    return figure, [(ax, rows_where(table, mode=m, threshold=t)) for ax, (m, t) in zip(axes, cells, strict=True)]


def _grid(results: pd.DataFrame, pair_cost: int) -> PaperFigure:
    (figure, panels), sizes = _by_threshold(results), sorted(levels(results, "n"))
    for ax, rows in panels:
        ax.plot(sizes, pair_cost * np.array(sizes), color="black", linewidth=0.6, label="n calls")
        for k, look in series_looks(sorted(results["k"])).items():
            _thresholds(ax, rows_where(rows, k=k), "n", look | {"label": f"k = {k}"})
        _log_axes(ax, "xy")
        ax.set(xlabel="Candidates, n", ylabel=unit_of(results).capitalize())
    shares = [_share_of_n(rows) for rows in _by_mode(results, "ahead")]
    return finished(
        figure,
        f"Over the grid, Mohajer's median warm-up is {shares[0]} as published and {shares[1]} with duelrank's "
        f"defaults. With those, the budget for half of its gain is {_share_of_n(_by_mode(results, 'half_gain')[-1])}. "
        + _BARS,
    )


def _conditions(results: pd.DataFrame) -> PaperFigure:
    (figure, panels), styles = _by_threshold(results), series_looks(sorted(results["quality"]))
    for ax, rows in panels:
        for at, (quality, look) in enumerate(styles.items()):
            own = rows_where(rows, quality=quality)
            dodged = own.assign(noise=own["noise"] * 1.04 ** (at - (len(styles) - 1) / 2))
            _thresholds(ax, dodged, "noise", look | {"label": f"first-stage quality x {quality:g}"})
        _log_axes(ax, "x")
        ax.set_xticks(sorted(levels(results, "noise")))
        ax.set(xlabel="Judge noise (1 = as given)", ylabel=unit_of(results).capitalize())
        whole_ticks(ax.yaxis)
    spans = [_span(rows["budget"].to_numpy(), unit_of(results)) for rows in _by_mode(results, "ahead")]
    return finished(
        figure,
        f"Across noise and quality, Mohajer's warm-up is {spans[0]} as published, "
        f"and {spans[1]} with duelrank's defaults. {_BARS}",
    )


def _laws(predictions: pd.DataFrame) -> PaperFigure:
    (figure, panels), unit = _by_threshold(predictions), unit_of(predictions)
    ends = np.array([max(predictions["budget"].min() / 1.5, 0.7), predictions["budget"].max() * 1.5])
    for ax, rows in panels:
        ax.fill_between(ends, 0.9 * ends, 1.1 * ends, color="#bbbbbb", linewidth=0, label="within 10%")
        for law, look in series_looks(predictions["law"]).items():
            own = rows_where(rows, law=law)
            ax.plot(own["budget"], own["predicted"].clip(lower=0.7), **look | {"linestyle": "none"})
        _log_axes(ax, "xy")
        ax.set(xlabel=f"Measured ({unit})", ylabel=f"Predicted ({unit})")
    mode = predictions["mode"].iloc[0]
    shown = rows_where(predictions, mode=mode, threshold=predictions["threshold"].iloc[0])
    errors = (shown["predicted"] / shown["budget"] - 1).abs().groupby(shown["law"], sort=False).median()
    listed = ", ".join(f"{law} {error:.0%}" for law, error in errors.items())
    return finished(figure, f"Median error on held-out grid points, for Mohajer's warm-up ({mode}): {listed}.")


def _phases(phases: pd.DataFrame) -> PaperFigure:
    fields, noises, budgets = (levels(phases, name) for name in ("field", "noise", "budget"))
    sure = phases.loc[phases["p_holm"] < ALPHA]
    styles, names = looks(sure["winner"]), short_names(sure["winner"])
    height, narrowest = 0.5 + 0.135 * len(budgets), max(0.41 * len(noises), 0.9)
    figure, axes = new_figure(1, len(fields), height, narrowest=narrowest, share="y")
    for ax, field in zip(axes, fields, strict=True):
        for cell in records(phases, field=field):
            x, y = noises.index(cell.noise), budgets.index(cell.budget)
            if cell.p_holm < ALPHA:
                look = styles[cell.winner]
                ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=(look["color"], 0.22), linewidth=0.5))
                ax.plot(x - 0.34, y, **look | {"label": None})
            mark = "b" if cell.oracle == "bidirectional" and cell.winner != "first-stage" else ""
            ax.text(x + 0.47, y, f"{100 * cell.gain:z.1f}{mark}", ha="right", va="center_baseline")
        ax.set_xticks(range(len(noises)), [f"{noise:g}" for noise in noises])
        ax.set_yticks(range(len(budgets)), [f"{budget:,.0f}" for budget in budgets])
        ax.set(xlim=(-0.5, len(noises) - 0.5), ylim=(-0.5, len(budgets) - 0.5), title=field)
        ax.set(xlabel="Judge noise (1 = as given)", ylabel=budget_label(phases))
        ax.grid(False)
    counts = {field: rows_where(sure, field=field)["winner"].value_counts() for field in levels(sure, "field")}
    leaders = [
        f"{names[str(c.index[0])]} ({c.iloc[0]} of {len(noises) * len(budgets)}, {at})" for at, c in counts.items()
    ]
    finding = f"Significantly ahead most often: {'; '.join(leaders)}."
    return finished(
        figure,
        f"{finding if leaders else 'No ranker is significantly ahead at any budget.'} A cell holds the "
        "highest gain in NDCG points, with b if the oracle is bidirectional. It names the ranker only if its paired "
        "lead is significant, with Holm's correction for all of the panel's cells.",
        [Line2D([], [], **look | {"linestyle": "none"}) for look in styles.values()],
    )


def _thresholds(ax: Axes, rows: pd.DataFrame, across: str, look: Look) -> None:
    """No point where there is no threshold; an interval with no upper end gets a triangle."""
    x, y, low, high = rows.sort_values(across)[[across, "budget", "low", "high"]].to_numpy(float).T
    y, endless = np.where(np.isfinite(y), y, np.nan), np.isinf(high)
    ax.plot(x, y, **look)
    ax.vlines(x, np.where(np.isnan(y), y, low), np.where(endless, 1.5 * y, high), color=look["color"], linewidth=0.7)
    ax.plot(x[endless], 1.5 * y[endless], marker=6, linestyle="none", color=look["color"])


def _log_axes(ax: Axes, which: str) -> None:
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        log_ticks(getattr(ax, f"{name}axis"))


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
