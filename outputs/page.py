"""An output folder as one HTML page, which needs no other file."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from .markdown import as_html, escaped, table
from .report import REPORT, Report
from .tables import read_table

PAGE = "report.html"

_LONGEST_SETTING = 400
_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="duelrank">
"""
_LOOK = """<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; }
table { display: block; width: fit-content; max-width: 100%; overflow-x: auto; border-collapse: collapse;
  border-block: 2px solid; margin: 1rem 0; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.7rem; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid; }
figure { margin: 2rem 0; }
img { max-width: 100%; }
figcaption, footer { color: #555; font-size: 0.9rem; }
pre { background: #f4f4f4; padding: 0.8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
</style>"""


def write_page(path: Path, manifest: Mapping[str, Any], folders: Sequence[Path]) -> None:
    """Each of the manifest's files, and each figure's caption, is read from the first of the folders that has it."""

    def find(name: str) -> Path | None:
        return next((folder / name for folder in folders if (folder / name).is_file()), None)

    def read(name: str) -> str:
        return found.read_text(encoding="utf-8-sig", errors="replace") if (found := find(name)) else ""

    names, title = [Path(name).name for name in manifest["files"]], f"duelrank {manifest['command']}"
    report = read(REPORT) if REPORT in names else f"# {escaped(title)}"
    if "results.csv" in names and (results := find("results.csv")):
        report = Report(report, {"results": read_table(results)}).full_report()
    pictures = [found for name in names if name.endswith(".png") and (found := find(name))]
    figures = [_figure(picture, read(f"{picture.stem}.txt").strip()) for picture in pictures]
    settings = table(["Setting", "Value"], ([*map(escaped, row)] for row in _flat(manifest["settings"])))
    repeat = manifest.get("repeat")
    parts = [
        f"{_HEAD}<title>{escape(title)}</title>\n{_LOOK}\n</head>\n<body>",
        as_html(report),
        *["<h2>Figures</h2>"] * bool(figures),
        *figures,
        "<h2>To repeat it</h2>",
        f"<pre>{escape(repeat)}</pre>" if repeat else "<p>The command was not recorded. Its settings follow.</p>",
        as_html(f"## Settings\n\n{settings}"),
        f"<footer>{escape(f'''Run with duelrank {manifest.get('version')}, {manifest.get('written')}''')}</footer>",
        "</body>\n</html>\n",
    ]
    path.write_text("\n".join(parts), encoding="utf-8", errors="backslashreplace")


def is_page(path: Path) -> bool:
    """Whether duelrank wrote it. The manifest of a folder from before there were pages does not list one."""
    if path.name != PAGE or not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(len(_HEAD)) == _HEAD


def _figure(picture: Path, caption: str) -> str:
    content = base64.b64encode(picture.read_bytes()).decode()
    image = f'<img src="data:image/png;base64,{content}" alt="{escape(caption or picture.stem)}">'
    return f"<figure>{image}<figcaption><b>{escape(picture.stem)}</b> {escape(caption)}</figcaption></figure>"


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Without a server's added fields or an address's login, which an old manifest may hold as they were typed."""
    for name, value in settings.items():
        if name == "extra_body" or value in (None, [], {}):
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            text = re.sub(r"(?<=//)[^/]*@|[?#].*", "", text) if name == "base_url" else text
            yield prefix + name, text[:_LONGEST_SETTING] + " ..." * (len(text) > _LONGEST_SETTING)
