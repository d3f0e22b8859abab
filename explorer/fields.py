"""Typed arguments: checked by pydantic, and described in words for errors, help and commands.

Importing this is quick. pydantic is imported when the first value is checked.
"""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from annotated_types import Interval, Len

from explorer.errors import ExplorerError

P = ParamSpec("P")
T = TypeVar("T")

Name = str | os.PathLike[str]
Word = str | int  # a word of a prompt: its text, `text#2` for the second one, or its number from 0
Count = Annotated[int, Interval(ge=0)]
REQUIRED = inspect.Parameter.empty

_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    NoneType: "None",
    os.PathLike: "a path",
    tuple: "a (language, model) pair",
}


@dataclass(frozen=True)
class Field:
    name: str
    annotation: Any
    default: Any

    @property
    def kinds(self) -> list[Any]:
        """What one value, or one item of a list, may be: `int`, `Literal["a", "b"]` and so on."""
        return [
            k for option in _options(self.annotation) for k in _options(_item_of(option) or option)
        ]

    @property
    def takes_list(self) -> bool:
        return any(map(_item_of, _options(self.annotation)))

    @property
    def takes_one(self) -> bool:
        return any(o is not NoneType and not _item_of(o) for o in _options(self.annotation))

    @property
    def description(self) -> str:
        return _described(self.annotation, self.name)

    def checked(self, given: object) -> Any:
        from pydantic import ValidationError

        value = _plain(given)
        try:
            return _validator(self.annotation).validate_python(value)
        except ValidationError:
            simple = isinstance(value, str | int | float | tuple | NoneType)
            shown = reprlib.repr(value) if simple else f"a {type(given).__name__}"
            raise ExplorerError(f"{self.name} must be {self.description}, not {shown}.") from None


def of(function: Callable[..., object]) -> dict[str, Field]:
    """The parameters of a function or a dataclass."""
    return _of(function)


@functools.cache
def _of(function: Any) -> dict[str, Field]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name: Field(p.name, p.annotation, p.default) for p in parameters}


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """A decorator that checks each argument against its annotation."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        return function(**{name: of(function)[name].checked(v) for name, v in given.items()})  # type: ignore[call-arg]

    return call


class Checked:
    """A base for frozen dataclasses, whose fields are checked against their annotations."""

    def __post_init__(self) -> None:
        for name, field in of(type(self)).items():
            if (value := getattr(self, name)) is not field.default:
                object.__setattr__(self, name, field.checked(value))


@functools.cache
def _validator(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(strict=True, arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(annotation, config=config)


def _plain(value: Any) -> Any:
    """Arrays, tensors and any kind of list as Python's own values. A DataFrame stays whole."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    whole = hasattr(value, "columns") or isinstance(value, str | bytes | Mapping)
    return tuple(map(_plain, value)) if isinstance(value, Iterable) and not whole else value


def _options(annotation: Any) -> list[Any]:
    """The members of a union, without their bounds."""
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def _item_of(option: Any) -> Any:
    return get_args(option)[0] if get_origin(option) is Sequence else None


def _described(annotation: Any, name: str) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated and isinstance(size := parts[1], Len):
        count = f"{size.min_length} " + (f"to {size.max_length}" if size.max_length else "or more")
        return f"a list of {count} {name}, each {_described(_item_of(parts[0]), name)}"
    if origin is Annotated:
        return f"{_described(parts[0], name)} {_bounds(parts[1])}"
    if origin in (Union, UnionType):
        return " or ".join(_described(part, name) for part in parts)
    if origin is Literal:
        return f"one of: {', '.join(parts)}"
    if origin is Mapping:
        return f"a dictionary from {_described(parts[0], name)} to {_described(parts[1], name)}"
    if origin is Sequence:
        return f"a list, each item {_described(parts[0], name)}"
    kind = (origin or annotation).__name__
    return _WORDS.get(origin or annotation) or f"{'an' if kind[0] in 'AEIOU' else 'a'} {kind}"


def _bounds(bounds: Interval) -> str:
    if bounds.gt is not None:
        return f"between {bounds.gt} and {bounds.lt}"
    return f"from {bounds.ge:,} " + ("up" if bounds.le is None else f"to {bounds.le:,}")
