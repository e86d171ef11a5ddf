import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import duelrank
from duelrank import InputError
from duelrank.api.settings import make_setting
from duelrank.cli.main import run
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.trec import write_run
from duelrank.experiments.compare.analysis import Scored, analyse
from duelrank.oracles.judges.presets import PRESETS
from duelrank.outputs import read_table
from duelrank.plugins import algorithm
from duelrank.sim.fitted import FittedJudge
from duelrank.sim.tracing import trace

QUERIES, N = [f"q{number}" for number in range(12)], 14
QUIET = {"threads": 1, "progress": False}
RANDOM = np.random.default_rng(0)
GRADES = RANDOM.choice([-1, 0, 1, 2, 3], (len(QUERIES), N), p=[0.3, 0.3, 0.2, 0.1, 0.1])  # -1 is unjudged
QRELS = {q: {f"d{d}": int(g) for d, g in enumerate(row) if g >= 0} for q, row in zip(QUERIES, GRADES, strict=True)}


def noisy_run(noise):
    scores = GRADES.clip(0) + RANDOM.normal(0, noise, GRADES.shape)
    return {q: {f"d{d}": float(s) for d, s in enumerate(row)} for q, row in zip(QUERIES, scores, strict=True)}


RUNS = {"poor": noisy_run(8), "fair": noisy_run(1), "good": noisy_run(0.3), "alike": noisy_run(0.3)}
WITH_GAPS = {query: RUNS["good"][query] for query in QUERIES[2:]}

REFEREE = """
import json, sys
from ranx import Qrels, Run, compare

qrels, runs = json.load(sys.stdin)
report = compare(Qrels(qrels), [Run(run, name) for name, run in runs.items()], "ndcg@10", make_comparable=True)
print(json.dumps(report.to_dict()))
"""


@pytest.fixture(scope="module")
def world():
    return duelrank.load_world(RUNS["poor"], QRELS)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scores in RUNS.items():
        write_run({q: sorted(docs, key=docs.get, reverse=True) for q, docs in scores.items()}, f"{name}.run")
    Path("qrels").write_text("".join(f"{q} 0 {d} {g}\n" for q, docs in QRELS.items() for d, g in docs.items()))


def by_query(comparison, budget=np.inf):
    rows = comparison.tables["per_query"]
    return rows[rows.budget == budget].pivot(index="query_id", columns="system", values="ndcg")


@pytest.mark.skipif(not find_spec("ranx"), reason="needs ranx")
def test_means_and_p_values_are_those_of_ranx(tmp_path):
    runs = RUNS | {"gaps": WITH_GAPS}
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1"}, "cwd": tmp_path, "text": True, "timeout": 300}
    theirs = json.loads(
        subprocess.check_output([sys.executable, "-c", REFEREE], input=json.dumps([QRELS, runs]), **options)
    )
    ours = duelrank.compare(runs, QRELS)
    assert ours.results.ndcg.tolist() == pytest.approx([theirs[name]["scores"]["ndcg@10"] for name in runs], abs=1e-12)
    assert len(ours.differences) == 10
    for row in ours.differences.itertuples():
        assert row.p_value == pytest.approx(theirs[row.system]["comparisons"][row.other]["ndcg@10"], rel=1e-9)
        counts = theirs[row.system]["win_tie_loss"][row.other]["ndcg@10"]
        assert (row.wins, row.ties, row.losses) == (counts["W"], counts["T"], counts["L"])


def test_intervals_are_scipys_and_the_correction_is_holms():
    found = duelrank.compare(RUNS, QRELS)
    scores, pairs = by_query(found), found.differences
    for row in pairs.itertuples():
        test = stats.ttest_rel(scores[row.system], scores[row.other])
        assert (row.difference_low, row.difference_high) == pytest.approx(test.confidence_interval())
    rising = pairs.sort_values("p_value")
    assert rising.p_holm.tolist() == pytest.approx(
        np.maximum.accumulate(rising.p_value * [6, 5, 4, 3, 2, 1]).clip(0, 1)
    )


def test_the_unjudged_share_of_a_run():
    found = duelrank.compare({"long": {"q": list("abcde")}, "short": {"q": list("ca")}}, {"q": {"a": 1, "b": 0}}, k=4)
    assert found.results.unjudged.tolist() == [0.5, 0.5]
    assert duelrank.compare([{"q": list("abc")}, {"q": list("cda")}], {"q": ["a"]}, k=1).results.unjudged[1] == 1


def test_a_lead_is_a_win_only_if_it_is_significant():
    close = duelrank.compare({name: RUNS[name] for name in ("poor", "good", "alike")}, QRELS)
    assert close.differences.significant.tolist() == [True, True, False]
    assert "cannot be told apart" in close.report and "significantly better than poor." in close.report
    assert [line.count("ᵃ") + line.count("ᵇ") + line.count("ᶜ") for line in close.report.splitlines()[6:9]] == [0, 1, 1]
    clear = duelrank.compare({name: RUNS[name] for name in ("good", "poor")}, QRELS)
    assert "**good is significantly better than poor" in clear.report and "leads poor by +" in clear.report


def test_equal_systems_are_seldom_told_apart():
    random, repeats = np.random.default_rng(1), 100
    false = 0
    for scores in random.beta(2, 2, (repeats, 1, 20, 1)) / 2 + random.beta(2, 2, (repeats, 4, 20, 2)) / 2:
        systems = [Scored(str(at), own, {}) for at, own in enumerate(scores)]
        false += analyse(systems, [], (10, 20), "calls", None)["differences"].significant.any()
    assert false / repeats <= 0.05 + 3 * (0.05 * 0.95 / repeats) ** 0.5  # uncorrected, it would be over 0.3


def test_identical_runs_one_query_and_one_difference_throughout():
    same = duelrank.compare([RUNS["good"], RUNS["good"]], QRELS)
    assert same.differences[["difference", "p_holm", "ties"]].to_numpy().tolist() == [[0, 1, 12]]
    assert "do not differ anywhere" in same.report

    best, worst = ({query: list(order) for query in "xy"} for order in ("ab", "ba"))
    one = duelrank.compare([best, worst], {"x": ["a"]}, target=0.9)
    assert one.results.ndcg.tolist() == pytest.approx([1, 1 / np.log2(3)])
    assert one.differences.p_holm.isna().all() and "no test" in one.report and "nan" not in one.report
    assert one.tables["target"].reached.tolist() == [True, False]
    assert one.figures()
    two = duelrank.compare([best, worst], {"x": ["a"], "y": ["a"]})
    assert two.differences.p_value.tolist() == [0.5]  # of two coins that fall alike


def test_queries_that_a_run_lacks():
    runs = {"whole": RUNS["good"] | {"unjudged": {"d0": 1.0}}, "gaps": WITH_GAPS}
    zero = duelrank.compare(runs, QRELS | {"unasked": {"d0": 1}})
    assert zero.results.missing.tolist() == [0, 2] and by_query(zero).gaps[QUERIES[:2]].tolist() == [0, 0]
    for text in ("gaps lacks 2", "1 judged query in no run", "1 query of whole with no judgements"):
        assert text in zero.report
    skip = duelrank.compare(runs, QRELS, missing="skip")
    assert skip.differences.ties.tolist() == [10] and "2 judged queries that some run lacks" in skip.report
    with pytest.raises(InputError, match="no judged query is in every run"):
        duelrank.compare([WITH_GAPS, {"q0": ["d0", "d1", "d2"]}], QRELS, missing="skip")


def test_runs_as_files_frames_and_dicts_and_their_names(files):
    frame = pd.DataFrame([(q, d, s) for q, docs in RUNS["good"].items() for d, s in docs.items()])
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "run.txt").write_bytes(Path("good.run").read_bytes())
    given = ["good.run", Path("good.run"), "a/run.txt", "b/run.txt", frame.set_axis(["qid", "docno", "score"], axis=1)]
    found = duelrank.compare(qrels="qrels", runs=[*given, RUNS["good"]]).results
    assert found.system.tolist() == ["good.run", "good.run (2)", "a/run.txt", "b/run.txt", "run 5", "run 6"]
    assert found.ndcg.nunique() == 1


def test_more_systems_than_letters():
    found = duelrank.compare([RUNS["fair"], RUNS["poor"], *[RUNS["fair"]] * 24], QRELS)
    assert len(found.differences) == 325 and "ᵃ" not in found.report and found.report.count("↓") == 2
    assert "Of 325 pairs" in found.report


def test_algorithms_score_as_in_simulate_and_are_paired_by_trial():
    how = {"n": 20, "k": 3, "budgets": [10, 30], "trials": 50, **QUIET}
    found = duelrank.compare(["heap", "mohajer"], **how)
    table = duelrank.simulate(["first-stage", "heap", "mohajer"], "auto", **how)
    columns = ["ndcg", "calls", "tokens", "rounds"]
    assert found.results[columns].to_numpy() == pytest.approx(table[columns].to_numpy())
    gains = found.differences[found.differences.other == "first-stage"]
    halves = stats.t.ppf(0.975, 49) * table.gain_se[2:]
    assert (gains.difference_high - gains.difference).tolist() == pytest.approx(halves.tolist(), abs=1e-8)
    assert "per_query" not in found.tables and "over trials" in found.report


def test_algorithms_beside_runs_are_paired_by_query(world):
    systems = {"sort": "heap", "itself": RUNS["poor"], "fair": RUNS["fair"]}
    found = duelrank.compare(systems, judge="perfect", world=world, budgets=[0, None], trials=24, **QUIET)
    pairs = found.differences.set_index(["system", "other", "budget"])
    assert pairs.loc[("itself", "first-stage", np.inf), ["difference", "p_value"]].tolist() == [0, 1]
    scores = by_query(found)
    assert scores["sort"].tolist() == pytest.approx([1] * 12)
    assert pairs.p_value["fair", "sort", np.inf] == pytest.approx(stats.ttest_rel(scores.fair, scores["sort"]).pvalue)
    # Of the 12 rows, the three pairs without `sort` are the same test at both budgets.
    assert pairs.p_holm.min() == pytest.approx(9 * pairs.p_value.min())

    fewer = duelrank.compare(["heap", WITH_GAPS], world=world, missing="skip", trials=10, **QUIET)
    assert by_query(fewer).shape == (10, 3) and not by_query(fewer).isna().any().any()


@pytest.mark.parametrize("n", [N, 3])
def test_the_unjudged_share_of_an_algorithm_is_that_of_its_rankings(world, n):
    how, trials = {"n": n, "k": 4, "seed": 5, "judge": "like-flan-t5-xl"}, 24
    found = duelrank.compare("mohajer", world=world, budgets=[2, 15], trials=trials, **how, **QUIET).results
    for row in found.itertuples():
        setting, shares = make_setting(row.system, world=world, budgets=row.budget, **how), []
        for trial in range(trials):
            query, docs = world.query_ids[trial % 12], world.candidates(n)[trial % 12]
            shares.append(np.mean([docs[at] not in QRELS[query] for at in trace(setting, trial).order[:4]]))
        assert row.unjudged == pytest.approx(np.mean(shares)) and row.unjudged > 0


@algorithm(jit=False)
def walk(duel):
    best = 0
    for candidate in range(1, duel.n):
        best = candidate if duel.beats(candidate, best) else best
    return [best, *(other for other in range(duel.n) if other != best)]


def test_a_users_algorithm_and_the_cost_of_a_target():
    world = duelrank.load_world({q: list("abcdefgh") for q in "xyz"}, {q: ["f"] for q in "xyz"})
    how = {"judge": "perfect", "world": world, "k": 1, "trials": 3, **QUIET}
    target = duelrank.compare([walk, "tournament"], target=100, **how).tables["target"].set_index("system")
    assert target.reached.tolist() == [False, True, True]
    for name, system in {"walk": walk, "tournament": "tournament"}.items():
        curve = duelrank.simulate(system, "auto", budgets=range(12), **how)
        first = curve[curve.ndcg > 0.99].iloc[0]
        assert target.loc[name, ["budget", "calls", "tokens"]].tolist() == [first.budget, first.calls, first.tokens]
    assert not duelrank.compare(walk, target=1, budgets=3, **how).tables["target"].reached.any()


def test_a_target_in_tokens_is_found_within_one_step():
    how = {"n": 30, "k": 3, "trials": 300, "unit": "tokens", **QUIET}
    curve = duelrank.simulate("tournament", "auto", budgets=range(0, 20_000, 20), **how)
    level = (curve.ndcg.iloc[0] + curve.ndcg.iloc[-1]) / 2
    row = duelrank.compare("tournament", target=level, **how).tables["target"].iloc[1]
    assert row.budget == pytest.approx(curve.budget[curve.ndcg < level].max() + 20, rel=0.025)
    assert row.budget_low <= row.budget <= row.budget_high and row.tokens <= row.budget


def test_a_difference_must_hold_for_every_judge_that_a_fit_allows():
    judge = FittedJudge(**PRESETS["like-flan-t5-xl"].parameters)
    unsure = replace(judge, extremes=(replace(judge, signal=0.0, lexical=0.0), judge))
    sure, unsure = (duelrank.compare("heap", judge=it, n=30, trials=300, **QUIET) for it in (judge, unsure))
    assert sure.differences.significant[0] and not unsure.differences.significant[0]
    assert unsure.results.ndcg_least[1] < unsure.results.ndcg[0] < unsure.results.ndcg[1]


def test_the_command_writes_what_python_returns(files, capsys):
    words = ["compare", "poor.run", "fair.run", "good.run", "--qrels", "qrels", "--names", "007,=7,x", "--out", "out"]
    assert run(words) == 0
    found = duelrank.compare(["poor.run", "fair.run", "good.run"], "qrels", names=["007", "=7", "x"])
    assert capsys.readouterr().out == found.report + "\n" == Path("out/report.md").read_text()
    assert Path("out/results.csv").read_text() == found.to_csv() and "\n'=7," in found.to_csv()
    assert Path("out/tables.tex").read_text() == found.to_latex()
    saved = read_table("out/differences.csv")
    assert list(zip(saved.other, saved.system, strict=True)) == list(combinations(["007", "=7", "x"], 2))
    assert run(["figures", "out", "--out", "new"]) == 0
    assert Path("new/differences.png").read_bytes() == Path("out/differences.png").read_bytes()
    Path("good.run").write_bytes(Path("alike.run").read_bytes())
    assert run(words) == 1 and "different run" in capsys.readouterr().err


def test_the_command_with_algorithms_a_run_and_oracles(files, capsys):
    words = "compare good.run --run poor.run --qrels qrels --algorithms heap --oracles randomized one-way --trials 12"
    assert run([*words.split(), "--budgets", "5", "9", "--format", "csv"]) == 0
    names = ["first-stage", '"heap, randomized"', '"heap, one-way"', "good.run"]
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 9 and all(map(str.startswith, lines[1::2], names))


def test_what_rerank_wrote_brings_its_cost(files, capsys):
    hits = {q: [{"qid": q, "docid": d, "content": str(QRELS[q].get(d, 0))} for d in RUNS["poor"][q]] for q in QUERIES}
    Path("lists.jsonl").write_text("\n".join(json.dumps({"query": q, "hits": own}) for q, own in hits.items()))
    Path("judge.py").write_text("def judge(query, first, second):\n    return float(first) - float(second)\n")
    words = "rerank lists.jsonl --model judge.py:judge --algorithm heap --qrels qrels --out heap --format latex"
    assert run(words.split()) == 0
    assert r"\textbf{100.00}" in (printed := capsys.readouterr().out) and printed == Path("heap/tables.tex").read_text()
    spent = read_table("heap/results.csv")[["calls", "tokens", "rounds"]].mean().tolist()
    found = duelrank.compare(["poor.run", "heap", "heap/reranked.run"], "qrels")
    assert found.results.system.tolist() == ["poor.run", "heap", "heap (2)"] and found.results.calls.isna()[0]
    assert found.results[["calls", "tokens", "rounds"]].to_numpy()[1:] == pytest.approx(np.array([spent, spent]))
    assert set(found.figures()) == {"differences", "costs"}
    reranked = duelrank.rerank_lists(read_candidates("lists.jsonl"), "judge.py:judge", algorithm="heap")
    again = duelrank.compare([reranked, "heap"], "qrels").results
    assert (again[["ndcg", "calls", "tokens", "rounds"]].nunique() == 1).all()


def test_trec_dl(data):
    folder = data / "trec-dl"
    found = duelrank.compare([folder / "dl19.run", folder / "dl19.e5.run"], folder / "dl19.qrels")
    assert found.results.ndcg.round(3).tolist() == [0.506, 0.709]
    how = {"judge": "flan-t5-large-dl19", "qrels": folder / "dl19.qrels", "n": 100, "trials": 43, **QUIET}
    assert duelrank.compare(["pointwise"], **how).results.ndcg.round(3).tolist() == [0.506, 0.663]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "at least two"),
        ("good.run --qrels qrels", "at least two"),
        ("good.run poor.run", "runs need qrels"),
        ("good.run lost.run --qrels qrels", "lost.run: No such file"),
        ("good.run poor.run --qrels qrels --budgets 5", "budgets applies to algorithms"),
        ("good.run poor.run --qrels qrels --names a b c", "each of the 2 systems"),
        ("good.run poor.run --qrels qrels --target 101", "target must be"),
        ("--algorithms heap --qrels qrels", "need lists to rerank"),
        ("--algorithms heap --world gaussian --qrels qrels", "not both"),
        ("--algorithms heap --corpus texts.tsv", "together with --corpus"),
        ("good.run --algorithms heap", "world of real queries"),
        ("--algorithms mohajr", "unknown algorithm"),
        ("--algorithms heap --judge flan-t5-large-dl19", "needs their lists and qrels"),
    ],
)
def test_bad_input_gets_one_line(files, capsys, words, message):
    assert run(["compare", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
