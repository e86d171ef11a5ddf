"""The advice in words, from its tables."""

from typing import Any

from ...outputs.markdown import Table, bold, escaped
from ...sim.calibration.fit import Fit
from ...support.tidy import records
from ..framework.conditions import longest_list
from ..framework.contenders import DEAR, dear_depth
from ..framework.study import Case, Tables
from ..framework.wording import amount, costs, in_points, listing, points, points_of, preamble


def report(tables: Tables, case: Case, fit: Fit | None, split: tuple[int, int] | None) -> str:
    """`split` is how many queries chose the plans and how many others measured them."""
    best, second, near, ceiling = records(tables["results"])
    options = case.options
    lines = [
        f"Gain: {points_of(best, 'gain')} NDCG@{case.k} points over the first stage, which scores "
        f"{points(best.first_stage, sign=False)}.",
        f"Queries harmed: {best.harmed:.1%} [{best.harmed_low:.1%}, {best.harmed_high:.1%}].",
        f"Cost: {_cost(best, case)}.",
        f"Runner-up: {_name(second)} gains {points(second.gain)} for {getattr(second, case.unit):,.0f} {case.unit}. "
        f"The paired difference is {points_of(second, 'behind')}"
        f"{', so the two cannot be told apart' * bool(second.behind_low <= 0)}.",
        f"Ceiling: {_name(ceiling)} gains {points_of(ceiling, 'gain')} within {ceiling.budget:,} {case.unit}, "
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
        lines.insert(3, f"{cut} {best.over_round_limit:.1%} of fresh queries went over.")
    if best.oracle == "margin":
        lines.append(
            "This needs the judge's logits or log probabilities. If yours gives none, leave margin out of --oracles."
        )
    parts = [
        preamble(f"Advice for {options['budget']:,} {case.unit} a query", case),
        _verdict(best, options["min_gain"], fit),
        "\n".join(f"- {line}" for line in lines),
        str(_plans(records(tables["results"]), case)),
        f"Chosen from {len(tables['screening']):,} plans on one set of trials, and measured on fresh ones."
        + _queries(case, split)
        + _depths(case),
    ]
    return "\n\n".join(parts + (_about_fit(fit) if fit else []))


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


def _verdict(best: Any, min_gain: float, fit: Fit | None) -> str:
    flags = f"--algorithm {best.algorithm} --oracle {best.oracle} --budget {best.budget}"
    flags += " --unit tokens" * (best.unit == "tokens")
    if best.advised is None and fit:
        return (
            "**This fit cannot settle whether to rerank.** It does not measure how well the judge sees relevance, and "
            f"allows a gain from {points(best.gain_low)} to {points(best.gain_high)} points. To settle it, "
            f"{fit.gaps_in_quality[0].remedy}. If you rerank meanwhile, the best plan over the judges that it allows "
            f"is `{flags}`. Its figures follow."
        )
    if best.advised:
        return f"**Rerank the top {best.depth:,} with `{flags}`.**"
    aim = f"a gain of more than {in_points(min_gain)}" if min_gain else "any gain"
    return f"**Do not rerank.** The best plan found, {_name(best)}, does not show {aim}. Its figures follow."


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
