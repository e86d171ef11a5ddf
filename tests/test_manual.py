"""Every shell command and Python block of the README and the manual, a page at a time, in order and at small size."""

import ast
import asyncio
import functools
import importlib
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from mock_server import MockServer
from stand_ins import BIAS, ROOT, terrier_names, write_stand_ins

import duelrank
from duelrank.cli.main import run

PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
NOT_RUN = {
    r"^make ": "it builds an environment, or runs this suite",
    r"^source ": "it only changes the shell",
    r"^python -m benchmarks": "it times the machine, or rewrites the manual from third parties' data",
    r"SLURMCluster": "it needs a cluster; test_sweeps.py runs a real scheduler",
}
TRIALS = 12
ONE_CONDITION = {"noises": 1, "qualities": 1, "oracles": "randomized"}
SMALL_STUDIES = {
    "warmup": {"ns": "8,12", "ks": "1,3", "phase_noises": 1} | ONE_CONDITION,
    "reciprocity": {"tolerance": 0.2, "biases": 1, "noises": 1},
    "pac-m": {"anchors": 0} | ONE_CONDITION,
    "paper": {"ks": 5},
    "validate": {"folds": 2},
}


def examples(page):
    """(language, text): a block, or for the shell each command without its comment."""
    for language, text in re.findall(r"^ *```(\w*)\n(.*?)^ *```", PAGES[page], re.DOTALL | re.MULTILINE):
        if language != "sh":
            yield language, text
            continue
        for line in text.replace("\\\n", "").splitlines():
            if words := shlex.split(line, comments=True):
                yield language, shlex.join(words)


def is_run(text):
    return not any(re.search(pattern, text) for pattern in NOT_RUN)


def change_arguments(monkeypatch, name, changes):
    """Wrap a public function, for the commands and for Python alike."""
    real = getattr(duelrank, name)

    @functools.wraps(real)
    def changed(*arguments, **keywords):
        bound = inspect.signature(real).bind(*arguments, **keywords)
        bound.arguments.update(changes(bound.arguments))
        return real(*bound.args, **bound.kwargs)

    for module in (duelrank, importlib.import_module(real.__module__)):
        monkeypatch.setattr(module, name, changed)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    write_stand_ins(folder := tmp_path_factory.mktemp("stand-ins"))
    return folder


@pytest.fixture
def small(stand_ins, tmp_path, monkeypatch):
    """A folder of stand-ins, with few trials. Every model is a function, and every server the mock."""

    def judge(given):
        if given.get("base_url") is None:
            return {"model": "judge.py:judge"}
        return {"base_url": server.url, "model": None}

    def study(given):
        return {
            "trials": TRIALS,
            "threads": 1,
            "options": SMALL_STUDIES.get(given["name"], {}) | given.get("options", {}),
        }

    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("MY_KEY", "not a key")
    monkeypatch.setattr("duelrank.experiments.compare.TRIALS", TRIALS)
    for name in ("simulate", "advise"):
        change_arguments(monkeypatch, name, lambda _: {"trials": TRIALS, "threads": 1})
    change_arguments(monkeypatch, "study", study)
    change_arguments(monkeypatch, "record", lambda _: {"calls": 600})
    change_arguments(monkeypatch, "llm_judge", judge)
    with MockServer() as server:
        yield


def run_command(text, capsys):
    command, _, file = text.replace("$MODEL", "google/flan-t5-large").partition(" '>' ")
    program, *arguments = shlex.split(command)
    assert program == "duelrank", f"run this, or give a reason in NOT_RUN: {text}"
    status, printed = run(arguments), capsys.readouterr()
    assert status == 0, f"{text}\n{printed.err}"
    assert printed.out.strip(), text
    if file:
        Path(file).write_text(printed.out, encoding="utf-8")


def run_python(text, names, file):
    file.write_text(text, encoding="utf-8")  # for tracebacks, and for whatever reads a function's source
    if "duelrank.terrier" in text:
        names |= terrier_names()
    if waiting := eval(compile(text, str(file), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        asyncio.run(waiting)


def follow(page, capsys):
    names = {"__name__": "example"}
    for number, (language, text) in enumerate(examples(page)):
        if not is_run(text):
            continue
        if language == "sh":
            run_command(text, capsys)
        elif language == "python":
            run_python(text, names, Path(f"example{number}.py").resolve())
        elif language == "toml":  # a file, named in its first line
            Path(text.split()[1]).write_text(re.sub(r"trials = \S+", f"trials = {TRIALS}", text), encoding="utf-8")
        else:
            assert language in ("text", "json", "latex", "bibtex"), f"no way to run a block of {language!r}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page)) and page != "tutorial.md"])
def test_a_page_can_be_followed(page, small, capsys):
    follow(page, capsys)


def test_the_tutorial_ends_in_a_better_run(small, capsys):
    follow("tutorial.md", capsys)
    assert json.loads(Path("twin/fit.json").read_text())["parameters"]["bias"] == pytest.approx(BIAS, abs=0.1)
    assert duelrank.compare(["bm25.run", "reranked"], qrels="dev.qrels").results["ndcg"].diff().iloc[1] > 0.1


def test_each_excuse_is_needed():
    texts = [text for page in PAGES for _, text in examples(page)]
    assert [pattern for pattern in NOT_RUN if not any(re.search(pattern, text) for text in texts)] == []


@pytest.mark.parametrize("page", PAGES)
def test_no_command_escapes_a_fence_and_every_benchmark_exists(page):
    prose = re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)
    assert not re.findall(r"^ {4}(?:duelrank|python|import) .*", prose, re.MULTILINE)
    scripts = {path.stem for path in ROOT.glob("benchmarks/*")}
    assert set(re.findall(r"-m\s+benchmarks\.(\w+)", PAGES[page])) <= scripts
