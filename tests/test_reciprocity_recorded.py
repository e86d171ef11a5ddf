"""The reciprocity study on judgements files: counted by hand, and drawn with or without each effect."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import duelrank
from duelrank.api.settings import make_setting
from duelrank.cli.main import run
from duelrank.experiments.studies.reciprocity.recorded import describe_judgements
from duelrank.oracles.llm.replay import load_judgements
from duelrank.outputs.tables import read_table
from duelrank.sim.tracing import trace
from duelrank.support.errors import InputError

COLUMNS = ["query_id", "first", "second", "margin"]


def described(judgements, ranks=None):
    tables = describe_judgements(judgements, ranks)
    return tables["rates"].set_index("measure"), tables["effects"].set_index("test"), tables["flips"]


def drawn(seed, bias=0.0, item_bias=0.0, trend=0.0, wander=0.0, query_bias=0.3, verdicts=False, queries=30, n=9):
    """Every pair in both orders, one query after another. Queries differ in bias, and margins saturate."""
    rng = np.random.default_rng(seed)
    pairs = np.array(list(itertools.combinations(range(n), 2)))
    pairs = np.concatenate([rng.permutation(pairs) for _ in range(queries)])
    first, second = pairs.ravel(), pairs[:, ::-1].ravel()
    query, time = np.repeat(np.arange(queries), n * (n - 1)), np.arange(len(first))
    strength, lean = rng.normal(size=(2, queries, n))
    margin = strength[query, first] - strength[query, second] + item_bias * (lean[query, first] + lean[query, second])
    margin += bias + query_bias * rng.normal(size=queries)[query] + 0.3 * rng.normal(size=len(time))
    margin += trend * time / len(time) + wander * np.sin(time / 4)
    frame = pd.DataFrame(dict(zip(COLUMNS, (query, first, second, np.tanh(margin / 2)), strict=True))).assign(time=time)
    frame = frame.assign(margin=np.sign(frame["margin"])) if verdicts else frame
    frame.attrs["has_margins"] = not verdicts
    return frame


def test_rates_counted_by_hand():
    rows = ["qab+", "qba-", "qbc+", "qcb-", "qca+", "qac-", "qad+", "qda+", "qab-", "qbc+", "rab-"]
    frame = pd.DataFrame([(*row[:3], float(row[3] + "1")) for row in rows], columns=COLUMNS)
    ranks = pd.DataFrame({"query_id": "q", "doc_id": list("abcd"), "rank": [1, 2, 3, 9]})
    rates, effects, flips = described(frame, ranks)
    assert rates["rate"].tolist() == pytest.approx([1 / 4, 6 / 11, 1, 1, 1 / 2])
    assert rates["count"].tolist() == [4, 11, 1, 1, 2]
    assert flips[["nearest", "rate", "count"]].to_numpy().tolist() == [[1, 0, 2], [2, 0, 1], [8, 1, 1]]
    assert effects["p_holm"].isna().all()  # one query is no sample


def test_cycles_agree_with_listing_every_triple():
    frame = drawn(0, bias=0.5, queries=3).sample(frac=0.6, random_state=0)
    wins = {}
    for query, first, second, margin in frame[COLUMNS].itertuples(index=False):
        wins.setdefault((query, first, second), []).append(margin > 0)
        wins.setdefault((query, second, first), []).append(margin < 0)
    loops = [[(q, a, b), (q, b, c), (q, c, a)] for q in range(3) for a, b, c in itertools.combinations(range(9), 3)]
    chances = np.array([[np.mean(wins[edge]) for edge in loop] for loop in loops if set(loop) <= set(wins)])
    found = described(frame)[0].loc["cyclic triples, one call"]
    assert found["count"] == len(chances)
    assert found["rate"] == pytest.approx((chances.prod(axis=1) + (1 - chances).prod(axis=1)).mean())


@pytest.mark.parametrize("verdicts", [False, True])
@pytest.mark.parametrize(
    ("planted", "test"),
    [
        ({"bias": 0.5}, "order effect"),
        ({"item_bias": 0.6}, "item-dependent bias"),
        ({"query_bias": 0.6}, "query-dependent bias"),
        ({"trend": 1.5}, "drift over the recording"),
        ({"wander": 1.0}, "drift between neighbours"),
    ],
)
def test_a_planted_effect_is_found(planted, test, verdicts):
    found = described(drawn(1, verdicts=verdicts, **planted))[1].loc[test]
    assert found["estimate"] > 0 and found["p_holm"] < 0.01


@pytest.mark.parametrize("verdicts", [False, True])
def test_a_constant_bias_passes_for_nothing_else_and_its_rates_are_covered(verdicts):
    runs, spread = 50, np.sqrt(2 + 2 * 0.3**2)
    found = [described(drawn(seed, bias=1, verdicts=verdicts, queries=20)) for seed in range(runs)]
    alarms = sum(effects["p_value"] < 0.05 for _, effects, _ in found).drop(["order effect", "query-dependent bias"])
    first = [rates.loc["first position"] for rates, _, _ in found]
    alarms["first position"] = sum(not row["low"] <= stats.norm.cdf(1 / spread) <= row["high"] for row in first)
    assert alarms.max() <= stats.binom.ppf(0.999, runs, 0.05), alarms


@pytest.mark.parametrize("algorithm", ["mohajer", "quick", "bubble"])
def test_a_rankers_phases_are_not_taken_for_drift(algorithm):
    """The queries run side by side, so late in the recording every one is asking about close pairs."""
    setting = make_setting(
        algorithm, "bidirectional", "perfect:misread=1,bias=1,order_noise=0.3", n=30, k=5, budgets=None
    )
    logs = [trace(setting, query).calls.assign(query_id=query) for query in range(100)]
    frame = pd.concat([log.assign(time=log.index + log["query_id"] / 100) for log in logs], ignore_index=True)
    frame["margin"], frame.attrs["has_margins"] = np.sign(frame["margin"]), False
    assert described(frame)[1].drop("order effect")["p_holm"].min() > 0.01


def test_a_trend_is_found_when_the_queries_are_interleaved():
    frame = drawn(4)
    frame["time"] = np.random.default_rng(0).permutation(len(frame))
    found = described(frame.assign(margin=frame["margin"] + 0.3 * frame["time"] / len(frame)))[1]
    assert found.loc["drift over the recording", "p_holm"] < 0.01


def test_repeats_show_a_shift_and_a_constant_judge_shows_none():
    once = drawn(2)
    again = once.assign(time=once["time"] + len(once), margin=once["margin"] + 0.25)
    rates, effects, _ = described(pd.concat([again, once]))
    assert effects.loc["drift between repeats", "estimate"] == pytest.approx(0.25)
    assert rates.loc["repeat changed", "rate"] == pytest.approx(once["margin"].between(-0.25, 0).mean())
    exact = once.assign(margin=0.1 * (once["second"] - once["first"]) + 0.3)
    assert not (described(exact)[1].drop("order effect")["p_value"] < 0.05).any()


def test_showing_the_favourite_first_is_no_order_effect():
    frame = drawn(3)
    rates, effects, _ = described(frame.loc[frame.groupby(frame.index // 2)["margin"].idxmax()].query("margin > 0"))
    assert rates.loc["first position", "rate"] == 1 and rates.loc["first position", "low"] < 1
    assert np.isnan(effects.loc["order effect", "p_value"])


def test_bad_judgements_are_refused():
    frame = drawn(0, queries=2)
    other = pd.DataFrame({"query_id": ["x"], "doc_id": ["y"], "rank": [1]})
    for bad, ranks, message in [
        (frame.iloc[:0], None, "no rows"),
        (frame.assign(margin=np.nan), None, "margin is missing"),
        (frame.assign(second=frame["first"]), None, "with itself"),
        (frame, other, "none of the judged"),
    ]:
        with pytest.raises(InputError, match=message):
            describe_judgements(load_judgements(bad), ranks)


def test_the_command_takes_a_run_without_qrels(data, tmp_path, capsys):
    files = ["--judgements", data / "judgements/flan-t5-large.tsv", "--run", data / "trec-dl/dl19.run"]
    assert not run(["study", "reciprocity", "--set", "parts=5", *map(str, files), "--out", str(tmp_path)])
    assert "**No: a random order hides" in capsys.readouterr().out
    assert read_table(tmp_path / "rates.csv")["rate"][:2].round(2).tolist() == [0.35, 0.66]
    assert read_table(tmp_path / "flips.csv")["count"].sum() == 20 * 66
    assert (tmp_path / "reciprocity-judgements.pdf").exists()


def test_a_served_model_that_favours_no_position_overall_still_has_position_bias(data):
    result = duelrank.study("reciprocity", judgements=data / "judgements/gpt-4o.tsv", parts=5)
    assert result.tables["rates"].iloc[-1][["rate", "count"]].tolist() == pytest.approx([150 / 1046, 1046])
    assert (result.tables["effects"]["p_holm"] < 0.001).tolist() == [False, True, True, True]
    assert "**No: a random order hides" in result.report
