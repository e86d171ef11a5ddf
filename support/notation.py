"""Numbers and lists as people type them, on the command line or in a sweep file."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from .errors import InputError

_LONGEST_RANGE = 1_000_000  # only guards the expansion; the library has its own, lower limit


def parse_whole(text: str | int) -> int:
    """Also reads 1e6, 1_000_000 and 1,000,000."""
    digits = str(text).replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+", str(text)) else str(text)
    try:
        number = Decimal(digits)
        if number.is_finite() and number.adjusted() < 30 and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise InputError(f"{text!r} is not a whole number of at most 30 digits")


def split_specs(values: Sequence[str] | None) -> list[str]:
    """`mohajer,pac:m=5,anchors=3` is two specs: a key=value piece belongs to the spec before it."""
    specs: list[str] = []
    for piece in filter(None, (piece.strip() for value in values or [] for piece in value.split(","))):
        if specs and re.match(r"[\w-]+\s*=", piece):
            specs[-1] += f",{piece}"
        else:
            specs.append(piece)
    return specs


def parse_budgets(values: Sequence[str] | str | None) -> list[int | None]:
    """Budgets from numbers, ranges `start:stop:step` that include their stop, and `none` for no limit."""
    text = values if isinstance(values, str) else " ".join(values or [])
    budgets: list[int | None] = []
    for piece in text.replace(",", " ").split():
        if piece.lower() in ("none", "inf", "unlimited"):
            budgets.append(None)
            continue
        if re.match(r"0\d", piece):
            raise InputError(f"budgets {text!r}: commas separate budgets, so write 1000 and not 1,000")
        try:
            numbers = [parse_whole(number) for number in piece.split(":")]
        except InputError:
            numbers = []
        match numbers:
            case [budget]:
                budgets.append(budget)
            case [start, stop, step] if step > 0 and start <= stop:
                if (stop - start) // step > _LONGEST_RANGE:
                    raise InputError(f"the range {piece} holds too many budgets")
                budgets.extend(range(start, stop + 1, step))
            case _:
                raise InputError(f"budget {piece!r} is not a whole number, a rising range like 100:500:50, or none")
    return budgets
