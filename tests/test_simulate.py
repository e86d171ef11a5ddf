"""Worlds, metrics and the engine."""

import _thread
import math
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank.algorithms.registry import ALGORITHMS
from duelrank.api.settings import make_setting
from duelrank.experiments.framework.published import TABLE_1
from duelrank.sim.engine import run_settings
from duelrank.sim.stats import holm
from duelrank.sim.tracing import trace

XL = "like-flan-t5-xl"


@pytest.fixture
def files(tmp_path):
    """Lists of differing length, tied scores, negative grades, missed documents, and queries on one side only."""
    rng = np.random.default_rng(0)
    run = [f"q{q} Q0 d{d} 0 {rng.integers(9)} x" for q in range(12) for d in range(1 + 3 * q)]
    qrels = [f"q{q} 0 d{d} {rng.integers(-1, 4) * (q != 5)}" for q in range(2, 13) for d in range(0, 50, 2)]
    (tmp_path / "run").write_text("\n".join(run))
    (tmp_path / "qrels").write_text("\n".join(qrels))
    return tmp_path / "run", tmp_path / "qrels"


@pytest.mark.parametrize("cutoff", [1, 10, 60])
def test_ndcg_is_trec_evals(files, cutoff):
    ir_measures = pytest.importorskip("ir_measures")
    world, measure = duelrank.load_world(*files), ir_measures.nDCG @ cutoff
    qrels = [qrel for qrel in ir_measures.read_trec_qrels(str(files[1])) if qrel.query_id != "q12"]
    setting = make_setting("heap", "randomized", world=world, cutoff=cutoff, budgets=15, trials=10)
    reranked = {
        query: {world.doc_ids.iloc[start + i]: -float(place) for place, i in enumerate(trace(setting, number).order)}
        for number, (query, start) in enumerate(zip(world.query_ids, world.starts, strict=False))
    }
    table = duelrank.simulate("heap", "randomized", XL, world, cutoff=cutoff, budgets=[0, 15], trials=10)
    for row, run in enumerate([list(ir_measures.read_trec_run(str(files[0]))), reranked]):
        values = [metric.value for metric in ir_measures.iter_calc([measure], qrels, run)]
        assert table.ndcg[row] == pytest.approx(np.mean(values), abs=1e-9)
        assert table.ndcg_query_se[row] == pytest.approx(np.std(values, ddof=1) / math.sqrt(10), abs=1e-9)


def test_queries_left_out_are_counted_and_explained(files):
    left_out = duelrank.load_world(*files).left_out
    assert "2 queries of the run for having no judgements" in left_out
    assert "1 query of the qrels" in left_out


def test_a_run_and_qrels_that_share_no_query_are_refused(files):
    files[1].write_text("other 0 d1 1")
    with pytest.raises(duelrank.InputError, match="share no query"):
        duelrank.load_world(*files)


@pytest.mark.parametrize("world", ["trec-dl", "gaussian"])
@pytest.mark.parametrize("n", [6, 100, 150])
def test_recall_and_exact_compare_relevances(world, n):
    options = {"world": world, "n": n, "budgets": 60, "trials": 40}
    hits = []
    for trial in range(40):
        traced = trace(make_setting("pac", "one-way", **options), trial)
        best, returned = pd.Series(np.sort(traced.relevance)[-10:]), pd.Series(traced.relevance[traced.order[:10]])
        hits.append(best.value_counts().combine(returned.value_counts(), min, 0).sum() / len(best))
    row = duelrank.simulate("pac", "one-way", **options).iloc[0]
    assert (row.recall, row.exact) == pytest.approx((np.mean(hits), np.mean(np.equal(hits, 1))))


def test_trec_dl_matches_the_real_lists_on_first_stage_and_ceilings():
    algorithms = [f"heap:depth={depth}" for depth in (0, 10, 20, 30, 50, 100)]
    table = duelrank.simulate(algorithms, "one-way", "perfect", budgets=None, trials=100_000)
    assert (100 * table.ndcg).tolist() == pytest.approx([49.3, 57.7, 71.2, 77.4, 82.1, 88.1], abs=1.5)


def test_a_shorter_list_is_a_prefix_of_a_longer_one():
    tables = [duelrank.simulate("heap:depth=20", n=n, trials=300) for n in (20, 100, 1000)]
    assert tables[0].ndcg.equals(tables[1].ndcg) and tables[0].ndcg.equals(tables[2].ndcg)
    short, long = (trace(make_setting("first-stage", n=n), 3).relevance for n in (300, 1000))
    assert (short == long[:300]).all()


def test_the_ideal_ranking_covers_the_whole_tail():
    options = {"judge": "perfect", "n": 1000, "k": 200, "budgets": None, "trials": 200, "groups": 200}
    (curve,) = run_settings([make_setting("quick", "one-way", **options)])
    assert curve.by_group("ndcg").max() <= 1


def test_quality_raises_the_first_stage():
    ndcg = [duelrank.simulate("first-stage", world=f"trec-dl:quality={q}", trials=3000).ndcg[0] for q in (0, 1, 2, 9)]
    assert ndcg == sorted(ndcg) and ndcg[-1] > 2 * ndcg[0]


def test_a_random_first_stage_has_the_recall_of_chance():
    row = duelrank.simulate("first-stage", world="gaussian:quality=0", n=6, k=2, trials=50_000).iloc[0]
    assert row.recall == pytest.approx(2 / 6, abs=4 * 0.5 / math.sqrt(50_000))
    assert row.exact == pytest.approx(1 / 15, abs=4 * 0.25 / math.sqrt(50_000))


def test_like_flan_t5_xl_fits_the_papers_table(data):
    worlds = [
        duelrank.load_world(data / f"trec-dl/{name}.run", data / f"trec-dl/{name}.qrels") for name in ("dl19", "dl20")
    ]
    tables = pd.concat(duelrank.simulate(judge=XL, world=world, as_published=True, trials=10_000) for world in worlds)
    cells = 100 * tables.groupby(["oracle", "algorithm", "budget"]).ndcg.mean()
    errors = np.concatenate([cells[key].to_numpy() - published for key, published in TABLE_1.items()])
    assert len(errors) == 108 and math.sqrt(np.mean(errors**2)) <= 1.0


@pytest.mark.parametrize("judge", ["like-flan-t5-xl", "position-biased:drift=1"])
@pytest.mark.parametrize("as_published", [False, True])
def test_a_row_depends_on_neither_threads_nor_other_budgets(judge, as_published):
    options = {
        "algorithms": [*ALGORITHMS, "mohajer:repeats=3"],
        "judge": judge,
        "as_published": as_published,
        "n": 40,
        "trials": 130,
    }
    together = duelrank.simulate(budgets=[0, 7, 50, 51, 52, 200], threads=3, **options)
    for budget in (51, 200):
        alone = duelrank.simulate(budgets=budget, threads=1, **options)
        assert alone.equals(together[together.budget == budget].reset_index(drop=True))


@pytest.mark.parametrize("n", [0, 1, 2])
def test_tiny_lists_simulate(n):
    for world in ("trec-dl", "gaussian"):
        table = duelrank.simulate(ALGORITHMS, world=world, n=n, trials=5, judge="perfect")
        assert (table.recall == 1).all() and table.ndcg.between(0, 1).all()


@pytest.mark.parametrize("on_files", [False, True])
def test_the_standard_error_is_the_spread_over_seeds(files, on_files):
    world = duelrank.load_world(*files) if on_files else "trec-dl"
    rows = pd.concat(duelrank.simulate("pac", "one-way", XL, world, budgets=99, trials=105, seed=s) for s in range(150))
    assert rows.ndcg.std() == pytest.approx(rows.ndcg_se.mean(), rel=4 / math.sqrt(2 * 150))


def test_memory_does_not_grow_with_trials():
    peaks = []
    for trials in (10, 60_000, 400_000):  # the last two have as many shards under way
        tracemalloc.start()
        duelrank.simulate("pac", "randomized", budgets=100, trials=trials, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_ctrl_c_stops_a_run_even_inside_one_long_trial():
    duelrank.simulate("all-pairs", "one-way", trials=1)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        duelrank.simulate("all-pairs", "one-way", n=20_000, budgets=None, trials=10**6)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ThreadPool")]


def test_an_edit_to_a_callee_in_another_file_is_never_missed(tmp_path):
    package = tmp_path / "lab"
    package.mkdir()
    (package / "callee.py").write_text("from duelrank.native.kernels import inline\n@inline\ndef value(): return 1\n")
    (package / "caller.py").write_text(
        "from duelrank.native.kernels import kernel, run\nfrom duelrank.native.structs import Struct, struct\n"
        "from .callee import (\n    value,\n)\n@struct\nclass Box(Struct):\n    x: int\n"
        "@kernel\ndef fill(box: Box) -> None: box.x = value()\nrun(fill, box := Box())\nprint(box.x)\n"
    )

    def output():
        done = subprocess.run([sys.executable, "-B", "-m", "lab.caller"], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout.strip(), "Compiling" in done.stderr

    assert [output(), output()] == [("1", True), ("1", False)]
    (package / "callee.py").write_text((package / "callee.py").read_text().replace("return 1", "return 2"))
    assert output() == ("2", True)


def test_kernel_files_import_each_other_only_in_the_form_that_the_cache_follows():
    root = Path(duelrank.__file__).parent
    for path in (
        path for folder in ("native", "oracles", "algorithms", "sim") for path in (root / folder).rglob("*.py")
    ):
        assert not [
            line for line in path.read_text().splitlines() if line.startswith(("from . import", "from duelrank"))
        ]


def test_holm_matches_a_worked_example():
    assert holm([0.04, 0.01, math.nan, 0.03]) == pytest.approx([0.06, 0.03, math.nan, 0.06], nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": "gpt"}, "unknown judge 'gpt'; known: perfect"),
        ({"judge": "perfect:bias=nan"}, "bias must be a number"),
        ({"judge": "perfect:cycles=-1"}, "cycles must be a number from 0"),
        ({"judge": np.zeros((5, 5))}, "matrix is 5 x 5"),
        ({"world": "mars"}, "known: trec-dl, gaussian"),
        ({"budgets": [100, -5]}, "budget must be"),
        ({"budgets": range(10**12)}, "give from 1 to 20,000 budgets"),
        ({"trials": 0}, "trials must be"),
        ({"n": 10**6}, "n must be"),
        ({"threads": 0}, "threads must be"),
        ({"algorithms": []}, "at least one"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.simulate(**options)
