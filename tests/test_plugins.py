"""Users' own algorithms, judges and worlds, jitted and in plain Python."""

import math
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.trec import read_run
from duelrank.plugins import algorithm, check, judge, world
from duelrank.plugins.declaring import find

EXAMPLE = Path(__file__).parents[1] / "examples" / "mine.py"
INSERTION, SLOPPY, NEEDLES = (f"{EXAMPLE}:{name}" for name in ("insertion", "sloppy", "needles"))
both = pytest.mark.parametrize("jit", [True, False])
MATRIX = np.subtract.outer(np.arange(6.0), np.arange(6.0))


def plain(spec):
    return replace(find(None, spec), jit=False)


def numbers(table):
    return table.drop(columns="algorithm")


@pytest.mark.parametrize("spec", [INSERTION, SLOPPY, NEEDLES])
def test_the_examples_keep_the_contract(spec, capsys):
    assert run(["check", spec]) == 0
    assert "holds: a seed gives one table" in capsys.readouterr().out


def test_the_docs_show_the_example_that_is_tested():
    page = (EXAMPLE.parents[1] / "docs" / "plugins.md").read_text()
    assert EXAMPLE.read_text().partition('"""\n\n')[2] in page


def test_jitted_and_plain_give_the_same_table():
    options = {"trials": 20, "n": 30, "budgets": [0, 9, 40, None], "oracles": ["margin", "bidirectional"]}
    jitted = duelrank.simulate(f"{INSERTION}:spare=0", judge=SLOPPY, world=NEEDLES, **options)
    in_python = duelrank.simulate(plain(INSERTION), judge=plain(SLOPPY), world=plain(NEEDLES), **options)
    assert numbers(jitted).equals(numbers(in_python))
    assert jitted.gain.iloc[-1] > 0.1


def test_options_reach_the_function():
    options = {"algorithms": "first-stage", "n": 1, "trials": 20_000}
    for spec in (f"{NEEDLES}:share=0.3", find("world", NEEDLES)(share=0.3)):
        row = duelrank.simulate(world=spec, **options).iloc[0]
        assert row.ndcg == pytest.approx(0.3, abs=4 * row.ndcg_se)
    with pytest.raises(duelrank.InputError, match="known: share"):
        duelrank.simulate(world=f"{NEEDLES}:shore=1")


@both
def test_rounds_scores_places_and_the_budget_come_for_free(jit):
    @algorithm(jit=jit, reads_margins=True)
    def against_last(duel):
        others = np.arange(duel.n - 1)
        answers = duel.ask_round(others, np.full(duel.n - 1, duel.n - 1))
        for i in others:
            duel.score(i, answers[i])
        while not duel.over:
            duel.ask(int(duel.random() * (duel.n - 1)), duel.n - 1)
        return np.arange(duel.n)

    ranking = duelrank.rank(lambda a, b: -abs(a - 3) - 1, n=6, budget=8, algorithm=against_last)
    assert (ranking.order, ranking.calls, ranking.rounds) == ([5, 3, 2, 4, 1, 0], 8, 4)
    with pytest.raises(duelrank.InputError, match="keeps asking"):
        duelrank.rank(MATRIX, algorithm=against_last)


def test_a_jitted_algorithm_cut_short_leaks_nothing():
    _nrt_python.memsys_enable_stats()
    duelrank.simulate(INSERTION, budgets=20, trials=1)
    before = rtsys.get_allocation_stats()
    duelrank.simulate(INSERTION, budgets=20, trials=500)
    after = rtsys.get_allocation_stats()
    assert after.alloc - before.alloc == after.free - before.free >= 1000


def _faulty(duel):
    order = np.arange(duel.n)
    if duel.k == 1:
        duel.beats(0, duel.n)
    elif duel.k == 2:
        duel.ask_round([0, -1], [1, 2])
    elif duel.k == 3:
        order[0] = 1
    elif duel.k == 4:
        duel.place(2)
        duel.place(2)
    elif duel.k == 5:
        order[duel.n] = 0
    return order[: duel.n - (duel.k == 6)]


@both
@pytest.mark.parametrize(
    ("k", "message"),
    [
        (1, "candidates 0 and 6"),
        (2, "candidates -1 and 2"),
        (3, "no permutation of the 6 candidates: 1 is repeated"),
        (4, "placed candidate 2 twice"),
        (5, "out of"),
        (6, "but 5 of them"),
    ],
)
def test_a_faulty_algorithm_gets_a_clear_error(jit, k, message):
    with pytest.raises((duelrank.InputError, IndexError), match=message):
        duelrank.rank(MATRIX, k=k, algorithm=algorithm(_faulty, jit=jit))


@both
def test_a_faulty_judge_or_world_gets_a_clear_error(jit):
    with pytest.raises(duelrank.JudgeError, match="NaN"):
        duelrank.simulate("heap", judge=judge(lambda relevance, first, second, draw: math.nan, jit=jit), trials=9)
    with pytest.raises(duelrank.InputError, match="must return n relevances"):
        duelrank.simulate("heap", world=world(lambda n, draw: np.zeros(n + 1), jit=jit), trials=9)


@both
def test_a_judge_of_bools_says_second_with_false(jit):
    honest = judge(lambda relevance, first, second, draw: relevance[first] > relevance[second], jit=jit)
    assert duelrank.simulate("heap", "one-way", honest, "gaussian", n=12, budgets=None, trials=20).exact[0] == 1


def test_what_numba_cannot_compile_is_explained():
    with pytest.raises(duelrank.InputError, match=r"cannot compile .*test_plugins.py, line \d+.*jit=False"):
        duelrank.rank(MATRIX, algorithm=algorithm(lambda duel: Path("x")))


def test_the_contract_catches_a_wrong_and_an_unseeded_algorithm():
    with pytest.raises(AssertionError, match="top k in order"):
        check(algorithm(lambda duel: range(duel.n), jit=False))
    with pytest.raises(AssertionError, match="a seed gives one result"):
        check(algorithm(lambda duel: random.sample(range(duel.n), duel.n), jit=False), exact=False)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.py:f", "no such file"),
        (f"{EXAMPLE}:absent", "insertion, sloppy, needles"),
        (f"{EXAMPLE}", "insertion, sloppy, needles"),
        (SLOPPY, "not marked with @duelrank.plugins.algorithm"),
    ],
)
def test_a_bad_reference_is_named(spec, message):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.rank(MATRIX, algorithm=spec)


def test_an_edited_file_is_a_different_run(tmp_path, capsys):
    file = Path(shutil.copy(EXAMPLE, tmp_path))
    file.write_text(file.read_text().replace("@world", "@world(jit=False)"))
    command = ["simulate", "--algorithms", "pac", "--world", f"{file}:needles", "--trials", "9", "--out", str(tmp_path)]
    assert run(command) == 0
    file.write_text(file.read_text().replace("0.05", "0.5"))
    assert run(command) == 1
    assert "different run" in capsys.readouterr().err


def test_they_run_in_sweeps_on_dask_in_studies_and_in_rerank(tmp_path):
    distributed = pytest.importorskip("distributed")
    grid = {"algorithms": [INSERTION], "oracles": ["one-way"], "judge": SLOPPY, "world": NEEDLES, "trials": 300}
    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert duelrank.sweep(grid, scheduler=client).ndcg.equals(duelrank.simulate(**grid).ndcg)

    mine = find("algorithm", INSERTION)
    result = duelrank.study("paper", judge=SLOPPY, algorithms=[mine], n=20, k=3, trials=20, progress=False)
    assert any("insertion" in set(table.get("algorithm", ())) for table in result.tables.values())

    ranking = duelrank.rerank("q", ["a", "ccc", "bb"], judge=lambda query, a, b: len(a) - len(b), algorithm=mine)
    assert ranking.order == [1, 2, 0]


def test_rerank_takes_an_algorithm_and_a_judge_of_texts_from_files(tmp_path):
    (tmp_path / "short.py").write_text("def shorter(query, first, second):\n    return len(second) - len(first)\n")
    flags = ["--model", f"{tmp_path}/short.py:shorter", "--algorithm", INSERTION, "--store", str(tmp_path / "store")]
    assert run(["rerank", str(EXAMPLE.with_name("sourdough.json")), *flags, "--out", str(tmp_path / "out")]) == 0
    (candidates,) = read_candidates(EXAMPLE.with_name("sourdough.json"))
    shortest = min(zip(candidates.passages, candidates.doc_ids, strict=True), key=lambda pair: len(pair[0]))[1]
    assert read_run(next((tmp_path / "out").glob("*run*"))).doc_id[0] == shortest


def indexing(duel, at=0):
    order, table, names = np.arange(duel.n), np.zeros((2, 2)), {"last": -1}
    order[at], order[names["last"]] = order[names["last"]], order[at]
    table[at % 2, -1] = order[order > 2][0] + order[1:][-1] + (1, 2.5)[0]
    return order


def test_jitted_indices_count_from_the_end_and_are_checked():
    matrix, own = np.zeros((5, 5)), algorithm(indexing)
    assert duelrank.rank(matrix, algorithm=own(at=-5)).order == [4, 1, 2, 3, 0]
    for at in (5, -6):
        with pytest.raises(duelrank.InputError, match="index out of range"):
            duelrank.rank(matrix, algorithm=own(at=at))
