"""How a judge learns that the run which asked it is out of time, or was cancelled."""

import threading
from contextvars import ContextVar

STOP: ContextVar[threading.Event] = ContextVar("stop")


def stop_signal() -> threading.Event:
    """Once it is set, start no more calls, but hand over the answers that are in flight."""
    return STOP.get(None) or threading.Event()
