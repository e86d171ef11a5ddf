"""The figure of `duelrank advise`."""

from matplotlib.figure import Figure

from ..sim.report import budget_label, unit_of
from ..support.tidy import records, rows_where
from .intervals import finished, line_with_band
from .style import Settings, Tables, colour, literal, new_figure

_DASHES = {"best": "-", "runner-up": "--", "ceiling": ":"}


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    best, _, near, ceiling = records(tables["results"])
    budget, margin = settings["options"]["budget"], settings["options"]["margin"]
    figure, (ax,) = new_figure(size=(7.6, 5.2))
    for role, dashes in _DASHES.items():
        line = rows_where(tables["curves"], role=role)
        algorithm, oracle = line["algorithm"].iloc[0], line["oracle"].iloc[0]
        label = literal(f"{role}: {algorithm} ({oracle})")
        line_with_band(ax, line, "budget", "gain", 0.12, color=colour(algorithm), linestyle=dashes, label=label)
    ax.axhline(100 * ceiling.gain - margin, color="black", linewidth=0.8, label=f"the ceiling less {margin:g}")
    ax.plot(near.budget, 100 * near.gain, "ko", label=literal(f"first reached by {near.algorithm} ({near.oracle})"))
    ax.set(xlabel=budget_label(tables["results"]), ylabel="Gain over the first stage\n(NDCG points, 95% interval)")
    gain = f"{best.algorithm} ({best.oracle}) gains {100 * best.gain:.1f} points"
    verdict = {True: gain, False: "do not rerank"}.get(best.advised, "this fit cannot settle whether to rerank")
    return {"advice": finished(figure, f"With {budget:,} {unit_of(tables['results'])}, {verdict}", outer=False)}
