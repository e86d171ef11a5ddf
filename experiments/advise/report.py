"""The advice in words, from its tables."""

from collections.abc import Iterator
from typing import Any

from ...api.plans import resolve_algorithm
from ...outputs.markdown import Table, bold, escaped
from ...sim.answers import USUAL_N
from ...sim.calibration.fit import Fit
from ...sim.spanning import is_open
from ...support.tidy import records
from ..framework.conditions import longest_list
from ..framework.contenders import DEAR, dear_depth
from ..framework.study import Case, Tables
from ..framework.wording import amount, costs, in_points, listing, points, points_of, preamble
from .plans import Plan
from .verdict import POWER, Verdict

_USUAL_K = 10


def report(
    tables: Tables, case: Case, verdict: Verdict, fit: Fit | None, split: tuple[int, int] | None, spent: str
) -> str:
    """`split` is how many queries chose the plans and how many others measured them. `spent` is on a real judge."""
    best, second, near, ceiling = records(tables["results"])
    options = case.options
    scores = f", which scores {points(best.first_stage, sign=False)}" * (not is_open(None, case.world))
    lines = [
        f"Gain: {_gain(best, case)} NDCG@{case.k} points over the first stage{scores}.",
        f"Queries harmed: {best.harmed:.1%} [{best.harmed_low:.1%}, {best.harmed_high:.1%}].",
        f"Cost: {_cost(best, case)}.",
        f"Runner-up: {_name(second)} gains {_gain(second, case)} for {second.calls:,.0f} calls and "
        f"{second.tokens:,.0f} tokens. The paired difference is {points_of(second, 'behind')}"
        f"{', so the two cannot be told apart' * bool(second.behind_low <= 0)}.",
        f"Ceiling: {_name(ceiling)} gains {_gain(ceiling, case)} within {ceiling.budget:,} {case.unit}, "
        "the most of any plan tried.",
    ]
    if best.advised is not None:
        lines.append(
            f"Smallest budget within {in_points(options['margin'])} of the ceiling: "
            f"{amount(near.budget, near.budget_low, near.budget_high)}"
            + (f", with {_name(near)}: {_cost(near, case)}." if near.budget else ", which is not to rerank.")
        )
    if options["max_rounds"] is not None:
        cut = f"Rounds: budgets were cut to keep within {options['max_rounds']:,}."
        lines.insert(3, f"{cut} {best.over_round_limit:.1%} of new queries went over.")
    if best.oracle == "margin":
        lines.append(
            "This needs the judge's logits or log probabilities. If yours gives none, leave margin out of --oracles."
        )
    lines += _kinds_of_prompt(best, case, fit)
    parts = [
        preamble(f"Advice for {options['budget']:,} {case.unit} a query", case),
        _verdict(best, verdict, case, fit),
        "\n".join(f"- {line}" for line in lines),
        str(_plans(records(tables["results"]), case)),
        f"Chosen from {len(tables['screening']):,} plans on one set of trials, and measured on others."
        + _queries(case, split)
        + _depths(case),
        case.assumptions,
        spent,
    ]
    return "\n\n".join(filter(None, parts + (_about_fit(fit) if fit else [])))


def _gain(row: Any, case: Case) -> str:
    """The middle of a range is no forecast, so it is left to the table."""
    if is_open(case.judge, case.world):
        return f"from {points(row.gain_low, digits=1)} to {points(row.gain_high, digits=1)}"
    return points_of(row, "gain")


def _kinds_of_prompt(best: Any, case: Case, fit: Fit | None) -> Iterator[str]:
    if not resolve_algorithm(best.algorithm).algorithm.pairwise and not fit:
        yield "This shows the judge one passage or several at a time. If yours takes only pairs, add --pairs-only."
    is_cut = case.unit == "calls" and best.budget < case.options["budget"]
    if is_cut and Plan(best.algorithm, best.oracle, best.depth, best.budget).shows_sets:
        yield (
            "A call on a set of passages costs more than one on a pair, so a plan that shows sets was also held to "
            f"the tokens of {case.options['budget']:,} pairs."
        )


def _plans(rows: list[Any], case: Case) -> Table:
    """The first is the best within the budget. The last two may cost more."""
    lines = [
        [row.role, escaped(row.algorithm), row.oracle, bold(points_of(row, "gain"), row is rows[0]), *costs(row)]
        for row in rows
    ]
    caption = (
        f"Gains over the first stage in NDCG@{case.k} points, with 95% intervals, and the mean cost of a query. "
        "Bold is the highest mean within the budget, whether or not its lead is significant."
    )
    return Table(caption, ["Role", "Algorithm", "Oracle", "Gain", "Calls", "Tokens", "Rounds"], lines)


def _verdict(best: Any, verdict: Verdict, case: Case, fit: Fit | None) -> str:
    rounds, min_gain = case.options["max_rounds"], case.options["min_gain"]
    flags = f"--algorithm {best.algorithm} --oracle {best.oracle} --budget {best.budget}"
    flags += " --unit tokens" * (best.unit == "tokens") + f" --max-rounds {rounds}" * bool(rounds)
    flags += f" --n {case.n}" * (case.n != USUAL_N) + f" --k {case.k}" * (case.k != _USUAL_K)
    if verdict.rerank:
        return f"**Rerank the top {best.depth:,} with `{flags}`.**"
    if verdict.rerank is False:
        aim = f"a gain of more than {in_points(min_gain)}" if min_gain else "any gain"
        return (
            f"**Do not rerank.** The best plan found, {_name(best)}, does not show {aim}, and none is likely to gain "
            f"more than {points(max(verdict.most, 0), sign=False, digits=1)} points. Its figures follow."
        )
    return (
        f"**Cannot tell whether to rerank.** {_unknown(case, fit)}, and the gain may be anywhere from "
        f"{points(best.gain_low, digits=1)} to {points(verdict.most, digits=1)} points. {_remedy(verdict, case)}\n\n"
        f"If you rerank meanwhile, the best plan on average is `{flags}`. Its figures follow."
    )


def _unknown(case: Case, fit: Fit | None) -> str:
    if is_open(case.judge, None):
        return "Real judges differ too much on lists like these"
    if fit and fit.gaps_in_quality:
        return "This fit cannot settle how well the judge sees relevance"
    if is_open(None, case.world):
        return "Without qrels, the first stage's quality is not known"
    if fit:
        return "The fit rests on too few answers or queries"
    return f"There are too few {'queries' if case.world.query_count else 'trials'}"


def _remedy(verdict: Verdict, case: Case) -> str:
    if verdict.queries is None:
        return f"To settle it, add `--trials {10 * case.trials}`."
    have = case.world.query_count
    own = f", and you have {have:,}" * bool(have)
    return (
        f"To settle it, measure your judge on about {verdict.queries:,} labelled queries{own}:\n\n"
        f"    {verdict.command}\n\n"
        f"One query's gain varies by {points(verdict.spread, sign=False, digits=1)} points, so that many have an "
        f"{POWER:.0%} chance to show a gain or loss of {points(verdict.gap, sign=False, digits=1)}. A larger one "
        "takes fewer."
    )


def _cost(row: Any, case: Case) -> str:
    price, seconds = case.options["price"], case.options["seconds_per_call"]
    calls, tokens, rounds = costs(row)
    text = f"{calls} calls and {tokens} tokens in {rounds} round{'s' * (rounds != '1')} a query"
    if price is not None:
        text += f"; a price of {_three_digits(1000 * getattr(row, case.unit) * price)} for 1,000 queries"
        text += f", at {price:g} a token" * (case.unit == "tokens")
    if seconds is not None:
        text += (
            f"; {_three_digits(row.calls * seconds)} s a query one call at a time, "
            f"or {_three_digits(row.rounds * seconds)} s with each round's calls at once"
        )
    return text


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _queries(case: Case, split: tuple[int, int] | None) -> str:
    if split:
        return f" {split[0]:,} of the queries made the choice, and {split[1]:,} others give the figures."
    same = " Both sets use the same queries, so the choice may flatter these queries a little."
    return same * bool(case.world.query_count)


def _depths(case: Case) -> str:
    depth = dear_depth(case.n, case.k)
    note = f" {listing(DEAR)} were tried to a depth of {depth:,}; for more, add a spec such as bayes:depth={case.n}."
    return note * (depth < min(case.n, longest_list(case)))


def _about_fit(fit: Fit) -> list[str]:
    gaps = "\n".join(f"- {gap.reason[:1].upper()}{gap.reason[1:]}. Remedy: {gap.remedy}." for gap in fit.unidentified)
    note = (
        "The judge is a fit, so the figures are means over judges that its data allow. The intervals of gains and of "
        "the share harmed also span those judges."
    )
    return [f"{note} What the data leave open:", gaps] if gaps else [note]


def _name(row: Any) -> str:
    return f"`{row.algorithm}` ({row.oracle})"
