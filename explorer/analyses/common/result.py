"""What every analysis returns, and its saved form."""

import base64
import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from explorer import fields
from explorer.analyses.common import old_formats, request, saving, snippets
from explorer.analyses.common.figure import WHOLE_TABLE, Figure, View
from explorer.analyses.common.verdicts import Verdict
from explorer.data import user_files
from explorer.data.decoding import read_bytes
from explorer.errors import ExplorerError, require_choice
from explorer.fields import Name
from explorer.figures import style
from explorer.figures.controls import Control
from explorer.figures.drawing import Room
from explorer.lazy import lazy
from explorer.runtime import cache, limits

if TYPE_CHECKING:
    import altair

FORMAT = "crosslingual-explorer result"
FORMAT_VERSION = 2
_TYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}


@dataclass(repr=False, eq=False)
class Result:
    """Numbers with their provenance. The verdict and the caption are derived from them.

    Each analysis has a subclass, which annotates its entries of `values` and `tables`: those are
    attributes too, such as `.p` or `.bands`. Each option of its views has a method
    `choice_of_<option>`, which gives that option's control.
    """

    VIEWS: ClassVar[dict[str, View]]  # the first is the default
    AXES: ClassVar[tuple[str, str, str] | None] = None  # of the headline: x, y and its control

    table: pd.DataFrame
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # a map's matrices
    provenance: dict[str, Any] = field(default_factory=dict)
    old_words: tuple[str, str] | None = None  # the verdict and caption of format 1
    saved_figure: dict[str, Any] | None = None  # the view and state that it was saved from
    precomputed: bool = False

    @classmethod
    def of(cls, table: pd.DataFrame, notes: Sequence[str] = (), **entries: Any) -> Self:
        tables = {name: e for name, e in entries.items() if isinstance(e, pd.DataFrame)}
        values = {name: e for name, e in entries.items() if name not in tables}
        return cls(table, tables, values, list(notes))

    def judge(self) -> Verdict:
        """The verdict on the whole. A method `judge_<view>` gives that view one of its own."""
        raise NotImplementedError

    def describe(self) -> str:
        """The caption: models, data, n, method and control."""
        raise NotImplementedError

    def overview(self) -> pd.DataFrame:
        """The table for reading."""
        return self.table

    def __getattr__(self, name: str) -> Any:
        for entries in (self.__dict__.get("values", {}), self.__dict__.get("tables", {})):
            if name in entries:
                return entries[name]
        raise AttributeError(f"This result has no {name}.")

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.notes, "", repr(self.overview())])

    @lazy
    def _judged(self) -> Verdict:
        return Verdict(self.old_words[0], None) if self.old_words else self.judge()

    @property
    def verdict(self) -> str:
        return self._judged.text

    @property
    def passed(self) -> bool | None:
        """Whether it beats every control. None if what was run cannot tell."""
        return self._judged.passed

    @property
    def caption(self) -> str:
        return self.old_words[1] if self.old_words else self.describe()

    @property
    def analysis(self) -> str:
        return self.provenance["function"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.provenance["settings"]

    @lazy
    def digest(self) -> str:
        """Of all that its figures show. A saved file's provenance alone could be made up."""
        frames = {"": self.table, **self.tables}
        rows = {
            name: pd.util.hash_pandas_object(t, index=False).to_numpy()
            for name, t in frames.items()
        }
        headings = [list(table) for table in frames.values()]
        said = (self.values, self.notes, self.old_words, self.precomputed)
        return cache.digest(cache.digest_arrays(rows), headings, self.provenance, said)

    @property
    def views(self) -> list[str]:
        """Those that this result has the numbers for."""
        return [name for name, view in self.VIEWS.items() if not view.lacks(self)]

    def controls(self, view: str) -> Mapping[str, Control]:
        """The options of a view and of its verdict."""
        known = self.__dict__.setdefault("_controls", {})
        if view not in known:
            drawn = list(fields.of(self.VIEWS[view].draw))[1:]
            judge = getattr(type(self), f"judge_{view}", None)
            names = dict.fromkeys([*drawn, *(list(fields.of(judge))[1:] if judge else ())])
            each = {name: getattr(self, f"choice_of_{name}")() for name in names}
            known[view] = {
                name: replace(control.named(name), drawn=name in drawn)
                for name, control in each.items()
            }
        return known[view]

    def in_state(self, options: Mapping[str, Any]) -> "Result":
        """What a figure with these options draws. Only a few results derive other numbers."""
        return self

    def figure(self, view: str | None = None, **options: Any) -> Figure:
        """One view, in one state. With no view, a saved result gives the figure that was saved."""
        if view is None and self.saved_figure:
            return self.figure(**self.saved_figure | options)
        view = view or self.views[0]
        if view in self.VIEWS and (lack := self.VIEWS[view].lacks(self)):
            raise ExplorerError(lack)
        require_choice("view", view, self.views)
        defaults = {name: control.default for name, control in self.controls(view).items()}
        return Figure(self, view, defaults).changed(**options)

    def _repr_html_(self) -> str:
        return self.figure()._repr_html_()

    def verdict_of(self, view: str | None = None, **options: Any) -> str:
        """The verdict on one figure, such as a heatmap at `layer=8`."""
        return self.figure(view, **options).verdict

    def spec(self, view: str | None = None, width: int = 760, **options: Any) -> style.Spec:
        return self.figure(view, **options).spec(width)

    def chart(
        self, view: str | None = None, width: int = 760, **options: Any
    ) -> "altair.TopLevelMixin":
        return self.figure(view, **options).chart(width)

    def python(self) -> str:
        return snippets.python(self.provenance)

    def command(self) -> str:
        return snippets.command(self.provenance)

    def export(
        self,
        suffix: str,
        view: str | None = None,
        *,
        columns: int = 2,
        table: str | None = None,
        **options: Any,
    ) -> bytes:
        """As a figure's `export`. Where no figure is named, CSV has the whole table."""
        if view is None and not options:
            if suffix == "json":
                return self.to_json()
            table = table or (WHOLE_TABLE if suffix == "csv" else None)
        return self.figure(view, **options).export(suffix, columns=columns, table=table)

    def save(self, path: str | os.PathLike[str], view: str | None = None, **options: Any) -> Path:
        """As `export`, by the path's suffix."""
        return saving.write(path, self.export(saving.suffix(path), view, **options))

    def to_json(self, words: bool = True) -> bytes:
        """The words are for other programs: this one derives them again."""
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "provenance": self.provenance,
            "old_words": self.old_words,
            "figure": self.saved_figure,
            "notes": self.notes,
            "values": self.values,
            "table": _columns(self.table),
            "tables": {name: _columns(table) for name, table in self.tables.items()},
        }
        if words:
            content |= {"verdict": self.verdict, "passed": self.passed, "caption": self.caption}
        if self.arrays:
            content["arrays"] = base64.b64encode(cache.pack(self.arrays)).decode()
        return json.dumps(content, ensure_ascii=False, allow_nan=False).encode()

    @staticmethod
    def from_json(text: str | bytes, name: str = "This file") -> "Result":
        problem = ExplorerError(f"{name} is not a whole result saved by Crosslingual Explorer.")
        try:
            result = Result.parse(text, name)
        except ExplorerError:
            raise
        except Exception:  # damage can show as any error
            raise problem from None
        with suppress(Exception):
            if snippets.is_call(result.provenance) and result._draws():
                return result
        raise problem

    @staticmethod
    def parse(text: str | bytes, name: str = "This file") -> "Result":
        """As `from_json`, for text that is known to be whole."""
        content = json.loads(text)
        if content["format"] != FORMAT:
            raise ValueError
        if content["format_version"] > FORMAT_VERSION:
            raise ExplorerError(f"{name} was saved by a newer version. Update to open it.")
        old_formats.upgrade(content)
        asked = request.named(content["provenance"]["function"])
        arrays, words = content.get("arrays"), content["old_words"]
        return asked.result_class()(
            _frame(content["table"]),
            {name: _frame(table) for name, table in content["tables"].items()},
            dict(content["values"]),
            [str(note) for note in content["notes"]],
            cache.unpack(base64.b64decode(arrays, validate=True)) if arrays else {},
            content["provenance"],
            (str(words[0]), str(words[1])) if words else None,
            content.get("figure"),
        )

    def _draws(self) -> bool:
        """Damage is found when a file is opened, and not later by one of its views."""
        figures = [self.figure(), *map(self.figure, self.views)]
        return bool(self.verdict and self.python() and self.command()) and all(
            each.scene() and each.drawing.spec(Room(760)) and each.table is not None
            for each in figures
        )


def headline(x: ArrayLike, value: ArrayLike, control: ArrayLike) -> pd.DataFrame:
    """The one curve by which a run is compared with others."""
    columns = np.broadcast_arrays(
        np.asarray(x), np.asarray(value), np.asarray(control, dtype=float)
    )
    return pd.DataFrame(dict(zip(("x", "value", "control"), columns, strict=True)))


@fields.checked
def load(path: Name) -> Result:
    """Open a result that was saved as JSON. No model is needed."""
    file = user_files.resolve(path)
    # A map between wide models is larger than the limit on other files.
    return Result.from_json(read_bytes(file, limits.RESULT_BYTES), file.name)


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    columns = {}
    for name, column in table.items():
        kind, values = _TYPES.get(column.dtype.kind, "str"), column.tolist()
        if kind == "float64":
            values = [value if math.isfinite(value) else None for value in values]
        elif kind == "str":
            values = [value if value == value else None for value in values]
        columns[str(name)] = {"type": kind, "values": values}
    return columns


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    arrays = {name: pd.array(c["values"], dtype=c["type"]) for name, c in columns.items()}
    return pd.DataFrame(arrays, copy=False)
