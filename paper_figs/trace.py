"""Which pairs one trial asked about."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from .style import headline, literal, theme, wrapped_figure

if TYPE_CHECKING:
    from ..sim.tracing import Trace


def _plot_trace(trace: "Trace", ax: Axes, k: int, last_call: int) -> None:
    """A square for each prompt, coloured by when it was asked. Rings on the diagonal are the top k returned."""
    n, calls = max(len(trace.order), 1), trace.calls
    side = float(np.clip(230 / n, 1, 14))
    # A single candidate is drawn on the diagonal, and a set as its first against each of the others.
    squares = [(at, shown[0], other) for at, shown in enumerate(calls["shown"]) for other in shown[1:] or shown]
    when, first, second = np.reshape(squares, (-1, 3)).T + 1
    colours = {"c": when, "cmap": "viridis", "norm": Normalize(0, last_call)}
    ax.scatter(second, first, s=side**2, marker="s", linewidths=0, rasterized=True, **colours)
    top = trace.order[:k] + 1
    ax.scatter(top, top, s=28, facecolors="none", edgecolors="#d62728", label=f"top {len(top)} returned", clip_on=False)
    ax.set(xlim=(0.5 - n / 100, n + 0.5), ylim=(n + 0.5, 0.5 - n / 100), aspect="equal")
    ax.set(xlabel="First-stage rank of the candidate shown second", ylabel="Rank of the candidate shown first")
    ax.grid(False)


@theme()
def traces_figure(traces: Mapping[str, tuple["Trace", int]], trial: int) -> Figure:
    """A panel for each named trace and its k, on one colour scale."""
    columns = min(len(traces), 2 if len(traces) == 4 else 3)
    figure, axes = wrapped_figure(len(traces), columns, size=(4.4 if columns > 1 else 5.6, 4.5))
    last_call = max(1, *(len(trace.calls) for trace, _ in traces.values()))
    for ax, (name, (trace, k)) in zip(axes, traces.items(), strict=False):
        _plot_trace(trace, ax, k, last_call)
        ax.set_title(literal(f"{name}\n{len(trace.calls):,} calls in {trace.rounds:,} rounds"))
    figure.colorbar(ScalarMappable(Normalize(0, last_call), "viridis"), ax=figure.axes, label="Call", shrink=0.8)
    figure.legend(axes[0].get_legend_handles_labels()[0], ["in the top k returned"], loc="outside lower center")
    return headline(figure, f"The pairs asked in trial {trial}")
