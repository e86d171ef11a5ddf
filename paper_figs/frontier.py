"""The figure of `duelrank study frontier`."""

import pandas as pd

from ..sim.stats import ALPHA
from ..support.tidy import levels, rows_where
from .intervals import line_with_band
from .layout import PaperFigure, finished, new_figure
from .scales import compress_below, compress_collapse, first_stage_line, log_ticks, zero_line
from .style import DASHES, Look, Settings, Tables, each_look, literal, short_names

_COSTS = {"tokens": "Budget (tokens per query)", "rounds": "Limit on mean rounds"}
_KINDS = {"pairs alone": ("black", 0), "sets": ("#b35806", 1), "several kinds of prompt": ("#3a7fd5", 2)}


def figures(tables: Tables, settings: Settings) -> dict[str, PaperFigure]:
    results, kinds, measure = tables["results"], tables["kinds"], f"NDCG@{settings['k']}"
    stage, families = 100 * results["ndcg"].iloc[0], results.loc[results["kind"] != "first stage"]
    styles, baseline = _looks(families), kinds["baseline"].iloc[0]
    figure, axes = new_figure(2, len(_COSTS), 2.1, share_in_rows="y")
    for above, below, (cost, label) in zip(axes[:2], axes[2:], _COSTS.items(), strict=True):
        first_stage_line(above, stage)
        zero_line(below)
        below.sharex(above)
        for name, look in styles.items():
            rows = rows_where(families, cost=cost, family=name)
            line_with_band(above, rows, "limit", "ndcg", 0, **look)
            if rows["kind"].iloc[0] == "yours":
                line_with_band(below, rows, "limit", "difference", **look)
        for kind in levels(kinds, "kind"):
            look = {"color": _KINDS[kind][0], "linestyle": DASHES[_KINDS[kind][1]], "label": f"best of {kind}"}
            line_with_band(below, rows_where(kinds, cost=cost, kind=kind), "limit", "difference", 0.12, **look)
        above.set(xscale="log", xlabel=label, ylabel=f"{measure} (points)")
        below.set(xlabel=label, ylabel=f"Less {baseline} (points)")
        log_ticks(above.xaxis)
    tested = rows_where(kinds, shown=True)
    counts = [_standing(kind, rows_where(tested, kind=kind)) for kind in levels(tested, "kind")]
    floor = 100 * rows_where(kinds, cost="tokens")["difference_low"].to_numpy().min()
    compressed = compress_below(axes[2:], min(floor, -1))
    groups = "queries" if settings["queries"] else "trials"
    return {
        "frontier": finished(
            figure,
            f"Each family's {measure} against tokens and against rounds, with its setting chosen on other {groups} "
            f"than those that it is scored on. Below, the best ranker of each kind less {baseline}, with paired 95% "
            f"intervals over {groups}. Of the {len(tested) // len(counts)} limits tested, with Holm's correction, "
            f"{'; '.join(counts)}. {max(compress_collapse(axes[:2], stage), compressed)}",
        )
    }


def _standing(kind: str, rows: pd.DataFrame) -> str:
    sure = rows.loc[rows["p_holm"] < ALPHA, "difference"]
    counts = {"ahead": (sure > 0).sum(), "behind": (sure < 0).sum()}
    found = " and ".join(f"{word} at {count}" for word, count in counts.items() if count)
    return f"{kind} are significantly {found}" if found else f"{kind} differ significantly at none"


def _looks(families: pd.DataFrame) -> dict[str, Look]:
    """A family looks like its algorithm. The paper's six together borrow the black of `all-pairs`."""
    algorithms = {name: levels(rows_where(families, family=name), "algorithm") for name in levels(families, "family")}
    names = short_names(algorithms)
    found = each_look(["all-pairs" if name == "the paper's rankers" else own[0] for name, own in algorithms.items()])
    return {name: look | {"label": literal(names[name])} for name, look in zip(algorithms, found, strict=True)}
