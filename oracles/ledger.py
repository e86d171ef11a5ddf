"""The one place that charges calls, tokens and rounds, and holds a run to its budgets."""

from ..native.buffers import Ints, Longs
from ..native.kernels import Stop, inline, invoke
from ..native.structs import Struct, struct

UNITS = ("calls", "tokens")
NO_BUDGET = 2**62


@struct
class Ledger(Struct):
    calls: int
    tokens: int
    past_rounds: int
    round_start: int  # calls before the current round

    lengths: Ints  # each candidate's tokens, as far as a prompt shows them
    query_tokens: int
    single_template: int  # the tokens of a prompt about one candidate, without its texts
    pair_template: int
    further_template: int  # what each candidate past two adds to that

    budgets: Longs  # rising: one run serves them all
    in_tokens: bool
    passed: int  # budgets that the run has gone beyond
    most_rounds: int  # or 0 for no limit
    overruns: bool  # only a budget that is spent already stops a question, however dear
    on_budget: int  # address of a kernel that is told as each is passed, or 0
    observer: int  # address of its argument
    dearest_pair: int  # in tokens, if the budget is
    pair_overhead: int  # the template and the query


@inline
def open_ledger(ledger: Ledger, n: int) -> None:
    ledger.calls = ledger.tokens = ledger.past_rounds = ledger.round_start = ledger.passed = 0
    ledger.pair_overhead = ledger.pair_template + ledger.query_tokens
    longest = 0
    for length in ledger.lengths[: n * ledger.in_tokens]:
        longest = max(longest, length)
    ledger.dearest_pair = max(ledger.pair_overhead + 2 * longest, 1)


@inline
def sure_calls(ledger: Ledger, budget: int) -> int:
    """How many more calls on pairs a budget is sure to cover."""
    if ledger.most_rounds:
        return 0
    return (budget - ledger.tokens) // ledger.dearest_pair if ledger.in_tokens else budget - ledger.calls


@inline
def pair_price(ledger: Ledger, first: int, second: int) -> int:
    return ledger.pair_overhead + ledger.lengths[first] + ledger.lengths[second]


@inline
def price(ledger: Ledger, prompt: Ints) -> int:
    """The tokens of one call."""
    template = ledger.pair_template + (len(prompt) - 2) * ledger.further_template
    tokens = ledger.query_tokens + (ledger.single_template if len(prompt) == 1 else template)
    for candidate in prompt:
        tokens += ledger.lengths[candidate]
    return tokens


@inline
def affords(ledger: Ledger, calls: int, tokens: int) -> bool:
    spent, cost = (ledger.tokens, tokens) if ledger.in_tokens else (ledger.calls, calls)
    late = calls > 0 and 0 < ledger.most_rounds <= ledger.past_rounds
    return spent + (1 if ledger.overruns else cost) <= ledger.budgets[ledger.passed] and not late


@inline
def pass_budget(ledger: Ledger) -> None:
    """Move on to the next budget. After the last, the run unwinds."""
    if ledger.on_budget:
        invoke(ledger.on_budget, (ledger.observer,))
    ledger.passed += 1
    if is_spent(ledger):
        raise Stop


@inline
def is_spent(ledger: Ledger) -> bool:
    return ledger.passed == len(ledger.budgets)


@inline
def charge(ledger: Ledger, calls: int, tokens: int) -> None:
    ledger.calls += calls
    ledger.tokens += tokens


@inline
def open_round(ledger: Ledger) -> None:
    ledger.past_rounds, ledger.round_start = rounds(ledger), ledger.calls


@inline
def rounds(ledger: Ledger) -> int:
    """So far. One answered wholly from memory does not count."""
    return ledger.past_rounds + (ledger.calls > ledger.round_start)
