"""The figure of docs/frontier.md and the README."""

from pathlib import Path
from typing import Any

from duelrank.outputs.figures import DPI
from duelrank.paper_figs.layout import drawing, finished, new_figure
from duelrank.paper_figs.scales import first_stage_line, log_ticks
from duelrank.paper_figs.style import GREY, each_look

# Flan-T5-large on BM25: tokens, mean NDCG@10 of DL19 and DL20, and the label's offset. The page has the sources.
PUBLISHED = {
    "PAGC": (39_000, 66.8, (16, -3)),
    "Setwise\nheapsort": (40_000, 64.4, (-4, -17)),
    "Listwise": (94_000, 64.75, (0, 4)),
    "Pairwise\nheapsort": (105_000, 63.8, (0, -17)),
    "Mohajer": (53_000, 58.9, (0, -10)),
}
TITLES = {"BM25": "TREC DL, BM25", "SPLADE": "TREC DL, SPLADE", "SciFact": "SciFact, BM25"}
LABELS = {
    "mixed": "mixed",
    "pointwise:prior=0.2": "yes or no",
    "cascade": "cascade",
}
_SPAN = 23  # points, the same in each panel


def draw(summary: Any, path: Path) -> None:
    with drawing("page"):
        figure, axes = new_figure(1, 3, 2.5)
        axes[0].get_gridspec().set_width_ratios([2, 1, 1])  # pyright: ignore[reportOptionalMemberAccess]
        for ax, (group, title) in zip(axes, TITLES.items(), strict=True):
            own, smaller = (summary.query(f"group == {group!r} and model == {it!r}") for it in ("large", "base"))
            family = own["algorithm"].replace(r"^cascade:.*", "cascade", regex=True)
            first_stage_line(ax, stage := own["first_stage"].iloc[0])
            for (spec, label), look in zip(LABELS.items(), each_look(list(LABELS)), strict=True):
                if len(rows := own[family == spec]):
                    ax.plot(rows["tokens"], rows["ndcg"], label=label, **look)
                if spec == "mixed":
                    ends = stage + rows["low"], stage + rows["high"]
                    ax.fill_between(rows["tokens"], *ends, color=look["color"], alpha=0.08, linewidth=0)
                    rows = smaller[smaller["algorithm"] == spec]
                    ax.plot(rows["tokens"], rows["ndcg"], ":", color=look["color"], label="mixed, Flan-T5-base")
            lowest = stage - (1.5 if group == "BM25" else _SPAN / 2)
            ax.set(title=title, xscale="log", xlabel="Tokens per query", ylim=(lowest, lowest + _SPAN + 2))
            ax.set_xlim(*((800, 170_000) if group == "BM25" else (330, 60_000)))
            log_ticks(ax.xaxis)
        for name, (tokens, ndcg, offset) in PUBLISHED.items():
            axes[0].plot(tokens, ndcg, "o", color="black", label="published rivals")
            axes[0].annotate(name, (tokens, ndcg), offset, textcoords="offset points", ha="center", color=GREY)
        axes[0].set(ylabel="NDCG@10 (points)")
        finished(figure, "").savefig(path, dpi=DPI)
