"""What `help`, an editor and the site say of the public names."""

import ast
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import duelrank
from duelrank.algorithms.promises import EXACT, PROMISES
from duelrank.algorithms.registry import ALGORITHMS

ROOT = Path(__file__).parents[1]
DOCUMENTED = re.findall(r"^::: (\S+)", (ROOT / "docs" / "reference.md").read_text(), re.MULTILINE)
OBJECTS = {path.rpartition(".")[2]: path for path in DOCUMENTED}
PUBLIC = [*duelrank._HOMES, *duelrank.plugins.__all__, "Reranker", "read_candidates"]


def located(name):
    module, _, name = OBJECTS[name].rpartition(".")
    return getattr(__import__(module, fromlist=[name]), name)


def explained_in(name):
    """The names that have an entry of their own in its docstring."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?: .*\n?)+)", inspect.getdoc(located(name)), re.MULTILINE)
    return re.findall(r"^    \**(\w+)(?: \(.*?\))?:", "".join(sections), re.MULTILINE)


def test_type_checkers_see_the_names_that_load():
    (block,) = (node for node in ast.parse((ROOT / "__init__.py").read_text()).body if isinstance(node, ast.If))
    static = {each.asname: (f".{line.module or ''}", each.name) for line in block.body for each in line.names}
    assert static == {name: (home, name) for name, home in (duelrank._HOMES | {"plugins": "."}).items()}
    assert set(dir(duelrank)) == {*static, "__version__"}


def test_importing_loads_nothing_else():
    code = "import sys, duelrank; print(*(name for name in sys.modules if name.startswith(('duelrank', 'num'))))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split() == ["duelrank"]


def test_the_reference_has_every_public_name():
    assert set(PUBLIC) <= set(OBJECTS)


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.endswith(("Error", "TimeUp", "Ranking"))])
def test_each_parameter_is_explained_once_or_points_to_where_it_is(name):
    doc, found = " ".join(inspect.getdoc(located(name)).split()), explained_in(name)
    for names, other in re.findall(r"((?:`\w+`(?:, | and )?)+) (?:is|are) as for `(\w+)`", doc):
        found += (borrowed := re.findall(r"\w+(?=`)", names))
        assert set(borrowed) <= set(explained_in(other)), f"{other} does not explain all of {names}"
    parameters = inspect.signature(located(name)).parameters
    named = [key for key, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    assert {key: found.count(key) for key in named} == dict.fromkeys(named, 1)
    assert set(found) <= {*parameters, "last"}


def test_help_lists_every_algorithm_and_its_example_holds():
    text = pydoc.render_doc(duelrank.rank, renderer=pydoc.plaintext)
    assert sorted(re.findall(r"^ {12}([a-z-]+): ", text.partition("Algorithms:")[2], re.MULTILINE)) == sorted(
        ["auto", *ALGORITHMS]
    )
    setup, call, result = re.search(r"```python\n +(.*)\n +(.*)  # (.*)\n", text).groups()
    exec(setup, names := {"duelrank": duelrank})
    assert repr(eval(call, names)) == result


@pytest.mark.parametrize("algorithm", [name for name, (promise, _) in PROMISES.items() if promise == EXACT])
def test_the_promise_of_an_exact_top_k_is_kept(algorithm):
    def judge(prompts):
        return [{1: each[0], 2: each[0] - each[-1]}.get(len(each), each) for each in prompts]

    rng = np.random.default_rng(0)
    for n, k in rng.integers([2, 1], [80, 15], (30, 2)):
        worths = rng.normal(size=n).tolist()
        ranking = duelrank.rank(duelrank.Batched(judge, frozen=True, any_size=True), worths, k, algorithm=algorithm)
        assert ranking.items[:k] == sorted(worths, reverse=True)[:k]


def test_the_site_has_the_readme_and_the_reference_and_loads_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-P", "-m", "mkdocs", "build", "-q", "--no-strict", "-f", ROOT / "mkdocs.yml"]
    subprocess.run([*command, "-d", tmp_path], check=True, cwd=tmp_path)
    pages = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.rglob("*.html")}
    readme = (ROOT / "README.md").read_text()
    assert "<h2" in pages["index.html"]
    assert all(f">{title}<" in pages["index.html"] for title in re.findall(r"\n## ([\w ]+)\n", readme))
    assert all(f'id="{path}"' in pages["docs/reference.html"] for path in DOCUMENTED)
    assert all(f"<code>{name}</code>" in pages["docs/reference.html"] for name in ALGORITHMS)
    assert 'as for <a href="#duelrank.rank">' in pages["docs/reference.html"]
    for text in [*pages.values(), *(path.read_text() for path in tmp_path.rglob("*.css"))]:
        assert not re.search(r"""(<(script|link|img|iframe)\b[^>]*(src|href)=|url\(|@import )["']?(https?:)?//""", text)
