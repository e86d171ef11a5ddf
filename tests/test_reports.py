"""Tables as Markdown, CSV and LaTeX, and each folder's page."""

import csv
import io
import json
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import duelrank
from duelrank.cli.main import run
from duelrank.cli.repeating import command_line
from duelrank.outputs.folder import Output, refresh_page
from duelrank.outputs.manifest import read_manifest
from duelrank.outputs.markdown import as_html, escaped, table
from duelrank.outputs.report import Report

NAMES = [
    "[50% & more] #1 {a_b} $x^2$ ~",
    r"*\input{none} a|b \| `c` **d** _e_ --f",
    '=1+1 <b>&amp; ![x](y.png) "é" \N{GREEK SMALL LETTER ALPHA}',
]
QRELS = {query: ["a"] for query in "uvwxyz"}
RUNS = [{query: list(order) for query in QRELS} for order in ("ab", "ba", "cba")]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.texts, self._open = set(), [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        if tag in ("td", "pre", "figcaption"):
            self._open = self.texts.setdefault(tag, [])
            self._open.append("")

    def handle_endtag(self, tag):
        self._open = None if tag in ("td", "pre", "figcaption") else self._open

    def handle_data(self, data):
        if self._open:
            self._open[-1] += data


def page_of(folder):
    return Page((Path(folder) / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def comparison():
    return duelrank.compare(RUNS, QRELS, names=NAMES)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("a1 _*\\|`<>&;#[]()!~$:", min_size=1).map(str.strip))
def test_any_text_stays_text_in_a_markdown_table(text):
    page = Page(as_html(table(["a", "b"], [[escaped(text), "next"]])))
    assert page.texts["td"] == [text, "next"]
    assert page.tags == {"div", "table", "thead", "tbody", "tr", "th", "td"}


def test_markup_that_was_not_escaped_is_harmless():
    page = Page(
        Report("<script>1</script> ![a](b.png) [c](d) <e:f>", {"results": pd.DataFrame({"a": [1]})})._repr_html_()
    )
    assert not page.sources and not {"script", "img", "a"} & page.tags


def test_names_survive_in_a_notebook_and_a_spreadsheet(comparison):
    assert set(NAMES) <= set(Page(comparison._repr_html_()).texts["td"])
    assert [row[0] for row in csv.reader(io.StringIO(comparison.to_csv()))][1:] == [*NAMES[:2], f"'{NAMES[2]}"]
    assert duelrank.report(pd.DataFrame({"=a": ["@b"], 7: [-1.5]})).to_csv() == "'=a,7\n'@b,-1.5\n"


def test_latex_has_the_best_in_bold_and_marks_significance():
    found = duelrank.compare(RUNS[:2], QRELS, names=["a_1", "b"]).to_latex()  # the sign test gives 1 / 32
    assert r"a & a\_1 & \textbf{100.00}\makebox[0.5em][l]{\textsuperscript{b}} &" in found
    assert r"b & b & 63.09\makebox[0.5em][l]{} &" in found and r"$-$36.91\makebox[0.5em][l]{{*}}" in found
    assert found.count(r"\toprule") == found.count(r"\bottomrule") == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(comparison, tmp_path):
    long_and_wide = duelrank.report(pd.DataFrame(np.arange(2000).reshape(100, 20) - 500.5))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    text = f"{start}\n{comparison.to_latex()}{long_and_wide.to_latex()}\\end{{document}}"
    (tmp_path / "a.tex").write_text(text, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0 and "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout


def test_the_table_of_a_simulation_marks_gains_after_holms_correction():
    rows = {"algorithm": ["x", "y", "z"], "ndcg": [0.6, 0.52, 0.4], "gain": [0.1, 0.0205, -0.1]}
    frame = pd.DataFrame(rows).assign(oracle="margin", budget=10, trials=1000, ndcg_se=0.01, gain_se=0.01)
    assert Page(duelrank.report(frame)._repr_html_()).texts["td"][2::3] == ["60.00±1.96↑", "52.00±1.96↑", "40.00±1.96↓"]
    twice = duelrank.report(pd.concat([frame, frame.assign(budget=np.inf)]), 10).to_markdown()
    assert "**60.00**±1.96↑ | **60.00**±1.96↑" in twice and "52.00±1.96↑" not in twice and "NDCG@10" in twice
    many = duelrank.report(pd.concat([frame.assign(budget=budget) for budget in range(12)]))
    assert "| Budget | x, margin" in many.to_markdown()
    with pytest.raises(duelrank.InputError, match="twice"):
        duelrank.report(pd.concat([frame, frame]))


@pytest.mark.parametrize(
    ("form", "start"), [("markdown", "| "), ("latex", "% Needs"), ("csv", "algorithm,oracle,budget")]
)
def test_with_a_format_only_the_table_goes_to_standard_output(capsys, form, start):
    assert run(f"simulate --algorithms heap --n 8 --trials 20 --budgets 5 --format {form}".split()) == 0
    printed = capsys.readouterr()
    table = duelrank.simulate("heap", n=8, trials=20, budgets=5)
    assert printed.out == getattr(duelrank.report(table, 10), f"to_{form}")() and printed.out.startswith(start)
    assert "NDCG@10 in points" in printed.err


def test_a_sweep_has_a_table_for_each_scenario(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("duelrank.paper_figs.redraw.draw", lambda *_: {})
    (tmp_path / "a.toml").write_text('algorithms = ["heap", "mohajer"]\nn = [6, 8]\nbudgets = [3, 5]\ntrials = 20')
    assert run(["sweep", str(tmp_path / "a.toml"), "--out", str(tmp_path / "out"), "--format", "latex"]) == 0
    printed = capsys.readouterr().out
    assert printed.count(r"\toprule") == 2 and r"\caption{With n 8. NDCG@10" in printed


def test_the_page_stands_alone(comparison, tmp_path):
    comparison.save(tmp_path)
    (tmp_path / "differences.txt").write_text("A <b>finding</b>.\n")
    refresh_page(tmp_path, tmp_path, [])
    page = page_of(tmp_path)
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"]
    assert not {"script", "link", "a", "iframe"} & page.tags
    assert page.texts["figcaption"] == ["differences A <b>finding</b>."]
    assert {*NAMES, "cutoff", ", ".join(NAMES)} <= set(page.texts["td"])

    lines = page.texts["pre"][0].splitlines()
    assert eval(lines[-1]).report == comparison.report  # the call that it shows repeats the run


def test_the_page_shows_the_command_that_repeats_it(tmp_path, monkeypatch):
    monkeypatch.setattr("duelrank.paper_figs.redraw.draw", lambda *_: {})
    words = ["simulate", "--algorithms", "heap", "--n", "8", "--trials", "20", "--out", str(tmp_path / "it's <here>")]
    assert run(words) == 0
    assert shlex.split(page_of(words[-1]).texts["pre"][0]) == ["duelrank", *words]


def test_what_cannot_be_written_out_is_a_variable():
    frame = pd.DataFrame({"query_id": list(QRELS), "doc_id": "a", "score": 1.0})
    repeat = duelrank.compare([frame, frame], QRELS, k=np.int64(3), threads=1).repeat
    assert "# systems: the DataFrame that was passed" in repeat
    assert repeat.endswith(f"duelrank.compare([systems, systems_2], qrels={QRELS}, k=3)")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["--base-url", "http://me:secret@localhost/v1"], '--base-url "$BASE_URL"'),
        (["--base-url=http://localhost/v1?key=secret"], '--base-url "$BASE_URL"'),
        (["--base-url", "http://localhost/v1"], "--base-url http://localhost/v1"),
        (['--extra-body={"gate": "secret"}'], '--extra-body "$EXTRA_BODY"'),
        (["--extra-body", "secret"], '--extra-body "$EXTRA_BODY"'),
        (["--extra-body", '{"seed": 1}'], """--extra-body '{"seed": 1}'"""),
    ],
)
def test_a_command_line_keeps_no_secret(words, shown):
    assert command_line(["rerank", *words]) == f"duelrank rerank {shown}"


def test_an_old_folder_gets_a_page_and_loses_nothing(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats/written-by-0.2.0/rerank-1", tmp_path / "old")
    manifest = read_manifest(folder)
    manifest["settings"]["judge"] |= {"extra_body": {"key": "secret"}, "base_url": "http://me:secret@localhost/v1"}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "report.html").write_text("mine")
    before = {path.read_bytes() for path in folder.iterdir()}
    with pytest.warns(UserWarning, match="not written by duelrank"):
        page = refresh_page(folder, folder, [])
    assert before < {path.read_bytes() for path in folder.iterdir()}
    assert "secret" not in page.read_text() and {"q1", "all-pairs"} <= set(page_of(folder).texts["td"])

    Output(folder, "rerank", {}, overwrite=True).write()
    assert len(list(folder.glob("report-kept-*"))) == 1  # the user's, and not ours as well
