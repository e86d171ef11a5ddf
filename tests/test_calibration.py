"""`calibrate` as a user meets it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from printed import assert_printable
from samples import Labels, in_verdict_units, synthetic_sample

import duelrank
from duelrank.api.settings import resolve_judge
from duelrank.cli.main import run
from duelrank.corpora.judgements import write_judgements
from duelrank.oracles.judges.presets import PRESETS, SHAPE
from duelrank.oracles.llm.judgement import Judgement
from duelrank.oracles.llm.store import Store
from duelrank.sim.calibration.calibrate import fit_design, read_design
from duelrank.sim.calibration.compare import compare, cross_fits
from duelrank.sim.calibration.fit import PARAMETERS, load_fit

JUDGE = {
    **{"signal": 1.0, "lexical": 0.37, "misread": 1.22, "bias": 0.55, "query_bias": 0.25, "item_bias": 0.2},
    **{"weak_bias": 0.05, "cycles": 0.4, "order_noise": 0.3},
}
FROZEN = {"temperature": 0}


def unidentified(fit):
    return {name for gap in fit.unidentified for name in gap.parameters}


def holds(fit, name, value):
    return fit.intervals[name][0] <= value <= fit.intervals[name][1]


@pytest.fixture(scope="module")
def sample():
    return synthetic_sample(JUDGE, queries=20)


@pytest.fixture(scope="module")
def fit(sample):
    return duelrank.calibrate(*sample, FROZEN)


def test_dense_margins_recover_every_parameter():
    judge = JUDGE | {"saturation": 0.15, "temperature": 0.0}
    table, labels = synthetic_sample(judge, queries=400)
    fit = duelrank.calibrate(table, labels)
    judge |= dict.fromkeys(SHAPE, 0)
    assert {name: fit.parameters[name] for name in judge} == pytest.approx(judge, rel=0.1, abs=0.03)
    unexplained = labels.qrels["relevance"].var() * (
        1 - labels.qrels["relevance"].corr(np.log(labels.run["rank"])) ** 2
    )
    assert fit.trust == pytest.approx(unexplained / (unexplained + 1.22**2), abs=0.04)


@pytest.mark.parametrize("has_margins", [True, False], ids=["margins", "verdicts"])
def test_intervals_of_small_sparse_files_cover(has_margins):
    """benchmarks/calibration_coverage.py does this at length."""
    truth, misses, widths = JUDGE if has_margins else in_verdict_units(JUDGE), [], []
    for seed in range(10 if has_margins else 5):
        table, labels = synthetic_sample(JUDGE, queries=10, prompts=40, has_margins=has_margins, seed=seed)
        fit = duelrank.calibrate(table, labels, FROZEN)
        misses += [not holds(fit, name, value) for name, value in truth.items()]
        low, high = fit.intervals["signal"]
        widths.append((high - low) / truth["signal"])
    assert np.mean(misses) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / len(misses))
    assert np.mean(widths) < 1.2


def test_verdicts_have_no_scale_and_repeats_that_agree_bound_the_temperature():
    table, labels = synthetic_sample(JUDGE, queries=10, prompts=40, has_margins=False)
    once = duelrank.calibrate(table, labels)
    twice = duelrank.calibrate(pd.concat([table, table]), labels)
    assert unidentified(once) == {"scale", "saturation", "temperature", "cycles", "order_noise"}
    assert unidentified(twice) == {"scale", "saturation"}
    assert twice.parameters == once.parameters == pytest.approx(in_verdict_units(once.parameters), abs=1e-3)
    assert twice.parameters["temperature"] == 0 < twice.intervals["temperature"][1] < 0.03
    assert once.intervals["temperature"][1] > 0.1


def test_what_a_design_leaves_open_widens_intervals_and_draws(sample, fit):
    table, labels = sample
    assert not fit.unidentified
    one_way = duelrank.calibrate(table[table["first"] < table["second"]], labels)
    assert unidentified(one_way) == {"cycles", "order_noise", "temperature"}
    assert all("duelrank record --design" in gap.remedy for gap in one_way.unidentified)
    assert holds(one_way, "cycles", 0) and holds(one_way, "cycles", 0.5) and holds(one_way, "temperature", 0.25)
    draws = pd.DataFrame(one_way.draws(2000))
    total = np.sqrt(draws["cycles"] ** 2 + draws["order_noise"] ** 2 + (np.pi * draws["temperature"]) ** 2 / 3)
    assert total.std() < draws["cycles"].std() / 5
    assert total.mean() == pytest.approx(0.5, abs=4 * total.std())


def test_without_a_world_only_the_spread_of_strengths_is_claimed(sample, fit):
    alone = duelrank.calibrate(sample[0], fixed=FROZEN)
    assert unidentified(alone) == {"signal", "misread", "lexical", "trust"}
    assert alone.trust is None and holds(alone, "signal", 0) and holds(alone, "signal", 1.5)
    assert alone.parameters["cycles"] == pytest.approx(fit.parameters["cycles"], rel=0.02)


def test_candidates_outside_the_run_and_queries_outside_the_qrels_are_kept(sample, fit):
    table, (ranked, qrels) = sample
    partial = duelrank.calibrate(table, Labels(ranked[ranked["rank"] <= 60], qrels[qrels["query_id"] >= "12"]), FROZEN)
    assert partial.data["judgements"] == len(table)
    assert partial.data["unranked_candidates"] == (ranked["rank"] > 60).sum()
    assert all(holds(partial, name, fit.parameters[name]) for name in JUDGE)


def test_margins_in_another_unit_give_the_same_judge_in_that_unit(sample, fit):
    table, labels = sample
    scaled = duelrank.calibrate(table.assign(margin=1000 * table["margin"]).iloc[::-1], labels, FROZEN).parameters
    expected = {name: fit.parameters[name] * (1 if name == "weak_bias" else 1000) for name in JUDGE}
    assert {name: scaled[name] for name in JUDGE} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_margins_that_repeat_show_a_frozen_judge(sample, fit, jitter):
    table, labels = sample
    repeated = duelrank.calibrate(pd.concat([table, table.head(300).assign(margin=table["margin"] + jitter)]), labels)
    assert not repeated.unidentified and repeated.intervals["temperature"][1] <= jitter
    assert repeated.parameters == pytest.approx(fit.parameters, abs=0.01)


def test_a_judge_with_no_noise_is_found_to_have_none():
    fit = duelrank.calibrate(*synthetic_sample({"signal": 1, "misread": 1}, queries=20))
    assert holds(fit, "misread", 1) and max(fit.intervals[name][1] for name in ("cycles", "order_noise", "bias")) < 0.01


def test_draws_follow_the_intervals(fit):
    draws = pd.DataFrame(fit.draws(4000, seed=1))
    for name in JUDGE:
        low, high = fit.intervals[name]
        tails = [(draws[name] < low).mean(), (draws[name] > high).mean()]
        assert tails == pytest.approx([0.025 * (low != 0), 0.025], abs=4 * np.sqrt(0.025 / 4000))
    assert draws["signal"].corr(draws["lexical"]) < -0.1  # rank and relevance go together, so they trade off
    assert fit.draws(2, seed=1) == fit.draws(2, seed=1) != fit.draws(2, seed=2)


def test_a_saved_fit_is_a_judge_and_loads_without_jax(fit, tmp_path):
    fit.save(path := tmp_path / "fit.json")
    assert load_fit(path) == fit and resolve_judge(path) == resolve_judge(fit)
    script = f"import sys; from duelrank.sim.calibration.fit import load_fit; load_fit({str(path)!r}); "
    subprocess.run([sys.executable, "-c", script + "assert 'jax' not in sys.modules"], check=True)
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content, sort_keys=True, indent=4))
    assert load_fit(path).draws(3) == fit.draws(3)
    for damaged, cause in [({"format_version": 99}, "upgrade"), ({"parameters": 3}, "damaged"), ({}, "no 'intervals'")]:
        path.write_text(json.dumps({key: content[key] for key in ("format_version", "parameters")} | damaged))
        with pytest.raises(duelrank.InputError, match=cause):
            load_fit(path)


def test_a_fit_of_format_1_still_opens(request):
    old = load_fit(request.path.parent / "formats" / "fit-1.json")
    assert old.parameters["signal"] == pytest.approx(0.935, abs=0.005) and len(old.draws(3)) == 3


def test_the_command_reads_a_file_or_a_store(sample, tmp_path, capsys):
    table = sample[0]
    write_judgements(table, tmp_path / "judgements.tsv")
    with Store(tmp_path / "store.sqlite") as store:
        judge = store.register({"model": "made up"}, has_margins=True)
        rows = [(tuple(row[:3]), repr(row[:3]).encode(), row[3]) for row in table.itertuples(index=False)]
        store.put(judge, {(prompt, 0): Judgement(margin, 1, 1) for _, prompt, margin in rows})
        store.put(judge, {}, [row[:2] for row in rows])
    assert run(["calibrate", str(tmp_path / "judgements.tsv"), "--out", str(tmp_path / "out")]) == 0
    assert "flip rate" in capsys.readouterr().out and (tmp_path / "out" / "calibration.png").exists()
    assert_printable(tmp_path / "out")
    from_store = ["calibrate", str(tmp_path / "store.sqlite"), "--out", str(tmp_path / "fit.json")]
    assert run(from_store) == 0
    expected = load_fit(tmp_path / "out" / "fit.json").parameters
    assert load_fit(tmp_path / "fit.json").parameters == pytest.approx(expected, abs=1e-4)
    assert run(from_store) == 1 and "--overwrite" in capsys.readouterr().err


def test_bad_input_is_refused(sample):
    table, labels = sample
    crowd = pd.DataFrame({"query_id": 1, "first": range(1001), "second": -1, "margin": range(1001)})
    changed = pd.concat([table, table.assign(margin=0.1)])
    for arguments, cause in [
        ((table.head(5),), "at least 20"),
        ((table.assign(margin=1),), "order shown"),
        ((table.assign(margin=np.nan),), "margin"),
        ((table.assign(second=table["first"]),), "itself"),
        ((table, "trec-dl"), "load_world"),
        ((table.assign(query_id="x" + table["query_id"]), labels), "same query and doc ids"),
        ((table, None, {"bais": 0}), "unknown parameter"),
        ((changed, None, FROZEN), "changed their answer"),
        ((crowd,), "1,000 candidates"),
    ]:
        with pytest.raises(duelrank.InputError, match=cause):
            duelrank.calibrate(*arguments)


def test_the_report_counts_what_it_says(fit):
    # a > b > c > a is a cycle, d loses to a and b, and the pair c, d flips.
    wins = [("a", "b"), ("b", "c"), ("c", "a"), ("a", "d"), ("b", "d")]
    rows = [(*pair, 1) for pair in [*wins, ("c", "d"), ("d", "c")]] + [(*pair[::-1], -1) for pair in wins]
    table = pd.DataFrame(
        [(query, *row) for query in "12" for row in rows], columns=["query_id", "first", "second", "margin"]
    )
    graded = pd.DataFrame({"query_id": ["1", "2"], "doc_id": "a", "rank": 1, "relevance": 2})
    found = compare(read_design(table, Labels(graded, graded)), [(["1", "2"], fit)]).set_index("statistic")
    assert found["count"].to_dict() == {"flip rate": 12, "prefers first": 24, "cyclic triples": 4, "accuracy": 12}
    assert found["real"].tolist() == pytest.approx([1 / 6, 7 / 12, 1 / 2, 2 / 3])


@pytest.mark.parametrize("model", ["flan-t5-large", "flan-t5-base", "gpt-4o"])
def test_real_judges_flip_as_predicted_on_held_out_queries(data, model):
    worlds = [
        duelrank.load_world(*(data / "trec-dl" / f"dl{year}.{kind}" for kind in ("run", "qrels"))) for year in (19, 20)
    ]
    labels = Labels(pd.concat([world.run for world in worlds]), pd.concat([world.qrels for world in worlds]))
    design = read_design(data / "judgements" / f"{model}.tsv", labels)
    flips = compare(design, list(cross_fits(design, 2))).iloc[0]
    assert flips["statistic"] == "flip rate" and flips["low"] < flips["simulated"] < flips["high"]
    if preset := PRESETS.get(f"like-{model}"):
        plain = fit_design(design, dict.fromkeys(SHAPE, 0), profile=False).parameters
        assert all(plain[name] == pytest.approx(preset.parameters[name], abs=0.003) for name in PARAMETERS)
