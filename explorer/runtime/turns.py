"""The device's queue. One thread at a time works on the device, and urgent work goes first.

A thread keeps its turn for a whole piece of work. It lets others in at each `give_way`, and while
it waits for anything else (`aside`), so that nobody holds the device and a lock in a circle.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum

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


class _Thread(threading.local):
    place: _Place | None = None  # while it holds the device


# Called repeatedly with the number of requests ahead. It raises if the user has left.
while_waiting: ContextVar[Callable[[int], None] | None] = ContextVar("while_waiting", default=None)
_urgency: ContextVar[Urgency] = ContextVar("urgency", default=Urgency.CURVE)
_changed = threading.Condition()
_arrivals = itertools.count()
_queue: list[_Place] = []
_thread = _Thread()
_held_since: float | None = None  # None while the device is free


@contextmanager
def no_more_urgent_than(urgency: Urgency) -> Iterator[None]:
    token = _urgency.set(max(urgency, _urgency.get()))
    try:
        yield
    finally:
        _urgency.reset(token)


@contextmanager
def turn() -> Iterator[None]:
    if is_mine():
        yield
        return
    _take(_Place(_urgency.get(), next(_arrivals)))
    try:
        yield
    finally:
        _let_go()


def is_mine() -> bool:
    return _thread.place is not None


@contextmanager
def aside() -> Iterator[None]:
    """Others may have the device during this block. The thread's place in the queue is kept."""
    place = _let_go()
    try:
        yield
    finally:
        if place:
            _take(place)


def give_way() -> None:
    """Let more urgent work use the device, and equally urgent work too after a long turn."""
    place = _thread.place
    if place is None or _held_since is None:
        return
    with _changed:
        others = [other for other in _queue if other is not place]
        had_enough = place.seconds_used + time.monotonic() - _held_since > _SECONDS_PER_PLACE
    if others and (had_enough or min(others) < place):
        with aside():
            if had_enough:
                place.arrival, place.seconds_used = next(_arrivals), 0.0


def _take(place: _Place) -> None:
    global _held_since

    def is_next() -> bool:
        return _held_since is None and min(_queue) is place

    with _changed:
        _queue.append(place)
    try:
        while True:
            with _changed:
                if _changed.wait_for(is_next, _SECONDS_BETWEEN_REPORTS):
                    _thread.place, _held_since = place, time.monotonic()
                    return
                ahead = max(1, sum(other < place for other in _queue))
            if report := while_waiting.get():
                report(ahead)
    except BaseException:
        with _changed:
            _queue.remove(place)
            _changed.notify_all()
        raise


def _let_go() -> _Place | None:
    global _held_since
    place, _thread.place = _thread.place, None
    if place and _held_since is not None:
        with _changed:
            place.seconds_used += time.monotonic() - _held_since
            _held_since = None
            _queue.remove(place)
            _changed.notify_all()
    return place
