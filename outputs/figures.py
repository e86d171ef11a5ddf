"""Saving a figure."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from .files import atomic_path

DPI = 200


def save(figure: "Figure", stem: str | Path) -> list[Path]:
    """Write STEM.png and STEM.pdf, and any caption as STEM.txt. The same figure gives the same bytes."""
    paths = [Path(f"{stem}.png"), Path(f"{stem}.pdf")]
    for path, metadata in zip(paths, [{}, {"CreationDate": None}], strict=True):
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=DPI, metadata=metadata)
    if caption := getattr(figure, "caption", ""):
        paths.append(Path(f"{stem}.txt"))
        with atomic_path(paths[-1]) as scratch:
            scratch.write_text(f"{caption}\n", encoding="utf-8", errors="backslashreplace")
    return paths
