"""One `rank` call, reranking texts, NDCG of a run, and the command line from a cold start."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ir_measures
import numpy as np
import pandas as pd

import duelrank
from duelrank.cli.main import run as cli
from duelrank.corpora.judgements import write_judgements
from duelrank.corpora.lists import CandidateList
from duelrank.oracles.judges.presets import PRESETS
from duelrank.sim.collection import Collection
from tests.samples import synthetic_sample

from .timing import best_times, row

COMMAND = [sys.executable, "-m", "duelrank"]
_PEAK = "import resource, duelrank; duelrank.simulate('mohajer', 'randomized', trials={}, progress=False); "
_PEAK += "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"


def noisy_matrix(n: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    strength = rng.normal(size=n)
    return np.subtract.outer(strength, strength) + rng.normal(0.5, 1, (n, n))


def single_lists() -> Iterator[dict[str, Any]]:
    cases = [
        (100, "mohajer", None),
        (100, "bayes", 50),
        (100, "bayes", None),
        (10, "mohajer", None),
        (1000, "mohajer", None),
    ]
    for n, algorithm, budget in cases:
        matrices = [noisy_matrix(n, seed) for seed in range(20)]

        def work(matrices: list[np.ndarray] = matrices, algorithm: str = algorithm, budget: Any = budget) -> float:
            return float(np.mean([duelrank.rank(each, algorithm=algorithm, budget=budget).calls for each in matrices]))

        yield row(
            f"rank, matrix, n = {n:,}, {algorithm}, budget {budget}",
            best_times(work, repeats=20)[0] / 20,
            note=f"{work():.0f} calls",
        )
    matrix = noisy_matrix(100, 0)
    calls = duelrank.rank(matrix.item, n=100, algorithm="mohajer").calls
    (seconds,) = best_times(lambda: duelrank.rank(matrix.item, n=100, algorithm="mohajer"), repeats=20)
    yield row("rank, Python function, mohajer: call", seconds / calls)


def reranking(queries: int) -> Iterator[dict[str, Any]]:
    """With a judge that takes no time, so that all of it is ours."""

    def judge(query: str, first: str, second: str) -> float:
        return (len(first) - len(second)) / 100

    judge.identity = "length"  # pyright: ignore[reportFunctionMemberAccess]
    texts = [f"{number} {'word ' * size}" for number, size in enumerate(np.random.default_rng(0).integers(40, 99, 100))]
    lists = [CandidateList(str(q), f"query {q}", list(map(str, range(100))), texts, None) for q in range(queries)]
    duelrank.rerank_lists(lists[:1], judge, budget=100)
    with tempfile.TemporaryDirectory() as folder:
        for kept, store in (("no store", None), ("a store", Path(folder, "store.sqlite"))):
            seconds = duelrank.rerank_lists(lists, judge, budget=100, store=store).seconds
            yield row(f"rerank_lists, {queries:,} queries x 100 calls, {kept}", seconds)
            once = [partial(duelrank.rerank, f"new {q}", texts, judge, budget=100, store=store) for q in range(5)]
            yield row(f"rerank, one query, {kept}: call", min(best_times(*once, repeats=1)) / 100)


def metrics(queries: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    ids = {"query_id": np.repeat(np.arange(queries), 1000), "doc_id": rng.permutation(queries * 1000)}
    run = pd.DataFrame(ids).astype(str).assign(score=np.tile(np.arange(1000.0, 0, -1), queries))
    qrels = run.iloc[::23, :2].assign(relevance=lambda rows: rng.integers(0, 4, len(rows)))

    def ours() -> object:
        return duelrank.simulate("first-stage", "one-way", world=Collection(run, qrels), trials=1, budgets=0)

    times = best_times(ours, lambda: ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, run), repeats=2)
    return row(f"NDCG@10 of {queries:,} queries x 1,000, from frames", times[0], "ir_measures", times[1])


def _command(arguments: list[str], **environment: str) -> None:
    subprocess.run(arguments, check=True, capture_output=True, env={**os.environ, **environment})


def command_line(quick: bool) -> Iterator[dict[str, Any]]:
    small = [*COMMAND, "simulate", "--trials", "1000"]
    with tempfile.TemporaryDirectory() as folder:
        for case, arguments, peer in [
            ("import duelrank", [sys.executable, "-c", "import duelrank"], "pass"),
            ("duelrank --help", [*COMMAND, "--help"], "import typer"),
            ("duelrank simulate --trials 1000", small, "import numba, pandas"),
            ("the same with --out", [*small, "--out", f"{folder}/out"], "import numba, seaborn"),
        ]:
            times = best_times(lambda a=arguments: _command(a), lambda p=peer: _command([sys.executable, "-c", p]))
            yield row(case, times[0], f"python -c '{peer}'", times[1])
        if not quick:
            cold = best_times(lambda: _command(small, NUMBA_CACHE_DIR=f"{folder}/cache"), repeats=1)
            yield row("the same with nothing cached, without --out", cold[0])

    process = subprocess.Popen([*COMMAND, "simulate", "--trials", "100000000"], stderr=subprocess.DEVNULL)
    time.sleep(4)
    process.send_signal(signal.SIGINT)
    yield row("Ctrl-C to exit", best_times(process.wait, repeats=1)[0])


def every_command() -> Iterator[dict[str, Any]]:
    """Each on a small input, beside the same call in a process that has already made it: the rest is start-up."""
    examples = Path(__file__).parents[1] / "examples"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("length.py").write_text("def judge(query, first, second):\n    return len(first) - len(second)\n")
        Path("grid.toml").write_text('algorithm = ["heap", "pac"]\ntrials = 1000\n')
        write_judgements(synthetic_sample(PRESETS["like-flan-t5-large"].parameters, 20, 12, 132)[0], "sample.tsv")
        judging = [str(examples / "sourdough.json"), "--model", "length.py:judge"]
        for arguments in (
            ["rerank", *judging],
            ["record", *judging, "--calls", "30", "--out", "recorded"],
            ["calibrate", "sample.tsv"],
            ["advise"],
            ["study", "pac-m", "--trials", "200", "--out", "study"],
            ["figures", "study"],
            ["sweep", "grid.toml"],
            ["check", f"{examples / 'mine.py'}:insertion"],
        ):
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                cold, warm = best_times(partial(_command, [*COMMAND, *arguments]), partial(cli, arguments), repeats=2)
            yield row(f"duelrank {arguments[0]}, small", cold, "a second call from Python", warm)


def memory(trials: int) -> dict[str, Any]:
    peaks = []

    def peak(count: int) -> None:
        # Through a shell: a child's peak memory starts at its parent's.
        output = subprocess.check_output(["sh", "-c", '"$0" -c "$1"; true', sys.executable, _PEAK.format(count)])
        peaks.append(int(output) / (2**20 if sys.platform == "darwin" else 2**10))

    seconds = best_times(lambda: peak(trials), lambda: peak(100_000), repeats=1)[0]
    note = f"peak {peaks[0]:.0f} MB, and {peaks[1]:.0f} MB for 100,000"
    return row(f"{trials:,} mohajer trials, whole process", seconds, note=note)


def run(quick: bool) -> Iterator[dict[str, Any]]:
    yield from single_lists()
    yield from reranking(200 if quick else 7000)
    yield metrics(200 if quick else 7000)
    yield from command_line(quick)
    yield from every_command()
    yield memory(10**6 if quick else 10**7)
