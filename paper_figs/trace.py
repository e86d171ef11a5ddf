"""Which pairs one trial of a sweep asked about."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ..sim.report import scenarios
from ..support.tidy import records, rows_where
from .layout import PaperFigure, finished, wrapped_figure
from .scales import whole_ticks
from .style import Tables, literal, short_names


def traces_figure(tables: Tables, trial: str, most: int) -> PaperFigure:
    """A panel for each of the first settings, on one colour scale."""
    results, calls, returned = (tables[name] for name in ("results", f"trace-{trial}", f"trace-{trial}-returned"))
    settings, where = records(results.drop_duplicates("setting"))[:most], scenarios(results)
    figure, axes = wrapped_figure(len(settings), 3, 2.3 if len(settings) > 1 else 2.7, narrowest=1.2)
    names, costs = short_names(results["algorithm"]), []
    scale = Normalize(0, np.max(calls.loc[calls["setting"] < most, "call"].to_numpy(), initial=1))
    for ax, own in zip(axes, settings, strict=True):
        asked, (end,) = rows_where(calls, setting=own.setting), records(returned, setting=own.setting)
        top = np.array(str(end.top).split() if end.candidates else [], float)
        _plot_trace(ax, asked, top + 1, max(end.candidates, 1), scale, figure.get_figwidth() / min(len(axes), 3))
        ax.set_title(literal(f"{names[own.algorithm]}, {own.oracle}\n{where[own.setting]}".strip()))
        costs.append(f"{len(asked):,} in {end.rounds:,}")
    figure.colorbar(
        ScalarMappable(scale, "viridis"),
        ax=axes,
        label="Call",
        location="bottom",
        shrink=0.6,
        aspect=40,
        pad=0.01,
        fraction=0.04,
    )
    return finished(
        figure,
        f"The pairs asked in trial {trial}, by first-stage rank. A prompt about one candidate is on the diagonal, and "
        f"a set is drawn as its first against each of the others. Calls and rounds, by panel: {'; '.join(costs)}.",
    )


def _plot_trace(ax: Axes, calls: pd.DataFrame, top: np.ndarray, n: int, scale: Normalize, inches: float) -> None:
    prompts = [[int(each) for each in str(shown).split()] for shown in calls["shown"]]
    squares = [(at, shown[0], other) for at, shown in enumerate(prompts) for other in shown[1:] or shown]
    when, first, second = np.reshape(squares, (-1, 3)).T + 1
    side = float(np.clip(45 * inches / n, 1, 8))
    ax.scatter(second, first, side**2, when, marker="s", cmap="viridis", norm=scale, linewidths=0, rasterized=True)
    ax.plot(top, top, "o", color="#d62728", markerfacecolor="none", label="in the top k returned", clip_on=False)
    ax.set(xlim=(0.5 - n / 100, n + 0.5), ylim=(n + 0.5, 0.5 - n / 100), aspect="equal")
    ax.set(xlabel="Shown second", ylabel="Shown first")
    ax.grid(False)
    for axis in (ax.xaxis, ax.yaxis):
        whole_ticks(axis)
