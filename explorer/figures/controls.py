"""The choices that a figure offers: a layer, a pair, an order."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from explorer.errors import ExplorerError

Query = Mapping[str, Sequence[str]]  # as in a link


@dataclass(frozen=True)
class Control:
    label: str
    choices: Mapping[Any, str]  # each value's label. A pair's value is a tuple of two of these
    default: Any
    kind: Literal["slider", "menu", "pair"] = "menu"
    subject: str = ""  # what a caption says of the choice, such as "layer {}"
    link: str = ""  # its name in a link
    codes: Mapping[Any, str] = field(default_factory=dict)  # in a link, where not the value itself
    drawn: bool = True  # else only the verdict depends on it
    parts_of: Mapping[str, str] = field(default_factory=dict)  # any list of these is a value too

    @property
    def values(self) -> list[Any]:
        return list(
            itertools.combinations(self.choices, 2) if self.kind == "pair" else self.choices
        )

    def checked(self, name: str, given: Any) -> Any:
        """The value, as it stands in `values`."""
        if self.kind == "pair":
            listed = isinstance(given, list | tuple) and len(given) == 2
            if listed and len(pair := tuple(side for side in self.choices if side in given)) == 2:
                return pair
            raise ExplorerError(f"A pair is two of: {', '.join(self.choices)}.")
        wanted = tuple(given) if isinstance(given, list) else given
        for value in self.choices:
            if value == wanted:
                return value
        if self.parts_of:
            listed = isinstance(wanted, tuple) and all(isinstance(part, str) for part in wanted)
            if listed and wanted and set(wanted) <= self.parts_of.keys():
                return tuple(dict.fromkeys(wanted))
            raise ExplorerError(f"{name} must be a list of: {', '.join(self.parts_of)}.")
        first, *_, last = [*self.choices] * 2
        allowed = f"one of: {', '.join(map(str, itertools.islice(self.choices, 30)))}"
        allowed = f"from {first} to {last}" if self.kind == "slider" else allowed
        raise ExplorerError(f"There is no {name} {given!r}. It must be {allowed}.")

    def named(self, link: str) -> "Control":
        return replace(self, link=self.link or link)

    def starting_at(self, value: Any) -> "Control":
        """A list of the user's own joins the choices."""
        if not self.parts_of or value in self.choices:
            return replace(self, default=value)
        choices = {**self.choices, value: ", ".join(self.parts_of[part] for part in value)}
        return replace(
            self, choices=choices, default=value, codes={**self.codes, value: " ".join(value)}
        )

    def code(self, choice: Any) -> str:
        return self.codes.get(choice, str(choice))

    def parts(self, value: Any) -> Sequence[Any]:
        """The choices that make up a value."""
        return value if self.kind == "pair" else [value]

    def read(self, query: Query) -> Any:
        """The value that a link names. One that this figure lacks gives the default."""
        named = [c for c in self.choices if self.code(c) in query.get(self.link, ())]
        if self.kind == "pair":
            return tuple(named) if len(named) == 2 else self.default
        return named[0] if named else self.default

    def said(self, value: Any) -> str:
        labels = (self.choices.get(part, "") for part in self.parts(value))
        return self.subject.format(" and ".join(labels))


def layers(numbers: Sequence[int], default: int, label: str = "Layer") -> Control:
    choices = {int(number): str(number) for number in sorted(set(numbers))}
    return Control(label, choices, int(default), "slider", "layer {}")
