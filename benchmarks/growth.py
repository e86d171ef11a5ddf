"""How costs grow with budgets, candidates and a corpus, in processor time. It rewrites those figures in docs/speed.md.

python -m benchmarks.growth [budgets] [calls] [passages]
"""

import sys
from functools import partial
from time import process_time

import duelrank
from duelrank.algorithms.registry import ALGORITHMS

from . import files
from .pages import DOCS, rewrite
from .timing import best_times
from .trials import Clock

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


def calls() -> list[str]:
    cases = [(name, 500 if each.keeps_posterior else None) for name, each in ALGORITHMS.items()]
    cases.insert(cases.index(("trueskill", None)) + 1, ("trueskill", 500))
    rows = ["Algorithm | A call at n = 100, in ns | Times that, at n = 10,000", "--- | --- | ---"]
    for name, budget in (case for case in cases if case[0] != "first-stage"):
        short, long = (Clock(0.05).call(name, n=n, budgets=budget) for n in (100, 10_000))
        rows.append(f"`{name}`{f', to {budget} calls' if budget else ''} | {short * 1e9:,.0f} | {long / short:.1f}")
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
        print(table := "\n".join(f"| {row} |" for row in parts[name]()))
        rewrite(DOCS / "speed.md", {name: table})
