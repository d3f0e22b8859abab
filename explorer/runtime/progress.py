"""How long work reports its progress: to a terminal bar, or to whoever is listening.

Each report is also a point at which the work can be cancelled, or overtaken by more urgent work.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from explorer.runtime import turns

T = TypeVar("T")


class Listener(Protocol):
    """Any method may raise, to stop the work."""

    def advanced(self, label: str, done: int, total: int, depth: int) -> None:
        """`depth` is 0 for the outermost of nested stages."""

    def queued(self, ahead: int) -> None:
        """Called repeatedly while the work waits for its turn."""

    def previewed(self, build: Callable[[], Any]) -> None:
        """`build` makes a result of the work so far."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_depth: ContextVar[int] = ContextVar("depth", default=0)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token, waiting = _listener.set(listener), turns.while_waiting.set(listener.queued)
    try:
        yield
    finally:
        _listener.reset(token)
        turns.while_waiting.reset(waiting)


@contextmanager
def stage(label: str, total: int, unit: str = "step") -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done."""
    from tqdm.auto import tqdm

    listener, depth, done = _listener.get(), _depth.get(), 0
    hidden: Any = {"disable": True} if listener is not None or depth > 0 else {}
    bar = tqdm(desc=label, total=total, unit=unit, unit_scale=unit == "B", delay=1, **hidden)

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        bar.update(amount)
        if listener:
            listener.advanced(label, done, total, depth)
        turns.give_way()

    token = _depth.set(depth + 1)
    try:
        with bar:
            advance(0)
            yield advance
    finally:
        with suppress(ValueError):  # a failed run's generator may be closed much later
            _depth.reset(token)


def track(items: Sequence[T], label: str) -> Iterator[T]:
    with stage(label, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


def preview(build: Callable[[], Any]) -> None:
    if listener := _listener.get():
        listener.previewed(build)
