"""Saving a figure."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from .files import atomic_path


def save(figure: "Figure", stem: str | Path) -> list[Path]:
    """Write STEM.png and STEM.pdf. The same figure gives the same bytes."""
    paths = [Path(f"{stem}.png"), Path(f"{stem}.pdf")]
    for path, metadata in zip(paths, [{}, {"CreationDate": None}], strict=True):
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=150, metadata=metadata)
    return paths
