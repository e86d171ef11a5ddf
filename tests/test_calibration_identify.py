"""What a design cannot show is not called identified, and what it can show comes out right."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import Labels, synthetic_sample

import duelrank
from duelrank.sim.calibration.calibrate import fit_design, read_design
from duelrank.sim.calibration.fit import FURTHER
from duelrank.sim.calibration.identify import identify

JUDGE = {"signal": 1.0, "lexical": 0.37, "misread": 1.22, "bias": 0.55, "cycles": 0.4, "order_noise": 0.3}
FROZEN = {"temperature": 0}


def open_names(table, labels=None, fixed=FROZEN):
    return {name for gap in identify(read_design(table, labels), fixed).unidentified for name in gap.parameters}


def wins(pairs, both_orders=True):
    """Verdicts in which the first of each pair wins. In one order only, it is shown first two times in three."""
    rows = [[(f"{a:02}", f"{b:02}", 1.0), (f"{b:02}", f"{a:02}", -1.0)] for a, b in pairs]
    shown = [row for at, two in enumerate(rows) for row in (two if both_orders else [two[at % 3 == 0]])]
    return pd.DataFrame(shown, columns=["first", "second", "margin"]).assign(query_id="q")


def chain(n, step=1):
    return [(at, at + step) for at in range(n - step)]


@pytest.fixture(scope="module")
def sample():
    return synthetic_sample(JUDGE, queries=20)


@pytest.mark.parametrize(
    "table",
    [
        pd.concat([wins(chain(8))] * 3),
        wins(chain(24), both_orders=False),
        wins(chain(24), both_orders=False).eval("margin = margin * (1 + index % 5 / 4)"),
        wins(chain(8) + chain(8, 2)),
    ],
    ids=["repeated", "one order", "margins", "a ladder"],
)
def test_a_chain_gives_strengths_in_its_order_and_no_claim_on_cycles(table):
    fit = fit_design(read_design(table), profile=False)
    assert (np.diff(fit.strengths["strength"]) < -0.01).all()
    rows = fit.table().set_index("parameter")
    assert not rows.loc[["cycles", "misread"], "identified"].any()
    assert rows.loc["cycles", "estimate"] == rows.loc["cycles", "low"] == 0 < fit.parameters["misread"]
    assert rows.loc["cycles", "high"] > fit.parameters["misread"]


def test_loops_are_what_identifies_cycles(sample):
    table, labels = sample
    star = table[(table["first"] == "0") | (table["second"] == "0")]
    assert {"cycles", "misread", "trust"} <= open_names(star, labels)
    assert not open_names(table, labels) and not open_names(star, labels, FROZEN | {"cycles": 0.4, "saturation": 0})
    assert "cycles" not in open_names(wins([*chain(12), (2, 0)]))  # one is seen
    assert "cycles" not in open_names(wins([(a, b) for b in range(8) for a in range(b)]))  # many could have been


def test_terms_that_act_alike_on_the_prompts_are_named(sample):
    table, (run, qrels) = sample
    grade = qrels.set_index(["query_id", "doc_id"])["relevance"]
    first, second = (grade.loc[list(zip(table["query_id"], table[side], strict=True))] for side in ("first", "second"))
    gap = first.to_numpy() - second.to_numpy()
    assert {"signal", "trust"} <= open_names(table[gap == 0], Labels(run, qrels))
    assert {"signal", "bias", "trust"} <= open_names(table[gap == 1], Labels(run, qrels))
    by_grade = Labels(run.assign(rank=2 ** (3 - qrels["relevance"])), qrels)
    assert open_names(table, by_grade) == {"signal", "lexical", "trust"}
    one_order = table[table["first"] < table["second"]]
    assert open_names(one_order, Labels(run, qrels), {"cycles": 0}) == {"temperature", "order_noise"}


def test_relevant_passages_alone_do_not_show_the_signal(sample):
    table, (run, qrels) = sample
    relevant = qrels[qrels["relevance"] > 0]
    for kept in (relevant, pd.concat([relevant, qrels[qrels["relevance"] == 0].head(2)])):
        part = table
        for side in ("first", "second"):
            part = part.merge(kept[["query_id", "doc_id"]].rename(columns={"doc_id": side}))
        assert open_names(part, Labels(run, qrels)) == {"signal", "trust"}
    assert not open_names(table, Labels(run, qrels.assign(relevance=qrels["relevance"] + 1)))  # none is irrelevant


def test_gpt_4o_s_verdicts_on_relevant_passages_do_not_advise_against_it(data):
    worlds = [
        duelrank.load_world(*(data / "trec-dl" / f"dl{year}.{kind}" for kind in ("run", "qrels"))) for year in (19, 20)
    ]
    labels = Labels(pd.concat([world.run for world in worlds]), pd.concat([world.qrels for world in worlds]))
    fit = fit_design(read_design(data / "judgements" / "gpt-4o.tsv", labels), profile=False)
    rows = fit.table().set_index("parameter")
    assert fit.trust is None and set(rows.index[~rows["identified"]]) == {"signal", "trust", "saturation", *FURTHER}
    assert fit.intervals["signal"][0] == pytest.approx(0.09, abs=0.01) and fit.intervals["signal"][1] > 1
    with pytest.warns(UserWarning, match="assumption"):
        advice = duelrank.advise(20, 10, 30, fit, worlds[0], oracles="one-way", trials=100, progress=False, threads=1)
    assert advice.rerank is None and advice.budget == 30 and advice.best.gain > 0.03
    assert "cannot settle" in advice.report and "Do not rerank" not in advice.report


def test_infinite_margins_count_as_the_largest_or_as_verdicts(sample, tmp_path):
    table, labels = sample
    size = table["margin"].abs()

    def certain(share):
        margins = table["margin"].where(size < size.quantile(1 - share), table["margin"] * np.inf)
        table.assign(margin=margins).to_csv(tmp_path / "certain.csv", index=False)
        return read_design(tmp_path / "certain.csv", labels)

    fit = fit_design(certain(0.02), FROZEN, profile=False)
    assert fit.data["has_margins"] and {name: fit.parameters[name] for name in JUDGE} == pytest.approx(JUDGE, abs=0.15)
    with pytest.warns(UserWarning, match="only the verdicts"):
        design = certain(0.5)
    assert not design.has_margins and design.calls["margin"].tolist() == np.sign(table["margin"]).tolist()


@pytest.mark.filterwarnings("ignore:.*ties")
def test_battle_tables_give_the_order_of_the_models(tmp_path):
    names, random = np.array(["Heron 7B", "Wren", "Kite 2", "Lark"]), np.random.default_rng(0)
    a, b = np.array([random.choice(4, 2, replace=False) for _ in range(300)]).T
    result = np.where(random.random(300) < 0.1, 2, b - a + random.logistic(size=300) < 0)
    for columns in (["first", "second"], ["model_a", "model_b"], ["left", "right"]):
        table = pd.DataFrame(
            {columns[0]: names[a], columns[1]: names[b], "winner": np.array([*columns, "tie"])[result]}
        )
        table = table.assign(query_id="q") if "first" in table else table
        table.to_csv(tmp_path / "battles.csv", index=False)
        for source in (table, tmp_path / "battles.csv"):
            strengths = fit_design(read_design(source), profile=False).strengths
            assert strengths.sort_values("strength")["doc_id"].tolist() == names[::-1].tolist()


def test_a_run_and_qrels_serve_as_dataframes_json_or_parquet(sample, tmp_path):
    table, (run, qrels) = sample
    run = run.assign(score=-run["rank"])
    run.to_parquet(tmp_path / "run.parquet")
    nested = {
        query: dict(zip(own["doc_id"], own["relevance"], strict=True)) for query, own in qrels.groupby("query_id")
    }
    (tmp_path / "qrels.json").write_text(json.dumps(nested))
    worlds = duelrank.load_world(run, qrels), duelrank.load_world(tmp_path / "run.parquet", tmp_path / "qrels.json")
    fits = [fit_design(read_design(table, world), FROZEN, profile=False) for world in worlds]
    assert fits[0] == fits[1] and fits[0].intervals["signal"][0] < 1 < fits[0].intervals["signal"][1]
    small = {"oracles": "one-way", "trials": 40, "progress": False, "threads": 1}
    first, second = (duelrank.advise(4, 2, 4, world=world, **small).tables["results"] for world in worlds)
    assert first.equals(second)
