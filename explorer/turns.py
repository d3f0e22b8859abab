"""Fair turns on the device. Work holds a turn for one batch, and urgent work goes first."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum


class Urgency(IntEnum):
    CURVE = 0
    CONTROLS = 1
    LONG_JOB = 2


_urgency: ContextVar[Urgency] = ContextVar("urgency", default=Urgency.CURVE)
_changed = threading.Condition()
_arrivals = itertools.count()
_queue: list[tuple[Urgency, int]] = []
_holder: int | None = None


@contextmanager
def no_more_urgent_than(urgency: Urgency) -> Iterator[None]:
    token = _urgency.set(max(urgency, _urgency.get()))
    try:
        yield
    finally:
        _urgency.reset(token)


@contextmanager
def turn() -> Iterator[None]:
    global _holder
    me = threading.get_ident()
    if _holder == me:
        yield
        return
    ticket = (_urgency.get(), next(_arrivals))
    with _changed:
        _queue.append(ticket)
        try:
            _changed.wait_for(lambda: _holder is None and min(_queue) == ticket)
            _holder = me
        finally:
            _queue.remove(ticket)
            _changed.notify_all()
    try:
        yield
    finally:
        with _changed:
            _holder = None
            _changed.notify_all()


def waiting() -> int:
    """How many requests have or await a turn."""
    return len(_queue) + (_holder is not None)
