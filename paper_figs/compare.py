"""The figures of `duelrank compare`. Both show paired differences, which bands around each system would hide."""

import numpy as np

from ..sim.pairs import last_budget, leading_pairs
from ..sim.report import unit_of
from ..support.tidy import levels, records, rows_where
from .intervals import dots_height, dots_with_intervals, ends, line
from .layout import PaperFigure, finished, new_figure
from .scales import compress_collapse, whole_ticks, zero_line
from .style import GREY, Settings, Tables, each_look, literal, short_names

_VERDICTS = {
    True: {"color": "black", "marker": "o", "label": "significant"},
    False: {"color": GREY, "marker": "o", "markerfacecolor": "white", "label": "not significant"},
}


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    measure = f"NDCG@{settings['cutoff']}"
    over = "queries" if settings["queries"] else "trials"
    bars = f"Bars are 95% intervals over {over}, and tests have Holm's correction."
    drawn = {"differences": _differences(tables, measure, bars)}
    if np.any(tables["results"][unit_of(tables["results"])] > 0):
        drawn["costs"] = _costs(tables, measure, bars)
    return drawn


def _differences(tables: Tables, measure: str, bars: str) -> PaperFigure:
    pairs, names = leading_pairs(tables["results"], tables["differences"]), short_names(tables["results"]["system"])
    labels = [f"{names[row.system]} \N{MINUS SIGN} {names[row.other]}" for row in records(pairs)]
    figure, (ax,) = new_figure(height=dots_height(labels))
    zero_line(ax, upright=True)
    dots_with_intervals(ax, pairs.assign(pair=labels), "pair", "difference", "significant", _VERDICTS, dodge=False)
    ax.set_xlabel(f"Difference in {measure} (points)")
    budget, count = pairs["budget"].iloc[0], int(np.count_nonzero(pairs["significant"]))
    within = f" within {budget:,.0f} {unit_of(pairs)}" if np.isfinite(budget) else ""
    return finished(figure, f"Significant paired differences{within}: {count} of {len(pairs)}. {bars}")


def _costs(tables: Tables, measure: str, bars: str) -> PaperFigure:
    """Each system less the first, at its mean cost. One whose cost is not known is a level line."""
    results, unit = tables["results"], unit_of(tables["results"])
    (first, *others), names = levels(results, "system"), short_names(results["system"])
    algorithms = dict(zip(results["system"], results["algorithm"], strict=True))
    specs = [algorithms[name] if isinstance(algorithms[name], str) else name for name in others]
    figure, (ax,) = new_figure(height=2.3)
    ax.axhline(0, color=GREY, linewidth=1, zorder=1.5, label=literal(names[first]))
    for name, look in zip(others, each_look(specs), strict=True):
        own, gains = rows_where(results, system=name), rows_where(tables["differences"], system=name, other=first)
        (mean, low, high), spent = ends(gains, "difference"), own[unit].to_numpy(float)
        look["label"] = literal(names[name])
        if np.isnan(spent).all():
            ax.axhline(mean[0], 0.02, 0.98, **look)
        else:
            line(ax, spent, mean, **look)
            ax.vlines(spent, low, high, color=look["color"], linewidth=0.5)
    ax.set(xlim=(0, None), xlabel=f"Mean {unit} per query", ylabel=f"Paired gain in {measure} (points)")
    whole_ticks(ax.xaxis)
    gains = rows_where(last_budget(tables["differences"]), other=first)
    count = int(np.count_nonzero(gains["significant"] & (gains["difference"] > 0)))
    where = " at the largest budget" * (len(levels(results, "budget")) > 1)
    finding = f"Significantly better than {names[first]}{where}: {count} of {len(others)}."
    return finished(figure, f"{finding} {bars} {compress_collapse([ax], 0)}")
