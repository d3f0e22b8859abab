"""An attribute that is computed at first use.

Python 3.11's `cached_property` takes one lock for all instances of a class. So one user's slow
attribute would hold up every other user's, or deadlock with the turns on the device.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
