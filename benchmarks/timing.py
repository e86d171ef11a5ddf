"""What the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any

Timer = Callable[[], float]


def timed(work: Callable[..., Any], *arguments: Any, timer: Timer = time.perf_counter) -> tuple[float, Any]:
    """Its time, and its result."""
    start = timer()
    result = work(*arguments)
    return timer() - start, result


def best_times(*works: Callable[[], object], repeats: int = 3, timer: Timer = time.perf_counter) -> list[float]:
    """Each one's shortest time. They take turns, so that a slow spell falls on all alike."""
    turns = [[timed(work, timer=timer)[0] for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*turns, strict=True)]


def row(case: str, seconds: float, peer: str = "", peer_seconds: float | None = None, note: str = "") -> dict[str, Any]:
    return {"case": case, "seconds": seconds, "peer": peer, "peer_seconds": peer_seconds, "note": note}
