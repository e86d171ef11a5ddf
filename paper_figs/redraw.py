"""Which figures belong to which command's tables, and drawing them again from a saved folder."""

import importlib
from importlib.util import find_spec
from pathlib import Path

from matplotlib.figure import Figure

from ..outputs.figures import save
from ..outputs.folder import refresh_page
from ..outputs.manifest import read_manifest
from ..outputs.tables import read_table
from ..support.errors import InputError
from .style import Settings, Tables, theme


def draw(command: str, tables: Tables, settings: Settings) -> dict[str, Figure]:
    """The figures of `simulate` or `study pac-m` are `figures(tables, settings)` in curves.py or pac_m.py here."""
    name = "curves" if command == "simulate" else command.removeprefix("study ").replace("-", "_")
    if not (name.isidentifier() and find_spec(f".{name}", __package__)):
        return {}
    module = importlib.import_module(f".{name}", __package__)
    with theme():
        return module.figures(tables, settings) if hasattr(module, "figures") else {}


def redraw(folder: str | Path, out: str | Path | None = None) -> list[Path]:
    """Draw the figures and page of a folder that `--out` wrote, from its tables, into `out` or else the folder."""
    folder, manifest = Path(folder), read_manifest(folder)
    try:
        paths = [folder / Path(name).name for name in manifest["files"] if name.endswith((".csv", ".parquet"))]
        figures = draw(manifest["command"], {path.stem: read_table(path) for path in paths}, manifest["settings"])
    except (KeyError, IndexError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"the tables in {folder} are not as duelrank wrote them: {error!r}") from error
    drawn = [path for name, figure in figures.items() for path in save(figure, Path(out or folder) / name)]
    return [*drawn, refresh_page(folder, Path(out or folder), drawn)]
