"""The figures of `duelrank compare`. Both show paired differences, which bands around each system would hide."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..sim.pairs import last_budget, leading_pairs
from ..sim.report import unit_of
from ..support.tidy import levels, records, rows_where
from .intervals import dots_with_intervals, ends, finished
from .style import MARKERS, Settings, Tables, colour, literal, new_figure

_VERDICTS = {True: "significant after Holm's correction", False: "not significant"}
_SHADES = {_VERDICTS[True]: "#000000", _VERDICTS[False]: "#a6a6a6"}


def figures(tables: Tables, settings: Settings) -> dict[str, Figure]:
    measure = f"NDCG@{settings['cutoff']}"
    band = f"95% interval over {'queries' if settings['queries'] else 'trials'}"
    drawn = {"differences": _differences(tables, measure, band)}
    if np.any(tables["results"][unit_of(tables["results"])] > 0):
        drawn["costs"] = _costs(tables, measure, band)
    return drawn


def _differences(tables: Tables, measure: str, band: str) -> Figure:
    pairs = leading_pairs(tables["results"], tables["differences"])
    labels = [f"{row.system} \N{MINUS SIGN} {row.other}" for row in records(pairs)]
    pairs = pairs.assign(pair=labels, verdict=[_VERDICTS[each] for each in pairs["significant"]])
    figure, (ax,) = new_figure(size=(max(6.4, 3.5 + max(map(len, labels)) / 13), 1.9 + 0.27 * len(pairs)))
    ax.axvline(0, color=colour("first-stage"), linewidth=1)
    dots_with_intervals(ax, pairs, "pair", "difference", "verdict", _SHADES, dodge=False)
    ax.set_xlabel(f"Difference in {measure} (points)\n{band}")
    budget, count = pairs["budget"].iloc[0], int(np.count_nonzero(pairs["significant"]))
    within = f" within {budget:,.0f} {unit_of(pairs)}" if np.isfinite(budget) else ""
    return finished(figure, f"Significant paired differences{within}: {count} of {len(pairs)}")


def _costs(tables: Tables, measure: str, band: str) -> Figure:
    """Each system less the first, at its mean cost. One whose cost is not known is a level line."""
    results, unit = tables["results"], unit_of(tables["results"])
    first, *others = levels(results, "system")
    figure, (ax,) = new_figure(size=(7.2, 4.4))
    ax.axhline(0, color=colour("first-stage"), linewidth=1.2, label=literal(first))
    for at, name in enumerate(others):
        own, gains = rows_where(results, system=name), rows_where(tables["differences"], system=name, other=first)
        (mean, low, high), spent = ends(gains, "difference"), own[unit].to_numpy(float)
        algorithm = own["algorithm"].iloc[0]
        look: dict[str, Any] = {"color": colour(algorithm if isinstance(algorithm, str) else name)}
        if np.isnan(spent).all():
            ax.axhline(mean[0], linestyle="--", linewidth=1.2, label=literal(name), **look)
        else:
            look |= {"marker": MARKERS[at % len(MARKERS)], "markersize": 5, "elinewidth": 0.7, "capsize": 2}
            ax.errorbar(spent, mean, np.abs([mean - low, high - mean]), label=literal(name), **look)
    ax.set_xlim(left=0)
    ax.set_xlabel(f"Mean {unit} per query")
    ax.set_ylabel(f"Paired gain in {measure} (points)\n{band}")
    gains = rows_where(last_budget(tables["differences"]), other=first)
    count = int(np.count_nonzero(gains["significant"] & (gains["difference"] > 0)))
    where = " at the largest budget" * (len(levels(results, "budget")) > 1)
    return finished(figure, f"Significantly better than {first}{where}: {count} of {len(others)}")
