"""Small moves on buffers of candidates."""

from typing import Any

from numba.extending import overload_method

from .buffers import BufferType, Floats, Ints
from .hints import pick, short_loops
from .inlining import INLINED
from .kernels import inline
from .sequences import lazy


@inline
def swap(items: Ints, i: int, j: int) -> None:
    items[i], items[j] = items[j], items[i]


@inline
def count_up(items: Ints, start: int) -> Ints:
    for i in range(len(items)):
        items[i] = start + i
    return items


@inline
def remove(items: Ints, item: int) -> None:
    """Close the gap. The last entry stays, and so may be there twice."""
    short_loops()
    passed = False
    for i in range(len(items) - 1):
        passed |= items[i] == item
        items[i] = pick(passed, items[i + 1], items[i])


@inline
def sort_top(items: Ints, value: Floats, top: int) -> None:
    """Bring the `top` items of highest value to the front, in order, equals as they came. Quick if they nearly are."""
    for i in range(1, len(items) if top else 0):
        moving, place = items[i], min(i, top)
        if value[moving] > value[items[place - 1]]:
            items[i] = items[place - 1]
            place -= 1
            while place and value[moving] > value[items[place - 1]]:
                items[place] = items[place - 1]
                place -= 1
            items[place] = moving


@inline
def total(items: Ints) -> int:
    so_far = 0
    for item in items:
        so_far += item
    return so_far


@inline
def best_in(prompt: Ints, scores: Floats) -> int:
    """The place of the highest score. Of equals, that of the earliest in the first stage."""
    best = 0
    for place in range(1, len(prompt)):
        if (scores[place], -prompt[place]) > (scores[best], -prompt[best]):
            best = place
    return best


@inline
def power_of_two(at_least: int) -> int:
    power = 1
    while power < at_least:
        power *= 2
    return power


@inline
def _row(items: Ints, size: int, row: int) -> Ints:
    return items[row * size : (row + 1) * size]


_rows = lazy(_row)


@overload_method(BufferType, "rows", **INLINED)
def _as_rows(items: Ints, size: int) -> Any:
    """`items.rows(size)` is a table with that many in each row."""
    return lambda items, size: _rows(len(items) // size, (items, size))
