"""The findings of the reciprocity study, in words."""

import math
from typing import Any

import pandas as pd

from ....sim.report import MODES
from ....sim.stats import ALPHA
from ....support.tidy import records
from ...framework.rows import starred
from ...framework.study import Case, Tables
from ...framework.wording import listing, points_of, preamble, table
from .equivalence import FAILS, PASSES
from .judges import INDEPENDENT, YOURS, served
from .top_k import equal_budgets

_EFFECTS = {
    "order effect": "first-position rate less 1/2, in pairs asked both ways",
    "item-dependent bias": "extra agreement of two opponents within a slot",
    "drift over the recording": "change in bias from the first time to the last",
    "drift between neighbours": "correlation of the bias of successive pairs",
    "drift between repeats": "a repeat's margin less the first answer's",
}


def report(tables: Tables, case: Case) -> str:
    parts = {
        "equivalence": _equivalence,
        "shrinkage": _shrinkage,
        "top_k": _top_k,
        "oracle_map": _oracle_map,
        "dependent_pairs": _dependence,
        "rates": _recorded,
    }
    title = "Does a random order of showing remove position bias?"
    paragraphs = [text for name, part in parts.items() if name in tables for text in part(tables, case)]
    return "\n\n".join([f"# {title}" if case.options["parts"] == (5,) else preamble(title, case), *paragraphs])


def _percent(share: float, low: float = math.nan, high: float = math.nan) -> str:
    interval = "" if math.isnan(low) else f" [{100 * low:z.1f}, {100 * high:z.1f}]"
    return "no data" if math.isnan(share) else f"{100 * share:z.1f}%{interval}"


def _kept(row: Any) -> str:
    return _percent(row.kept, row.kept_low, row.kept_high)


def _equivalence(tables: Tables, case: Case) -> list[str]:
    found = tables["equivalence"]
    first, coin = records(found)[0], found.query("oracle == 'randomized'")
    controls = found.query("oracle in ('one-way', 'bidirectional, as published') and judge not in ('yours', 'no bias')")
    always = records(coin, judge="always first")[0]
    cells = {
        (row.judge, row.oracle): f"fails: {row.pairs_beyond} pairs" if row.verdict == FAILS else row.verdict
        for row in records(found)
    }
    judges, oracles = found["judge"].unique(), found["oracle"].unique()
    return [
        "## 1. Reciprocity",
        f"`randomized` is reciprocal for {(coin['verdict'] == PASSES).sum()} of {len(coin)} judges. **This tests only "
        f"the coin**: whatever the judge does, the two questions are the same two prompts. For a judge that always "
        f'says "first", and so knows nothing, the verdict is "{always.verdict}". Of the {len(controls)} negative '
        f"controls (`one-way` and as-published `bidirectional` under position bias), "
        f"{(controls['verdict'] == FAILS).sum()} fail.",
        table(["Judge", *oracles], ([judge, *(cells[judge, oracle] for oracle in oracles)] for judge in judges)),
        f"To be reciprocal, P(i beats j) + P(j beats i) must be shown within {first.margin:g} of 1, by two one-sided "
        f"tests at {ALPHA:.0%}, for every one of {first.pairs} pairs. Each question is put {first.questions:,} times. "
        f"The power is at least {found['power'].min():.1%}. A failure counts the pairs shown to be beyond the margin.",
    ]


def _shrinkage(tables: Tables, case: Case) -> list[str]:
    rows = records(tables["shrinkage"])
    own = next(row for row in rows if row.judge == YOURS)
    if own.pairs == 0:
        finding = "Your judge prefers no candidate to another, so it has no preference to keep."
    else:
        verdict = "is not zero-mean noise" if own.kept_exact < 1 - 1e-9 else "costs this judge nothing"
        finding = (
            f"Position bias {verdict}: under `randomized` your judge keeps {_kept(own)} of its mean preference, "
            f"against an exact {_percent(own.kept_exact)}."
        )
    erased, turned = ([row.judge for row in rows if getattr(row, f"sign_{how}") > 0] for how in ("erased", "reversed"))
    return [
        '## 2. "Zero-mean noise"',
        f"{finding} A preference is the chance of winning, less 1/2. Some become exact coin flips for: "
        f"{'; '.join(erased) or 'no judge'}. Some are reversed for: {'; '.join(turned) or 'no judge'}.",
        table(
            ["Judge", "Preference kept", "Exact", "Sign kept", "Erased", "Reversed", "Seen reversed"],
            (
                [
                    row.judge,
                    _kept(row),
                    *map(_percent, (row.kept_exact, row.sign_kept, row.sign_erased, row.sign_reversed)),
                    _percent(row.seen_reversed),
                ]
                for row in rows
            ),
        ),
        "Each judge is set against itself without position bias. Signs are exact shares of pairs; the last column "
        "counts those whose answers were significantly reversed, after Holm's correction.",
    ]


def _top_k(tables: Tables, case: Case) -> list[str]:
    rows = records(tables["top_k"])
    coin = [row for row in rows if row.oracle == "randomized"]
    hurt = [row.algorithm for row in coin if row.p_holm < ALPHA and row.change < 0]
    own = next(row for row in coin if row.algorithm == "mohajer")
    cells = {(row.algorithm, row.oracle): starred(row, "change") for row in rows}
    oracles = tables["top_k"]["oracle"].unique()
    return [
        '## 3. "Unbiased ranking"',
        f"Under `randomized`, your judge's position bias significantly lowers the NDCG of {len(hurt)} of {len(coin)} "
        f"rankers{f' ({listing(hurt)})' if hurt else ''}. For `mohajer` it changes NDCG by "
        f"{points_of(own, 'change')} points, and leaves {_percent(own.shared, own.shared_low, own.shared_high)} of "
        "the top k the same.",
        table(
            ["Ranker", *oracles, "Same top k, randomized"],
            (
                [row.algorithm, *(cells.get((row.algorithm, oracle), "") for oracle in oracles), _percent(row.shared)]
                for row in coin
            ),
        ),
        "Each cell is NDCG with position bias less NDCG without, in points, on the same trials, with the sound "
        "defaults and no budget. A star marks a difference that holds after Holm's correction.",
    ]


def _oracle_map(tables: Tables, case: Case) -> list[str]:
    found, budgets = tables["oracle_map"], equal_budgets(case)

    def score(rows: pd.DataFrame) -> str:
        sure = rows.loc[rows["p_holm"] < ALPHA, "advantage"]
        return f"{(sure > 0).sum()} to {(sure < 0).sum()}"

    by_ranker = found.groupby(["algorithm", "as_published"], sort=False)
    cells = len(case.options["biases"]) * len(case.options["noises"])
    return [
        f"Over the map of bias and noise, the cells won by `randomized` and by `bidirectional` stand at "
        f"{score(found.loc[found['budget'] == budgets[0]])} with {budgets[0]:,} {case.unit} each, and at "
        f"{score(found.loc[found['budget'] == math.inf])} with no budget. The rest are ties. Of each ranker's {cells}:",
        table(
            ["Ranker", "Mode", *(f"{budget:,} {case.unit}" for budget in budgets[:-1]), "No budget"],
            (
                [rows["algorithm"].iloc[0], MODES[rows["as_published"].iloc[0]]]
                + [score(rows.loc[rows["budget"] == budget]) for budget in budgets]
                for _, rows in by_ranker
            ),
        ),
    ]


def _dependence(tables: Tables, case: Case) -> list[str]:
    pairs, top_k = records(tables["dependent_pairs"]), tables["dependent_top_k"]
    judge = served(case)["cache and drift"].judge
    lines = [
        ["1. Reciprocal", *(row.verdict for row in pairs)],
        ["2. Preference kept", *map(_kept, pairs)],
        ["2. Pairs seen reversed", *(_percent(row.seen_reversed) for row in pairs)],
        ["2. Lasting error in a pair's chance", *(f"{max(row.stray_variance, 0) ** 0.5:.3f}" for row in pairs)],
        *(
            [f"3. Mohajer: {measure}", *(starred(row, "difference") for row in records(rows))]
            for measure, rows in top_k.groupby("measure", sort=False)
        ),
    ]
    findings = []
    for row in pairs[1:]:
        moved = records(top_k.loc[(top_k["judge"] == row.judge) & (top_k["p_holm"] < ALPHA)])
        changes = "; ".join(f"{one.measure}, by {points_of(one, 'change')}" for one in moved)
        reciprocity = {PASSES: "survives", FAILS: "fails"}.get(row.verdict, "is undecided")
        signs = (
            f"{_percent(row.seen_reversed)} of pairs reverse" if row.seen_reversed > 0 else "no sign is seen to turn"
        )
        findings.append(
            f"- With {row.judge}, reciprocity {reciprocity}; {signs}; repeats "
            f"{'do not settle' if row.stray_variance_low > 0 else 'settle'} on the exact value. In the top k, against "
            f"{INDEPENDENT}, {f'these move: {changes}' if moved else 'nothing moves significantly'}."
        )
    return [
        "## 4. Calls that are not independent",
        "\n".join(findings),
        table(["", *(row.judge for row in pairs)], lines),
        f"Your judge here has a temperature of {judge.temperature:g}. The cache gives a prompt its one stored answer "
        f"on {judge.cache:.0%} of calls. The drift adds a bias of spread {judge.drift:g} that lasts about "
        f"{judge.drift_calls:g} calls. A star marks a change from {INDEPENDENT}, after Holm's correction.",
    ]


def _recorded(tables: Tables, case: Case) -> list[str]:
    rates, flips, effects = (records(tables[name]) for name in ("rates", "flips", "effects"))
    (calls,) = records(tables["rates"], measure="first position")

    def verdict(row: Any) -> str:
        return "too little data" if math.isnan(row.p_holm) else "found" if row.p_holm < ALPHA else "not found"

    def cells(row: Any) -> list[str]:
        if math.isnan(row.p_holm):
            return ["", "", verdict(row)]
        return [f"{row.estimate:+.3f} [{row.low:+.3f}, {row.high:+.3f}]", f"{row.p_holm:.2g}", verdict(row)]

    def rate_table(heading: str, labelled: list[tuple[str, Any]]) -> str:
        lines = ([name, _percent(row.rate, row.low, row.high), f"{row.count:,}", row.queries] for name, row in labelled)
        return table([heading, "Rate", "Out of", "Queries"], lines)

    bands = [(f"{row.nearest} to {row.farthest}" if row.nearest > 1 else "1", row) for row in flips]
    if bands:
        by_distance = rate_table("Flips, by rank distance", bands)
    else:
        by_distance = "Flips by rank distance need pairs asked in both orders, and their first-stage run: give --run."
    return [
        "## 5. The recorded judge",
        f"{calls.count:,} calls on {calls.queries:,} queries; intervals and tests are clustered by query. "
        + " ".join(f"{row.test.capitalize()}: {verdict(row)}." for row in effects)
        + ("" if any("drift" in row.test for row in effects) else " The file has no times, so drift is not tested."),
        rate_table("Measure", [(row.measure, row) for row in rates]),
        by_distance,
        table(
            ["Test", "Statistic", "Estimate", "p (Holm)", "Verdict"],
            ([row.test, _EFFECTS[row.test], *cells(row)] for row in effects),
        ),
    ]
