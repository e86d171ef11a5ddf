"""Part 5 in words: whether a random order would remove the position bias of a judge whose answers were recorded."""

import math
from collections.abc import Iterator
from typing import Any

from ....sim.stats import ALPHA
from ....support.tidy import records
from ...framework.study import Tables
from ...framework.wording import listing, percent
from .recorded import BEYOND_REPEATS, BY_ITEM, BY_QUERY, ORDER

NO = "**No: a random order hides this judge's position bias, but does not remove it.**"

_QUESTIONS = {  # test: the question that it answers, and what its estimate is
    ORDER: ("Does the judge favour one position overall?", "the first wins {rate} of calls"),
    BEYOND_REPEATS: ("Does swapping a pair change more answers than asking again?", "{share} more of them"),
    BY_QUERY: ("Does the bias differ from query to query?", "its correlation within a query is {number}"),
    BY_ITEM: ("Does it differ from passage to passage?", "its index of bias by passage is {number}"),
    "drift over the recording": ("Does it drift from the first call to the last?", "it changes by {number}"),
    "drift between neighbours": ("Is it alike in successive calls?", "their correlation is {number}"),
    "drift between repeats": ("Has it moved when a prompt is repeated?", "the margin changes by {number}"),
}
_SIGNS = {  # of position bias
    ORDER: "favours one position overall",
    BEYOND_REPEATS: "changes more answers for a swap than for a repeat",
    BY_QUERY: "has a bias that differs by query",
    BY_ITEM: "has a bias that differs by passage",
}


def recorded_finding(tables: Tables) -> str:
    (flips,), (same, other) = records(tables["rates"], measure="flip"), records(tables["repeats"])
    if not flips.count:
        return "**These answers cannot tell, since no pair was asked in both orders.**"
    if flips.rate == 0:
        return f"**There is no bias to remove: none of {flips.count:,} pairs changes its winner when it is swapped.**"
    tests = {row.test: row.p_holm for row in records(tables["effects"])}
    flipping = f"Swapping the two passages changes the winner of {_rate(flips)} of pairs."
    if same.count:
        flipping += (
            f" Where a prompt was repeated, the new answer contradicts the swapped prompt's in {_rate(other)} of "
            f"cases, and the identical prompt's in {_rate(same)}."
        )
    if signs := [words for test, words in _SIGNS.items() if tests[test] < ALPHA]:
        return (
            f"{NO} {flipping} The judge {listing(signs)}. Where the order decides, a random order leaves it to a coin."
        )
    if math.isnan(tests[BEYOND_REPEATS]):
        return (
            f"**These answers cannot tell.** {flipping} No test finds position bias, but too few queries have a "
            "repeated prompt to show whether such flips are only noise. To settle it, ask some pairs twice in each "
            "order."
        )
    return f"**No position bias is found, so none is shown to remain.** {flipping} The flips may be only noise."


def recorded_rows(tables: Tables) -> Iterator[list[str]]:
    for row in records(tables["effects"]):
        question, measured = _QUESTIONS[row.test]
        if math.isnan(row.p_holm):
            yield [question, "", "too little data"]
            continue
        ends = row.estimate, row.low, row.high
        forms = {"rate": percent(*(0.5 + end for end in ends)), "share": percent(*ends)}
        measured = measured.format(number="{:+.3f} [{:+.3f}, {:+.3f}]".format(*ends), **forms)
        yield [question, measured, f"{'yes' if row.p_holm < ALPHA else 'not shown'} (p = {row.p_holm:.2g})"]


def recorded_details(tables: Tables) -> Iterator[str]:
    rates, bands = {row.measure: row for row in records(tables["rates"])}, records(tables["flips"])
    if len(by_query := tables["queries"]["first_position"].to_numpy()) > 1:
        yield (
            f"By query, the first position wins from {by_query.min():.0%} to {by_query.max():.0%} of the calls on "
            "pairs asked in both orders. Some of that spread is chance, which the test allows for."
        )
    if bands[1:]:
        near, far = bands[0], bands[-1]
        apart = f"{near.nearest} to {near.farthest}" if near.farthest > 1 else "1"
        yield (
            f"Of pairs whose first-stage ranks are {apart} apart, {_rate(near)} flip; of those {far.nearest} or more "
            f"apart, {_rate(far)}."
        )
    elif not bands and rates["flip"].count:
        yield "For the share of flips by distance in first-stage rank, give the run with `--run`."
    if (cycles := rates["cyclic triples, one call"]).count:
        agreed = rates["cyclic triples, both orders"]
        yield f"With one call a pair, {_rate(cycles)} of triples form a cycle." + (
            f" Among pairs that do not flip, {_rate(agreed)} do." if agreed.count else ""
        )


def recorded_setup(tables: Tables) -> str:
    (calls,) = records(tables["rates"], measure="first position")
    untimed = "" if len(tables["effects"]) > len(_SIGNS) else " Drift is not tested, for want of the calls' times."
    return (
        f"The recorded answers are {calls.count:,} calls on {calls.queries:,} queries. Their 95% intervals and tests "
        f"are over queries, with Holm's correction.{untimed}"
    )


def _rate(row: Any) -> str:
    return percent(row.rate, row.low, row.high)
