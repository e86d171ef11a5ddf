"""`duelrank figures`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import InputError


def figures(
    folders: Annotated[
        list[Path] | None, Argument(metavar="[DIR]...", help="Folders that --out wrote, or that hold such folders.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Draw here, and leave the folders as they are.")] = None,
    width: Annotated[
        str | None,
        Option(metavar="SIZE", help="column (3.25 inches), page (6.75), or inches. Default: what suits each figure."),
    ] = None,
) -> None:
    """Redraw every figure and caption from saved tables, and refresh report.html, without running a trial."""
    from ..outputs.manifest import MANIFEST
    from ..paper_figs.redraw import redraw

    roots = folders or [Path()]
    for root in roots:
        runs = [path.parent for pattern in ("", "*/", "*/*/") for path in sorted(root.glob(pattern + MANIFEST))]
        if not runs:
            raise InputError(f"found no {MANIFEST} in or just under {root}: give a folder that --out wrote")
        for run in runs:
            place = run.relative_to(root) if len(roots) == 1 else root.resolve().name / run.relative_to(root)
            print(*redraw(run, out and out / place, width), sep="\n")
