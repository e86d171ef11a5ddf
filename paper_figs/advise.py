"""The figure of `duelrank advise`."""

from typing import Any

from ..sim.report import budget_label, unit_of
from ..support.tidy import records, rows_where
from .intervals import line_with_band, with_interval
from .layout import PaperFigure, finished, new_figure
from .scales import compress_collapse, first_stage_line, whole_ticks
from .style import DASHES, Settings, Tables, literal, looks, short_names

_ROLES = {"best": "chosen", "runner-up": "next", "ceiling": "ceiling"}


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    results, unit = tables["results"], unit_of(tables["results"])
    best, second, near, ceiling = records(results)
    options = settings["options"]
    budget, tolerance = options["budget"], options.get("tolerance", options.get("margin"))  # as older folders call it
    styles, names = looks(results["algorithm"]), short_names(results["algorithm"])

    def name(row: Any) -> str:
        return f"{names[row.algorithm]} ({row.oracle})"

    figure, (ax,) = new_figure()
    first_stage_line(ax)
    for (role, word), dashes in zip(_ROLES.items(), DASHES, strict=False):
        (row,) = records(results, role=role)
        look = styles[row.algorithm] | {"linestyle": dashes, "label": literal(f"{word}: {name(row)}")}
        line_with_band(ax, rows_where(tables["curves"], role=role), "budget", "gain", **look)
    level = 100 * ceiling.gain - tolerance
    ax.axhline(level, color="black", linewidth=0.6, linestyle=DASHES[3], label=f"the ceiling less {tolerance:g}")
    reached = literal(f"first reached by {name(near)}")
    ax.plot(near.budget, 100 * near.gain, "k|", markersize=9, markeredgewidth=1.5, zorder=3, label=reached)
    ax.set(xlabel=budget_label(results), ylabel="Gain over the first stage (points)")
    whole_ticks(ax.xaxis)

    gain = f"{name(best)} gains {with_interval(best, 'gain')} over the first stage"
    verdict = {True: "", False: "do not rerank: "}.get(best.advised, "this fit cannot settle whether to rerank: ")
    sure = "is significantly behind it" if second.behind_low > 0 else "is not significantly behind it"
    rival = f"On the same trials, {name(second)} {sure}: the gap is {with_interval(second, 'behind')}."
    return {
        "advice": finished(
            figure,
            f"With {budget:,} {unit}, {verdict}{gain}. {rival * (name(second) != name(best))} The ceiling is the plan "
            f"that gains most with no regard to the budget. Bands are 95% intervals of the gain in "
            f"NDCG@{settings['k']}. {compress_collapse([ax], 0)}",
        )
    }
