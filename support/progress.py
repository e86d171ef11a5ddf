"""Progress on standard error: a bar in a terminal or notebook, and an occasional whole line in a log."""

import io
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

QUIET_SECONDS = 1.0
LOG_SECONDS = 10.0


class _LogLines(tqdm):
    """A log cannot redraw a line, so each report is a new one."""

    def close(self) -> None:
        self.fp = io.StringIO()  # tqdm would end with a carriage return or a blank line
        super().close()

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg != "" and (line := str(self)) != getattr(self, "_last_line", None):
            self._last_line = line
            print(line, file=sys.stderr, flush=True)


def progress(
    items: Iterable[Any] | None = None,
    total: int | None = None,
    description: str = "",
    unit: str = "trials",
    show: bool = True,
    initial: int = 0,
) -> tqdm:
    """A tqdm to iterate over, or to use in `with` and `update`. Quick jobs show nothing; TQDM_DISABLE=1 hides all."""
    options: dict[str, Any] = {
        "total": total,
        "initial": initial,
        "desc": description,
        "unit": f" {unit}",
        "unit_scale": (total or 0) >= 10_000,
        "delay": QUIET_SECONDS,
        "smoothing": 0.05,
        "miniters": 1,
    }
    if not show or sys.stderr is None:
        return tqdm(items, disable=True, **options)
    if "ipykernel" in sys.modules:
        with warnings.catch_warnings(action="ignore"):  # without ipywidgets, tqdm's text bar serves
            from tqdm.auto import tqdm as notebook_bar
        return notebook_bar(items, **options)
    if sys.stderr.isatty():
        return tqdm(items, dynamic_ncols=True, **options)
    line = "{desc}: {n_fmt}/{total_fmt}{unit}, {elapsed} spent, {remaining} left"
    return _LogLines(items, mininterval=LOG_SECONDS, maxinterval=10 * LOG_SECONDS, bar_format=line, **options)


def say(message: str) -> None:
    """Print a line on standard error without breaking a bar."""
    if sys.stderr is not None and sys.stderr.isatty():
        tqdm.write(message, file=sys.stderr)
    else:
        print(message, file=sys.stderr, flush=True)
