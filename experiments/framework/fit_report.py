"""A fit and its comparison with the real judge, as Markdown."""

import pandas as pd

from ...oracles.judges.presets import SET_TERMS, SHAPE, SINGLE_TERMS
from ...sim.calibration.fit import FURTHER, Fit
from .wording import table

_LACKS = {
    SHAPE: "qrels (of three grades for first_grade) and margins",
    SINGLE_TERMS: "qrels and single prompts (duelrank record --design triples,singles), with margins for single_scale",
    SET_TERMS: "qrels and sets (duelrank record --design triples,sets)",
}
_USUAL_DEPTH = 50  # a sample that ends above this rank says little about a list of 100


def describe(fit: Fit, comparison: pd.DataFrame, held_out: bool) -> str:
    return "\n\n".join([_data(fit), _parameters(fit), *_gaps(fit), *_assumed(fit), *_comparison(comparison, held_out)])


def _data(fit: Fit) -> str:
    data = fit.data
    kind = "margins" if data["has_margins"] else "verdicts"
    return (
        f"# Calibration\n\n{data['judgements']:,} {kind} of {data['queries']:,} queries and {data['candidates']:,} "
        f"candidates, {data['unranked_candidates']:,} of them with no first-stage rank. "
        f"{data['reversed_pairs']:,} pairs were asked in both orders. "
        f"{data['repeated_prompts']:,} prompts were repeated, and {data['changed_prompts']:,} of those changed. "
        f"There are {data['single_prompts']:,} single prompts and {data['sets']:,} sets."
    )


def _parameters(fit: Fit) -> str:
    rows = [
        (
            name,
            "none" if pd.isna(value) else f"{value:.3f}",
            "none" if pd.isna(low) else f"[{low:.3f}, {high:.3f}]",
            "yes" if identified else "no: see below",
        )
        for name, value, low, high, identified in fit.table().itertuples(index=False)
        if identified or name not in FURTHER
    ]
    return table(["Parameter", "Estimate", "95% interval", "Identified"], rows)


def _gaps(fit: Fit) -> list[str]:
    lines = [f"- {', '.join(gap.parameters)}: {gap.reason}. To settle it, {gap.remedy}." for gap in fit.unidentified]
    return ["## What these data cannot tell apart", "\n".join(lines) or "Nothing: every parameter above is identified."]


def _assumed(fit: Fit) -> list[str]:
    lines = []
    for names, needs in _LACKS.items():
        if values := [f"{name}={fit.parameters[name]:.2g}" for name in names if not fit.intervals[name]]:
            lines.append(f"- {', '.join(values)}. To measure these takes {needs}.")
    if 0 < (depth := fit.data["deepest_rank"]) < _USUAL_DEPTH:
        lines.append(
            f"- That candidates below rank {depth}, where the sample ends, are judged as those above it are. "
            "To predict deeper reranking, record prompts from the whole of the lists: duelrank record --design triples."
        )
    return ["## What else the fit assumes", "\n".join(lines)] if lines else []


def _comparison(comparison: pd.DataFrame, held_out: bool) -> list[str]:
    def rows(name: str, chosen: pd.DataFrame) -> list[tuple[str, ...]]:
        return [
            (
                name.format(statistic=statistic, level=level),
                f"{count:,}",
                f"{real:.1%}" + ("" if pd.isna(low) else f" [{low:.1%}, {high:.1%}]"),
                "none" if pd.isna(simulated) else f"{simulated:.1%}",
            )
            for statistic, level, count, real, low, high, simulated in chosen.itertuples(index=False)
        ]

    margins = comparison.loc[comparison["statistic"] == "margins"]
    rates = rows("{statistic}", comparison.loc[comparison["level"].isna()])
    rates += rows("accuracy, grade gap {level:.0f}", comparison.loc[comparison["statistic"] == "accuracy"])
    where = "queries left out of each fit" if held_out else "the queries of the fit"
    parts = [f"## Real against simulated, on {where}", table(["Statistic", "Of", "Real", "Simulated"], rates)]
    if len(margins):
        distance = (margins["real"] - margins["simulated"]).cumsum().abs().max()
        parts.append(
            f"The margins' cumulative distributions differ by at most {distance:.1%}, over {len(margins)} bins."
        )
    return [
        *parts,
        "The twin answers the same prompts. If a ranker chose them, they are closer calls for the real judge.",
    ]
