"""The figure of `duelrank advise`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..support.tidy import records, rows_where
from .curves import shared_legend
from .style import colour, headline, literal, new_figure, theme

_DASHES = {"best": "-", "runner-up": "--", "ceiling": ":"}


@theme()
def figures(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> dict[str, Figure]:
    best, _, near, ceiling = records(tables["results"])
    budget, margin = settings["options"]["budget"], settings["options"]["margin"]
    figure, (ax,) = new_figure(size=(7.6, 5.2))
    for role, dashes in _DASHES.items():
        line = rows_where(tables["curves"], role=role)
        algorithm, oracle = line["algorithm"].iloc[0], line["oracle"].iloc[0]
        label = literal(f"{role}: {algorithm} ({oracle})")
        ax.plot(line["budget"], 100 * line["gain"], dashes, color=colour(algorithm), label=label)
        ax.fill_between(
            line["budget"], 100 * line["low"], 100 * line["high"], color=colour(algorithm), alpha=0.12, lw=0
        )
    ax.axhline(100 * ceiling.gain - margin, color="black", linewidth=0.8, label=f"the ceiling less {margin:g}")
    ax.plot(near.budget, 100 * near.gain, "ko", label=literal(f"first reached by {near.algorithm} ({near.oracle})"))
    ax.set(xlabel="Budget (calls per query)", ylabel="Gain over the first stage\n(NDCG points, 95% interval)")
    shared_legend(figure, [ax])
    gain = f"{best.algorithm} ({best.oracle}) gains {100 * best.gain:.1f} points"
    verdict = {True: gain, False: "do not rerank"}.get(best.advised, "this fit cannot settle whether to rerank")
    headline(figure, f"With {budget:,} calls, {verdict}")
    return {"advice": figure}
