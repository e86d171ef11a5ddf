import shutil
from itertools import combinations
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from printed import assert_printable, pdf_facts, spoiled_text
from scipy import stats

import duelrank
from duelrank.algorithms.registry import ALGORITHMS
from duelrank.cli.main import run
from duelrank.outputs.figures import save
from duelrank.outputs.tables import read_table
from duelrank.paper_figs.style import colour, looks
from duelrank.sim.differences import behind_p_values
from duelrank.sim.stats import estimate

FORMATS = Path(__file__).parent / "formats"
RANKERS = ["heap", "mohajer", "pac"]
SWEEP = {"algorithms": RANKERS, "oracle": "randomized", "n": [12, 20], "k": 3, "budgets": [8, 30], "trials": 80}


def table_of(ndcg, se=0.001, first_stage=0.5, **more):
    """From each algorithm's NDCG at budgets of 10, 20 and so on."""
    rows = [(name, 10 * at, value) for name, own in ndcg.items() for at, value in enumerate(own, 1)]
    table = pd.DataFrame(rows, columns=["algorithm", "budget", "ndcg"]).assign(oracle="margin", trials=10**6)
    return table.assign(ndcg_se=0.1, gain=table["ndcg"] - first_stage, gain_se=se, **more)


def lines_of(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    duelrank.sweep(SWEEP, folder, per_trial=True, trace=2, threads=1, progress=False)
    return folder


@pytest.mark.parametrize(("width", "inches"), [("column", 3.25), ("5.5", 5.5)])
def test_the_command_redraws_at_a_width(swept, tmp_path, width, inches):
    assert run(["figures", str(swept), "--out", str(tmp_path), "--width", width]) == 0
    assert {path.stem for path in tmp_path.glob("*.pdf")} == {"curves", "differences", "trace-2"}
    assert_printable(tmp_path, [inches])
    for name, figure in duelrank.figures(swept, width).items():
        assert (tmp_path / f"{name}.txt").read_text() == (swept / f"{name}.txt").read_text() == figure.caption + "\n"
        assert figure.caption[:40] in (tmp_path / "report.html").read_text()
        assert spoiled_text(figure) == [] and figure.get_suptitle() == ""


@pytest.mark.parametrize("width", ["wide", "1", "nan"])
def test_a_bad_width_is_refused(swept, width, capsys):
    assert run(["figures", str(swept), "--width", width]) == 1
    assert "width must be column, page" in capsys.readouterr().err


@pytest.mark.parametrize("source", [7, pd.DataFrame({"a": [1]})])
def test_what_holds_no_results_is_refused(source):
    with pytest.raises(duelrank.InputError):
        duelrank.figures(source)


def test_a_users_matplotlib_settings_change_neither_size_nor_type(tmp_path):
    own = {"savefig.bbox": "tight", "pdf.fonttype": 3, "font.size": 4, "xtick.labelsize": 4, "text.usetex": True}
    with mpl.rc_context(own):
        save(duelrank.figures(table_of({"heap": [0.5, 0.6]}), "page")["curves"], tmp_path / "a")
        assert mpl.rcParams["font.size"] == 4
    width, _, sizes, embedded = pdf_facts(tmp_path / "a.pdf")
    assert (width, sizes, embedded) == (6.75, {7}, True)


def test_paired_differences_are_scipys(swept):
    trials = pd.read_parquet(swept / "trials.parquet").pivot(index="trial", columns=["setting", "budget"])["ndcg"]
    saved = read_table(swept / "differences.csv")
    assert len(saved) == 12
    for row in saved.itertuples():
        rivals = range(first := row.setting // 3 * 3, first + 3)
        reference = max(rivals, key=lambda setting: trials[setting].to_numpy().mean())
        top = max(rivals, key=lambda setting: trials[setting, row.budget].mean())
        own = trials[row.setting, row.budget]
        assert row.is_reference == (row.setting == reference)
        if not row.is_reference:
            ends = stats.ttest_rel(own, trials[reference, row.budget]).confidence_interval()
            assert (row.difference_low, row.difference_high) == pytest.approx(ends, abs=1e-8)
        expected = 1 if row.setting == top else min(2 * stats.ttest_rel(own, trials[top, row.budget]).pvalue, 1)
        assert row.p_behind == pytest.approx(expected, abs=1e-6)


def test_simulate_gives_the_same_differences_as_a_sweep(swept):
    table = duelrank.simulate(RANKERS, "randomized", n=12, k=3, budgets=[8, 30], trials=80, paired=True)
    assert table["p_behind"].tolist() == pytest.approx(read_table(swept / "differences.csv")["p_behind"][:6].tolist())
    assert set(duelrank.figures(table)) == {"curves", "differences"}


def test_of_equal_rivals_one_is_seldom_crowned():
    values = np.random.default_rng(0).normal(size=(30, 3, 4_000)) * [[1], [0.05], [0.05]]  # [group, rival, repeat]
    top = values.mean(axis=0).argmax(axis=0)
    p_values = behind_p_values(estimate(values[:, top, np.arange(4_000)][:, None] - values))
    assert 0 < np.mean((p_values < 0.05).sum(axis=0) == 2) < 0.05


@pytest.mark.parametrize(
    ("more", "crowned"),
    [
        ({"se": 0.0001}, True),
        ({"se": 0.001}, False),  # 0.06 points, and nothing to say how the errors are paired
        ({"se": 0.001, "p_behind": [0.01, 1]}, True),
        ({"se": 0.0001, "p_behind": [0.76, 1]}, False),
        ({"se": np.nan}, False),
        ({"se": 0.0001, "ndcg_least": 0.55, "ndcg_most": 0.65}, False),
        ({"p_behind": [0.01, 1], "ndcg_least": 0.55, "ndcg_most": 0.65, "spans_judges": False}, False),
        ({"p_behind": [0.01, 1], "ndcg_least": 0.55, "ndcg_most": 0.65, "spans_judges": True}, True),
    ],
)
def test_a_caption_crowns_only_a_significant_lead(more, crowned):
    caption = duelrank.figures(table_of({"heap": [0.6], "quick": [0.6006]}, **more))["curves"].caption
    assert ("quick is significantly ahead of every other, by 0.06 points" in caption) == crowned
    assert ("heap and quick may each be the best" in caption) != crowned


def test_the_first_stage_is_a_line_and_bands_are_paired_with_it():
    table = table_of({"pac:m=5": [0.55, 0.6], "first-stage": [0.5, 0.5]}, ndcg_query_se=0.1, gain_query_se=0.02)
    figure = duelrank.figures(table)["curves"]
    lines = lines_of(figure)
    assert set(lines) == {"pac:m=5", "first stage"} and list(lines["first stage"].get_ydata()) == pytest.approx(
        [50, 50]
    )
    assert lines["pac:m=5"].get_xydata() == pytest.approx(np.array([[10, 55], [20, 60]]))
    assert lines["pac:m=5"].get_color() == colour("pac")
    assert figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(60 + 1.96 * 2, abs=0.01)


@pytest.mark.parametrize(("worst", "compressed"), [(0.06, True), (0.48, False)])
def test_a_collapsing_curve_leaves_the_rest_most_of_the_height(worst, compressed):
    figure = duelrank.figures(table_of({"heap": [worst, 0.55], "quick": [0.52, 0.56], "pac": [0.5, 0.54]}))["curves"]
    ax = figure.axes[0]
    lowest, stage, top = (ax.transData + ax.transAxes.inverted()).transform([(10, 100 * worst), (10, 50), (10, 56)])[
        :, 1
    ]
    assert 0 < lowest < stage and top - stage > 0.6 and top < 1
    assert ("compressed" in figure.caption) == compressed


def test_every_algorithm_is_told_apart_in_colour_and_in_grey():
    own = [f"mine.py:ranker_{number}" for number in range(8)]
    for specs in (list(ALGORITHMS), [*own, "heap", "pac", "pac:m=2", "pac:m=4"]):
        for (a, one), (b, other) in combinations(looks(specs).items(), 2):
            marks = [(look["marker"], look["markerfacecolor"] == "white") for look in (one, other)]
            assert marks[0] != marks[1]
            assert (one["color"] == other["color"]) == (a.startswith("pac") and b.startswith("pac"))
    assert looks(["quick", "mixed"])["mixed"] == looks(["mixed", "mine.py:a", "realm"])["mixed"]


def test_a_users_algorithm_has_its_own_name_and_colour():
    found = looks(["dir/mine.py:insertion", "dir/mine.py:insertion:spare=2", "mine.py:heap", "a.py:x", "b.py:x"])
    labels = ["insertion", "insertion:spare=2", "mine.py:heap", "a.py:x", "b.py:x"]
    assert [look["label"] for look in found.values()] == labels
    assert {look["color"] for look in list(found.values())[:2]} == {colour("insertion")}
    assert not {look["color"] for look in found.values()} & set(map(colour, ALGORITHMS))


@pytest.mark.parametrize("name", [r"_my$\own$", r"$\frac$ \$x^2$ " + "$a_b$" * 30, "tab\there"])
def test_users_text_stays_text(name, tmp_path):
    table = table_of(
        {name: [0.6, 0.7], "heap": [0.5, 0.6]}, p_behind=[1, 1, 0, 0], is_reference=[True, True, False, False]
    )
    drawn = duelrank.figures(table.assign(difference=0.0, difference_low=-0.1, difference_high=0.1))
    assert " ".join(name.split()) in drawn["curves"].caption
    for stem, figure in drawn.items():
        save(figure, tmp_path / stem)
        assert pdf_facts(tmp_path / f"{stem}.pdf")[2] == {7}  # mathematics would have smaller indices
        assert len(figure.legends[0].get_texts()) == 2 + (stem == "curves")


@pytest.mark.parametrize("old", ["written-by-0.2.0/simulate-1", "sweep-1/out"])
def test_an_old_folder_is_redrawn(old, tmp_path):
    folder = shutil.copytree(FORMATS / old, tmp_path / "old")
    assert run(["figures", str(folder), "--width", "column"]) == 0
    assert_printable(folder, [3.25])
