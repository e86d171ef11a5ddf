"""What a simulation takes from a fit besides its parameters, and which oracles it uses by default."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import duelrank
from duelrank.api.settings import make_setting
from duelrank.cli.main import run
from duelrank.sim.calibration.fit import Unidentified, load_fit

# Both were written by duelrank 0.2.0.
MARGINS, VERDICTS = (Path(__file__).parent / "formats" / name for name in ("fit-1.json", "fit-1-verdicts.json"))
SMALL = {"n": 20, "k": 3, "budgets": 40, "trials": 200, "threads": 1, "progress": False}


def ndcg(*arguments):
    return duelrank.simulate(*arguments, **SMALL)["ndcg"].tolist()


@pytest.mark.parametrize(
    "judge, oracle", [("like-flan-t5-xl", "margin"), ("uniform", "one-way"), (VERDICTS, "one-way")]
)
def test_by_default_a_reader_of_margins_gets_what_the_judge_has(judge, oracle):
    table = duelrank.simulate(["bayes", "anchor", "heap"], judge=judge, **SMALL)
    assert table["oracle"].tolist() == [oracle, oracle, "bidirectional", "randomized"]


def test_the_command_has_the_same_defaults(tmp_path, capsys):
    flags = f"--algorithms bayes --judge {MARGINS} --n 20 --k 3 --budgets 40 --trials 200 --out {tmp_path}"
    assert run(["simulate", *flags.split()]) == 0 and "trust of 0.333" in capsys.readouterr().out
    (row,) = pd.read_csv(tmp_path / "results.csv").itertuples()
    assert (row.algorithm, row.oracle, [row.ndcg]) == ("bayes", "margin", pytest.approx(ndcg("bayes", "auto", MARGINS)))


def test_a_fit_s_trust_is_used_unless_one_is_given():
    fit = replace(load_fit(MARGINS), trust=0.02)
    assert ndcg("bayes", "auto", fit) == ndcg("bayes:trust=0.02", "auto", fit.parameters)
    assert ndcg("bayes:trust=0.9", "auto", fit) == ndcg("bayes:trust=0.9", "auto", fit.parameters)
    assert ndcg("bayes", "auto", fit) != ndcg("bayes", "auto", fit.parameters)
    sent = copy.deepcopy(make_setting("auto", judge=f"{VERDICTS}:bias=0"))  # as to another process
    assert sent.algorithm.options["trust"] == pytest.approx(0.1129387) and not sent.judge.has_margins


def test_a_fit_to_verdicts_gives_only_signs_even_to_the_margin_oracle():
    heard = []

    @duelrank.plugins.algorithm(jit=False, reads_margins=True)
    def listener(duel):
        heard.extend(duel.ask(0, other) for other in range(1, duel.n))
        return np.arange(duel.n)

    for judge in (load_fit(VERDICTS).parameters, VERDICTS):
        duelrank.simulate(listener, "margin", judge, **SMALL | {"trials": 3})
    margins, verdicts = np.reshape(heard, (2, -1))
    assert len(set(np.abs(margins))) > 50 and verdicts.tolist() == np.sign(margins).tolist()


def test_an_old_fit_keeps_its_draws_and_its_results():
    """The figures are 0.2.0's."""
    fit = load_fit(VERDICTS)
    assert [fit.draws(2)[1][name] for name in ("signal", "temperature")] == pytest.approx([0.3726065, 0.0901204])
    before = [0.618584, 0.637155, 0.607786, 0.607292, 0.613798, 0.612852, 0.630488, 0.59706, 0.630488, 0.605185]
    assert duelrank.simulate(judge=fit, **SMALL)["ndcg"].tolist()[:10] == pytest.approx(before, abs=1e-6)


def test_a_fit_of_format_2_keeps_its_draws_and_its_results_in_every_kind_of_prompt():
    """The file and the figures are 0.3.0's."""
    fit = load_fit(MARGINS.with_name("fit-2.json"))
    assert [fit.draws(2)[1][name] for name in ("signal", "temperature")] == pytest.approx([1.0618839, 0.1525512])
    before = [0.6624536632117816, 0.6858465728373266, 0.702158580783289]
    assert ndcg(["heap", "pointwise", "setwise"], "margin", fit) == before and len(fit.table()) == 12


def test_a_fit_of_format_3_keeps_its_draws_and_its_single_prompts():
    """The file and the figures are 0.4.0's."""
    fit = load_fit(MARGINS.with_name("fit-3.json"))
    assert fit.draws(2)[1]["single_misread"] == pytest.approx(1.7144876)
    table = duelrank.simulate("pointwise", "auto", fit, budgets=None, trials=200, progress=False)
    assert table["ndcg"][0] == 0.5937444400624372


def test_an_assumed_signal_gives_a_range(tmp_path, capsys):
    fit = load_fit(MARGINS)
    assert "ndcg_least" not in duelrank.simulate("heap", judge=fit, **SMALL)
    gap, uncertainty = Unidentified(["signal"], "", "record more"), replace(fit.uncertainty, open_splits=["relevance"])
    replace(fit, unidentified=[gap], uncertainty=uncertainty).save(path := tmp_path / "fit.json")
    with pytest.warns(UserWarning, match="record more"):
        (row,) = duelrank.simulate("mohajer", "randomized", path, **SMALL).itertuples()
        assert make_setting("bayes", judge=path).algorithm.options == make_setting("bayes").algorithm.options
    assert row.ndcg_least + 0.05 < row.ndcg < row.ndcg_most - 0.05
    assert "ndcg_least" not in duelrank.simulate("heap", judge=f"{path}:signal=1", **SMALL)
    assert (
        run(["simulate", *f"--algorithms mohajer --judge {path} --n 20 --k 3 --budgets 40 --trials 200".split()]) == 0
    )
    assert f"{100 * row.ndcg_least:.1f} to {100 * row.ndcg_most:.1f}" in capsys.readouterr().out
