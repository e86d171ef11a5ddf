"""How costs grow with budgets, candidates and a corpus, in processor time. It rewrites those figures in docs/speed.md.

python -m benchmarks.growth [budgets] [calls] [passages]
"""

import re
import sys
from functools import partial
from pathlib import Path
from time import process_time

import duelrank
from duelrank.algorithms.registry import ALGORITHMS
from duelrank.oracles.oracle import ORACLES

from . import files
from .timing import best_times
from .trials import JUDGES, Clock, call_costs

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
TRIALS = 100_000


def budgets() -> list[str]:
    cases = {
        "Nine budgets": {},
        "One": {"budgets": 500},
        "500": {"budgets": range(500)},
        "Eight, in tokens": {"unit": "tokens"},
    }
    simulate = partial(duelrank.simulate, "mohajer", "randomized", trials=TRIALS, threads=1, progress=False)
    times = best_times(*(partial(simulate, **options) for options in cases.values()), timer=process_time)
    return ["`mohajer`, randomized | Trials a second | Time, against nine", "--- | --- | ---"] + [
        f"{case} | {round(TRIALS / seconds, -3):,.0f} | x {seconds / times[0]:.2f}"
        for case, seconds in zip(cases, times, strict=True)
    ]


def _multiple(value: float) -> str:
    return f"{value:.{1 if value < 10 else 0}f}"


def calls() -> list[str]:
    clock = Clock(0.01)
    costs = [call_costs(clock, judge, oracle) for judge in JUDGES for oracle in ORACLES]
    cases = [(name, 500 if each.keeps_posterior else None) for name, each in ALGORITHMS.items()]
    cases.insert(cases.index(("trueskill", None)) + 1, ("trueskill", 500))
    rows = [
        "Algorithm | A call, as a multiple of `mohajer`'s (over 4 oracles x 4 judges) | A call at n = 100 | At 1,000 | "
        "At 10,000",
        "--- | --- | --- | --- | ---",
    ]
    for name, budget in (case for case in cases if case[0] != "first-stage"):
        multiples = [each[name] / each["mohajer"] for each in costs if name in each]
        spread = " to ".join(map(_multiple, (min(multiples), max(multiples)))) if multiples else "Asks no pairs"
        short, *longer = (Clock(0.02).call(name, n=n, budgets=budget) for n in (100, 1000, 10_000))
        label = f"`{name}`" + (f", to {budget} calls" if budget else "")
        cells = [label, "1" if name == "mohajer" else spread, f"{short * 1e9:,.0f} ns"]
        rows.append(" | ".join([*cells, *(f"x {cost / short:.1f}" for cost in longer)]))
    return rows


def passages() -> list[str]:
    rows = ["Case | Text | duelrank | `pandas.read_csv`", "--- | --- | --- | ---"]
    for kind, words in (("ASCII", "some words "), ("With curly quotes", "one’s words ")):  # noqa: RUF001
        found = files.passages(700, words)
        rows.append(f"{found['case'].capitalize()} | {kind} | {found['seconds']:.2f} s | {found['peer_seconds']:.2f} s")
    return rows


if __name__ == "__main__":
    parts = {part.__name__: part for part in (budgets, calls, passages)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(table := "".join(f"| {row} |\n" for row in parts[name]()))
        marked, page = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", PAGE.read_text(encoding="utf-8")
        PAGE.write_text(re.sub(marked, table, page, count=1, flags=re.DOTALL), encoding="utf-8")
