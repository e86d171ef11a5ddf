"""MkDocs hooks. The site mirrors the repository, so that README.md is its front page and one link works in both."""

import posixpath
import re
import shutil
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from duelrank.algorithms.promises import MEANINGS, PREFACE, PROMISES

ROOT = Path(__file__).parents[1]
OUTSIDE_DOCS = ("README.md", "CHANGELOG.md", "recordings/README.md")
REFERENCE = "docs/reference.md"

_sources = TemporaryDirectory()


@event_priority(100)  # before mkdocstrings reads its settings
def on_config(config: MkDocsConfig) -> None:
    """mkdocstrings looks for a folder named duelrank, and a clone may have any name. So it gets a copy."""
    for package in tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]:
        parts = package.split(".")
        (copy := Path(_sources.name, *parts)).mkdir(parents=True, exist_ok=True)
        for source in ROOT.joinpath(*parts[1:]).glob("*.py"):
            shutil.copyfile(source, copy / source.name)
    config.plugins["mkdocstrings"].config["handlers"]["python"]["paths"] = [_sources.name]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The theme's files, the pages, and whatever the pages link to."""
    own = [file for file in files if file.src_dir == config.docs_dir]
    kept = Files(file for file in files if file.src_dir != config.docs_dir)
    paths = [*OUTSIDE_DOCS, *(f"docs/{file.src_uri}" for file in own if file.inclusion.is_included())]
    for path in paths:  # which grows
        kept.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))
        text = (ROOT / path).read_text("utf-8") if path.endswith(".md") else ""
        for link in re.findall(r"\]\(([^)#:\s]+)[)#]", text):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
            if target not in paths and not target.startswith(("/", "../")) and (ROOT / target).is_file():
                paths.append(target)
    return kept


def on_page_markdown(markdown: str, **_: object) -> str:
    """A comment on a line of its own ends a table or a quotation on GitHub, but not here."""
    return re.sub(r"^<!--.*-->$", "", markdown.replace("<!-- promises -->", _promises()), flags=re.MULTILINE)


def on_page_content(html: str, page: Page, **_: object) -> str:
    """Docstrings are plain text for `help`. Here the functions and pages that they name become links."""
    if page.file.src_uri != REFERENCE:
        return html
    for path in re.findall(r"^::: (\S+)", page.markdown or "", re.MULTILINE):
        name = f"<code>{path.rpartition('.')[2]}</code>"
        html = re.sub(rf"(?<=as for\s){name}", f'<a href="#{path}">{name}</a>', html)
    return re.sub(r"\bdocs/([\w-]+)\.md\b", r'<a href="\1.html">\g<0></a>', html)


def _promises() -> str:
    meanings = "\n".join(f"- **{promise}:** {meaning}" for promise, meaning in MEANINGS.items())
    rows = "\n".join(f"| `{name}` | {promise} | {does} |" for name, (promise, does) in PROMISES.items())
    return f"{PREFACE}\n\n{meanings}\n\n| Algorithm | Promise | What it does |\n|---|---|---|\n{rows}"
