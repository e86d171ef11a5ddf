"""The numbers, verdicts and figure of docs/study-reciprocity.md."""

import math
from functools import cache, partial
from typing import Any

from matplotlib.figure import Figure

import duelrank
from duelrank.algorithms.registry import PAPER_ALGORITHMS
from duelrank.experiments.framework.study import Tables
from duelrank.experiments.framework.wording import listing, percent, table
from duelrank.experiments.studies.reciprocity.dependence import BIAS_EFFECT, FROM_REPEATS
from duelrank.experiments.studies.reciprocity.equivalence import PASSES, equivalence_table
from duelrank.experiments.studies.reciprocity.judges import INDEPENDENT, YOURS
from duelrank.experiments.studies.reciprocity.judges import subjects as with_controls
from duelrank.experiments.studies.reciprocity.recorded import BEYOND_REPEATS, BY_ITEM, BY_QUERY, ORDER
from duelrank.experiments.studies.reciprocity.recorded_report import NO, recorded_finding
from duelrank.experiments.studies.reciprocity.top_k import oracles_table, top_k_tables
from duelrank.paper_figs.layout import finished, new_figure
from duelrank.paper_figs.reciprocity import first_position_by_query
from duelrank.sim.stats import ALPHA
from duelrank.support.tidy import records

from .subjects import QUIET, SYNTHETIC, Subject, Subjects
from .words import Effect, against_synthetic, bullets, by_sign, by_subject, each_year, paragraph

TRIALS = 60
LARGE, SERVED = "Flan-T5-large", "GPT-4o"
_TESTS = {
    ORDER: "It favours one position overall",
    BEYOND_REPEATS: "A swap changes more answers than a repeat",
    BY_QUERY: "Its bias differs by query",
    BY_ITEM: "Its bias differs by passage",
}


@cache
def _bias_tables(subject: Subject) -> Tables:
    return top_k_tables(subject.case(TRIALS), [(name, "randomized") for name in (*PAPER_ALGORITHMS, "all-pairs")])


def _mean_change(subject: Subject) -> Effect:
    return Effect.of(records(_bias_tables(subject)["mean_change"])[0], "change")


def _change(algorithm: str, subject: Subject) -> Effect:
    return Effect.of(records(_bias_tables(subject)["top_k"], algorithm=algorithm)[0], "change")


@cache
def _oracles(subject: Subject) -> Any:
    return oracles_table(subject.case(2 * TRIALS))


def _advantage(published: bool, at: int, subject: Subject) -> Effect:
    return Effect.of(records(_oracles(subject), algorithm="mohajer", as_published=published)[at], "advantage")


_TIGHT, _FREE, _DEFAULTS = (partial(_advantage, *how) for how in ((True, 0), (True, -1), (False, -1)))


def page(subjects: Subjects) -> tuple[dict[str, str], Figure]:
    recording = subjects.recorded[0]
    described = {
        LARGE: duelrank.study("reciprocity", recording.judge, recording.world, recording.n, parts=5, **QUIET).tables,
        SERVED: duelrank.study("reciprocity", judgements=subjects.data / "judgements/gpt-4o.tsv", parts=5).tables,
    }
    options = {"trials": 4_000, "parts": [2, 4], "tolerance": 0.05, "biases": 1}
    synthetic = duelrank.study("reciprocity", SYNTHETIC, **options, **QUIET).tables
    changes = {"Mean of the paper's six rankers": _mean_change}
    changes |= {f"`{name}`": partial(_change, name) for name in ("mohajer", "all-pairs")}
    advantages = {"As published, 2n calls": _TIGHT, "As published, no limit": _FREE, "Defaults, no limit": _DEFAULTS}
    misled = [
        _misled_on_flips(described, synthetic),
        against_synthetic("NDCG under bias, where the bias is real", _mean_change, subjects, subjects.recorded),
        against_synthetic("A random order's lead at 2n calls", _TIGHT, subjects, subjects.real, alone=False),
    ]
    blocks = {
        "finding": _finding(subjects, described),
        "coin": _coin(recording),
        "recorded": _recorded_table(described, recording.n),
        "ndcg": f"{by_subject(subjects.every, changes)}\n\n{each_year(_mean_change, subjects)}",
        "oracles": f"{by_subject(subjects.every, advantages)}\n\n{_one_or_both(subjects)}",
        "misled": bullets(misled),
        "synthetic": _synthetic(synthetic),
    }
    return blocks, _figure(described)


def _rate(tables: Tables, name: str, **where: str) -> str:
    (row,) = records(tables[name], **where)
    return percent(row.rate, row.low, row.high) if row.count else "none repeated"


def _finding(subjects: Subjects, described: dict[str, Tables]) -> str:
    remains = [name for name, tables in described.items() if recorded_finding(tables).startswith(NO)]
    return paragraph(
        f"**A random order does not remove the position bias of {listing(remains).replace(' and ', ' or ')}.**"
        if remains
        else "**No position bias is shown to remain.**",
        "It only leaves to a coin each pair whose winner depends on the order.",
        by_sign(
            _mean_change,
            subjects.recorded,
            "The bias raises the rankers' NDCG on {}.",
            "The bias still lowers the rankers' NDCG on {}.",
            "A loss of NDCG from it is not shown on {}.",
        ),
        "With that model's bias added to real scores, a loss is shown for",
        f"{sum(_mean_change(it).sign < 0 for it in subjects.scored)} of {len(subjects.scored)} judges.",
    )


def _coin(recording: Subject) -> str:
    case = recording.case(1, tolerance=0.02)
    own, always = records(equivalence_table(case, with_controls(case), ("randomized",)))
    return paragraph(
        f"On the recording, the sum is {'' if own.verdict == PASSES else 'not'} shown to be within {own.margin:g} of 1",
        f"for each of {own.pairs} pairs, with each question put {own.questions:,} times. A judge that always says",
        f'"first" {"passes too" if always.verdict == PASSES else "does not pass"}.',
    )


def _recorded_table(described: dict[str, Tables], depth: int) -> str:
    def column(tables: Tables) -> dict[str, str]:
        (calls,), by_query = records(tables["rates"], measure="first position"), tables["queries"]["first_position"]
        return {
            "Calls and queries": f"{calls.count:,} and {calls.queries}",
            "Pairs whose winner changes when they are swapped": _rate(tables, "rates", measure="flip"),
            "Repeats that contradict the swapped prompt": _rate(tables, "repeats", against="the other order"),
            "Repeats that contradict the identical prompt": _rate(tables, "repeats", against="the same order"),
            "Calls won by the first shown": _rate(tables, "rates", measure="first position"),
            "The same by query, lowest to highest": f"{by_query.min():.0%} to {by_query.max():.0%}",
        } | {_TESTS[row.test]: _tested(row) for row in records(tables["effects"])}

    large, served = map(column, described.values())
    return table(["", f"{LARGE}, top {depth}", SERVED], ([name, large[name], served[name]] for name in large))


def _tested(row: Any) -> str:
    if math.isnan(row.p_holm):
        return "not tested"
    size = "< 0.001" if row.p_holm < 0.001 else f"= {row.p_holm:.2g}"
    return f"{'yes' if row.p_holm < ALPHA else 'not shown'}, p {size}"


def _one_or_both(subjects: Subjects) -> str:
    signs = [_DEFAULTS(it).sign for it in subjects.real]
    return paragraph(
        by_sign(
            _TIGHT,
            subjects.real,
            "As published and at 2n calls, a random order wins for {}.",
            "At that budget, both orders win for {}.",
            "",
        ),
        f"With duelrank's defaults and no limit, both orders win in {signs.count(-1)} of the {len(signs)} cases with",
        f"real answers, and a random order in {signs.count(1)}.",
    )


def _misled_on_flips(described: dict[str, Tables], synthetic: Tables) -> str:
    flips = records(synthetic["shrinkage"], judge=YOURS)[0].sign_erased
    more = [name for name, own in described.items() if records(own["rates"], measure="flip")[0].low > flips]
    by_query = [name for name, own in described.items() if records(own["effects"], test=BY_QUERY)[0].p_holm < ALPHA]
    return (
        f"**The bias itself.** It flips {flips:.0%} of pairs, and has one bias for all queries. More flips are shown "
        f"for {listing(more)}, and a bias that differs by query for {listing(by_query)}."
    )


def _synthetic(tables: Tables) -> str:
    def effect(judge: str, measure: str) -> Effect:
        return Effect.of(records(tables["dependent_top_k"], judge=judge, measure=measure)[0], "difference")

    (slot,) = records(tables["shrinkage"], judge="bias by item and slot")
    passes = [row.verdict == PASSES for row in records(tables["dependent_pairs"]) if row.judge != INDEPENDENT]
    return bullets([
        "If each passage gets one boost when shown first and another when shown second, a random order reverses "
        f"{slot.sign_reversed:.0%} of preferences.",
        f"With a cache, drift or both, the two chances still add up to 1 in {sum(passes)} of {len(passes)} cases.",
        f"Asking each question five times gains `mohajer` {effect(INDEPENDENT, FROM_REPEATS)} points, and "
        f"{effect('cache', FROM_REPEATS)} with a cache, which makes a fluke permanent.",
        f"Position bias changes `mohajer`'s NDCG by {effect(INDEPENDENT, BIAS_EFFECT)} points, and by "
        f"{effect('drift', BIAS_EFFECT)} if it also drifts.",
    ])  # fmt: skip


def _figure(described: dict[str, Tables]) -> Figure:
    figure, axes = new_figure(1, len(described), 1.9, share="y")
    for ax, (name, tables) in zip(axes, described.items(), strict=True):
        first_position_by_query(ax, tables["queries"])
        ax.set_title(name)
    return finished(figure, "The share of calls that the first passage shown wins. Each dot is one query.")
