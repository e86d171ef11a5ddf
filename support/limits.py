"""The stated limits, each well above real use, and the check that refuses what is past them."""

from numbers import Integral

from .errors import InputError

MAX_N = 20_000
MAX_K = 20_000
MAX_BUDGET = 1_000_000_000
MAX_BUDGETS = 20_000
MAX_CELLS = 10_000_000  # queries x budgets
MAX_LENGTH = 10_000_000  # tokens in one text
MAX_RELEVANCE = 1_000_000
MAX_REPEATS = 1_001
MAX_TRIALS = 1_000_000_000
MAX_SEED = 2**64 - 1
MAX_THREADS = 1_024
MAX_REMEMBERED_CALLS = 2**25


def whole(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from low to high. 1e6 counts as one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)
