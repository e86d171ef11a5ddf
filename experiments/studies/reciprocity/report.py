"""The findings of the reciprocity study, in words."""

import math
from collections.abc import Iterator
from typing import Any

from ....outputs.markdown import escaped
from ....sim.answers import Recording, Scores
from ....sim.stats import ALPHA
from ....support.tidy import records, rows_where
from ...framework.study import Case, Tables
from ...framework.wording import listing, percent, points_of, study_report, table, what_was_run
from .dependence import BIAS_EFFECT, FROM_REPEATS
from .equivalence import FAILS, PASSES
from .judges import ALWAYS_FIRST, INDEPENDENT, YOURS, served
from .recorded_report import NO, recorded_details, recorded_finding, recorded_rows, recorded_setup

_ROUNDING = 1e-9


def report(tables: Tables, case: Case) -> str:
    rows, details = [*_claims(tables, case)], [*_details(tables, case)]
    findings, setup = ([_finding(tables, case)], [what_was_run(case)]) if rows else ([], [])
    note = (
        "A random order is one call a pair, with a coin to pick the passage shown first. A preference is a passage's "
        "chance of beating another, less one half. The judge is set against itself without position bias. Rankers run "
        "with duelrank's defaults, and answers about one of them allow for all that were tried, by Holm's correction."
    ) * bool(rows)
    if "rates" in tables:
        # What a real judge said gives the verdict. The rest is about the same judge, or about a simulated one.
        about = "" if case.judgements is None else f"As for the judge {escaped(case.settings['judge'])}: "
        findings = [recorded_finding(tables), *(about + (text if about else _measured(tables)) for text in findings)]
        rows, details = [*recorded_rows(tables), *rows], [*recorded_details(tables), *details]
        setup.append(recorded_setup(tables))
    return study_report(
        "Does a random order of showing remove position bias?",
        "\n\n".join(filter(None, findings)),
        table(["Question", "Measured", "Answer"], rows),
        note,
        details,
        " ".join(setup),
        tables,
    )


def _finding(tables: Tables, case: Case) -> str:
    own, mean = _own_shrinkage(tables), _mean_change(tables)
    if (own and own.pairs and own.kept_exact < 1 - _ROUNDING) or (mean and mean.p_value < ALPHA):
        assumed = "**No, if the model has the position bias that is assumed here.** Scores alone do not record any."
        verdict = assumed if isinstance(case.judge, Scores) else NO
    elif own:
        verdict = "**This judge has no position bias that weakens a preference, so there is none to remove.**"
    else:
        verdict = "**The parts that were run do not show any bias that remains.** Part 2 measures it directly."
    return f"{verdict} {_measured(tables)}"


def _measured(tables: Tables) -> str:
    if not (mean := _mean_change(tables)):
        return ""
    change = points_of(mean, "change")
    return f"Under a random order, position bias changes the mean NDCG of the paper's six rankers by {change} points."


def _own_shrinkage(tables: Tables) -> Any:
    return records(tables["shrinkage"], judge=YOURS)[0] if "shrinkage" in tables else None


def _mean_change(tables: Tables) -> Any:
    return records(tables["mean_change"], oracle="randomized")[0] if "mean_change" in tables else None


def _claims(tables: Tables, case: Case) -> Iterator[list[str]]:
    if "equivalence" in tables:
        (own,) = records(tables["equivalence"], judge=YOURS, oracle="randomized")
        measured = f"off by at most {abs(own.largest_excess):.3f} in {own.pairs} pairs"
        yield ["Under a random order, is P(i beats j) + P(j beats i) = 1?", measured, _reciprocal(own)]
    if own := _own_shrinkage(tables):
        answer = "it has none" if not own.pairs else "no" if own.kept_exact < 1 - _ROUNDING else "yes"
        yield ["Do the judge's preferences keep their strength?", f"they keep {_kept(own)}", answer]
    if mean := _mean_change(tables):
        answer = _signed(mean.change, mean.p_value, "no, it raises it", "yes")
        yield [
            "Does the bias still lower NDCG?",
            f"{points_of(mean, 'change')} points, the mean of six rankers",
            answer,
        ]
        rows = records(tables["oracles"], algorithm="mohajer", as_published=False)
        for row in (rows[0], rows[-1]):
            where = f"with {row.budget:,.0f} {case.unit}" if math.isfinite(row.budget) else "with no limit"
            question = f"Is a random order better than both orders for `mohajer`, {where}?"
            yield [question, f"{points_of(row, 'advantage')} points", _signed(row.advantage, row.p_holm, "yes", "no")]
    for row in records(tables["dependent_pairs"])[1:3] if "dependent_pairs" in tables else ():
        question = f"Is that sum still 1 for a judge with {'a ' * (row.judge == 'cache')}{row.judge}?"
        yield [question, f"off by at most {abs(row.largest_excess):.3f}", _reciprocal(row)]


def _signed(value: float, p_value: float, above: str, below: str) -> str:
    return "not shown" if not p_value < ALPHA else above if value > 0 else below


def _reciprocal(row: Any) -> str:
    return {PASSES: f"yes, within {row.margin:g}", FAILS: "no"}.get(row.verdict, "cannot tell")


def _kept(row: Any) -> str:
    return percent(row.kept, row.kept_low, row.kept_high)


def _details(tables: Tables, case: Case) -> Iterator[str]:
    if "equivalence" in tables:
        (always,) = records(tables["equivalence"], judge=ALWAYS_FIRST, oracle="randomized")
        (fixed,) = records(tables["equivalence"], judge=YOURS, oracle="one-way")
        yield (
            "The sum of the two chances tests only the coin that picks the order: for a judge that always says "
            f'"first", and so knows nothing, the answer is "{_reciprocal(always)}". In a fixed order, this '
            f"judge's sum is shown to be off in {fixed.pairs_beyond} of {fixed.pairs} pairs."
        )
    if (own := _own_shrinkage(tables)) and own.pairs and not isinstance(case.judge, Recording):
        erased, turned = percent(own.sign_erased), percent(own.sign_reversed)
        yield f"The bias makes {erased} of pairs exact coin tosses, and reverses {turned}."
    if "top_k" in tables:
        yield from _by_ranker(tables, case)
    if "oracle_map" in tables:
        cells = tables["oracle_map"]
        counts = [_wins(rows_where(cells, budget=budget)) for budget in (cells["budget"].min(), math.inf)]
        yield (
            f"Over a range of biases and noises, at {cells['budget'].min():,.0f} {case.unit} a random order beats both "
            f"orders {counts[0]}. With no limit it does so {counts[1]}."
        )
    if "dependent_pairs" in tables:
        yield from _dependence(tables, case)
    if "top_k" in tables and isinstance(case.judge, Recording) and not case.judge.has_margins:
        yield "This recording has verdicts and no margins, so without position bias a pair that flips counts as a tie."


def _by_ranker(tables: Tables, case: Case) -> Iterator[str]:
    coin = rows_where(tables["top_k"], oracle="randomized")
    hurt = [f"`{row.algorithm}`" for row in records(coin) if row.p_holm < ALPHA and row.change < 0]
    yield (
        f"Taken one by one, with Holm's correction, the bias is shown to lower the NDCG of {len(hurt)} of {len(coin)} "
        f"rankers under a random order{f': {listing(hurt)}' * bool(hurt)}."
    )
    for spec in dict.fromkeys(["mohajer", *case.algorithms]):
        (row,) = records(coin, algorithm=spec)
        yield (
            f"For `{spec}` it changes NDCG by {points_of(row, 'change')} points, and leaves "
            f"{percent(row.shared, row.shared_low, row.shared_high)} of the top k the same."
        )


def _wins(cells: Any) -> str:
    sure = cells.loc[cells["p_holm"] < ALPHA, "advantage"]
    return f"in {(sure > 0).sum()} of {len(cells)} cases, and loses in {(sure < 0).sum()}"


def _dependence(tables: Tables, case: Case) -> Iterator[str]:
    judge, top_k = served(case)["cache and drift"].judge, tables["dependent_top_k"]

    def beside_independent(name: str, measure: str) -> str:
        own, plain = (records(top_k, judge=it, measure=measure)[0] for it in (name, INDEPENDENT))
        return f"{points_of(own, 'difference')} points, against {points_of(plain, 'difference')} with {INDEPENDENT}"

    yield (
        f"If a cache repeats a prompt's stored answer on {judge.cache:.0%} of calls, `mohajer`'s gain from asking each "
        f"question five times is {beside_independent('cache', FROM_REPEATS)}."
    )
    yield (
        f"If the bias drifts, with a spread of {judge.drift:g} over about {judge.drift_calls:g} calls, it changes "
        f"`mohajer`'s NDCG by {beside_independent('drift', BIAS_EFFECT)}."
    )
