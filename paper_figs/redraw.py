"""Which figures belong to which command's tables, and drawing them from a result or a saved folder."""

import importlib
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..outputs.figures import save
from ..outputs.folder import refresh_page
from ..outputs.manifest import read_manifest
from ..outputs.tables import read_table
from ..support.errors import InputError
from .layout import PaperFigure, Width, drawing, inches
from .style import Settings, Tables

_NOT_OURS = (KeyError, IndexError, AttributeError, TypeError, ValueError)


def draw(command: str, tables: Tables, settings: Settings, width: Width = None) -> dict[str, PaperFigure]:
    """The figures of `simulate` or `study pac-m` are `figures(tables, settings)` in curves.py or pac_m.py here."""
    name = "curves" if command == "simulate" else command.removeprefix("study ").replace("-", "_")
    if not (name.isidentifier() and find_spec(f".{name}", __package__)):
        return {}
    module = importlib.import_module(f".{name}", __package__)
    with drawing(width):
        return module.figures(tables, settings) if name != "redraw" and hasattr(module, "figures") else {}


def figures(source: Any, width: Width = None) -> dict[str, PaperFigure]:
    """Draw a result's matplotlib figures, and return them by name. Each has a `caption`, which states its finding.

    Args:
        source: A result, an output folder, or the table that `simulate` or `sweep` returned.
        width: "column", "page" or a number of inches. By default each figure has the width that suits it.
    """
    inches(width)
    if hasattr(source, "figures") and not isinstance(source, pd.DataFrame):
        return source.figures(width)
    try:
        if isinstance(source, pd.DataFrame):
            return draw("sweep" if "setting" in source else "simulate", {"results": source}, {}, width)
        if not isinstance(source, str | PathLike):
            raise InputError("figures takes a result, an output folder, or the table of simulate or sweep")
        manifest = read_manifest(Path(source))
        paths = [Path(source, Path(name).name) for name in manifest["files"] if name.endswith((".csv", ".parquet"))]
        tables = {path.stem: read_table(path) for path in paths if path.stem != "trials"}  # which may be huge
        return draw(manifest["command"], tables, manifest["settings"], width)
    except InputError:
        raise
    except _NOT_OURS as error:
        where = "these rows" if isinstance(source, pd.DataFrame) else f"the tables in {source}"
        raise InputError(f"{where} are not as duelrank wrote them: {error!r}") from error


def redraw(folder: str | Path, out: str | Path | None = None, width: Width = None) -> list[Path]:
    """Draw the figures and page of a folder that `--out` wrote, from its tables, into `out` or else the folder."""
    place = Path(out or folder)
    drawn = [path for name, figure in figures(folder, width).items() for path in save(figure, place / name)]
    return [*drawn, refresh_page(Path(folder), place, drawn)]
