"""Fair turns on the device. Work holds a turn for one batch, and urgent work goes first."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum

from explorer.runtime import progress

_SECONDS_PER_PLACE = 4.0  # enough for a usual patch with its controls
_SECONDS_BETWEEN_REPORTS = 0.5


class Urgency(IntEnum):
    CURVE = 0
    CONTROLS = 1
    LONG_JOB = 2


@dataclass(order=True)
class _Place:
    urgency: Urgency
    arrival: int
    seconds_used: float = field(default=0.0, compare=False)


_urgency: ContextVar[Urgency] = ContextVar("urgency", default=Urgency.CURVE)
_place: ContextVar[_Place | None] = ContextVar("place", default=None)
_changed = threading.Condition()
_arrivals = itertools.count()
_queue: list[_Place] = []
_holder: int | None = None
_held_since = 0.0


@contextmanager
def no_more_urgent_than(urgency: Urgency) -> Iterator[None]:
    token = _urgency.set(max(urgency, _urgency.get()))
    try:
        yield
    finally:
        _urgency.reset(token)


@contextmanager
def keeping_place(urgency: Urgency = Urgency.CURVE) -> Iterator[_Place]:
    """Between the turns of this block, only more urgent work gets in.

    Others wait meanwhile, so load models first: the block must not wait for anybody's lock.
    """
    if kept := _place.get():
        yield kept
        return
    with _changed:
        place = _Place(max(urgency, _urgency.get()), next(_arrivals))
        _queue.append(place)
    token = _place.set(place)
    try:
        yield place
    finally:
        _place.reset(token)
        with _changed:
            _queue.remove(place)
            _changed.notify_all()


@contextmanager
def turn() -> Iterator[None]:
    if _holder == threading.get_ident():
        yield
        return
    with keeping_place() as place:
        _wait_at(place)
        try:
            yield
        finally:
            with _changed:
                _let_go(place)
                if place.seconds_used > _SECONDS_PER_PLACE:  # a large request lets its equals by
                    place.arrival, place.seconds_used = next(_arrivals), 0.0


def give_way() -> None:
    """Within a turn: pause for more urgent work, if there is any."""
    place = _place.get()
    with _changed:
        if place is None or min(_queue) is place:
            return
        _let_go(place)
    _wait_at(place)


def _wait_at(place: _Place) -> None:
    global _holder, _held_since

    def is_next() -> bool:
        return _holder is None and min(_queue) is place

    while True:
        with _changed:
            if _changed.wait_for(is_next, _SECONDS_BETWEEN_REPORTS):
                _holder, _held_since = threading.get_ident(), time.monotonic()
                return
            ahead = max(1, sum(other < place for other in _queue))
        progress.queued(ahead)  # raises if nobody wants the result any more


def _let_go(place: _Place) -> None:
    global _holder
    if _holder == threading.get_ident():  # not so if the work was stopped while it gave way
        _holder = None
        place.seconds_used += time.monotonic() - _held_since
        _changed.notify_all()
