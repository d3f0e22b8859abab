"""What every analysis returns, and its saved form."""

import base64
import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from explorer import fields
from explorer.analyses.common import old_formats, request, snippets
from explorer.analyses.common.verdicts import Verdict
from explorer.data import user_files
from explorer.data.decoding import read_bytes
from explorer.errors import ExplorerError, require_choice
from explorer.fields import Name
from explorer.figures import style
from explorer.lazy import lazy
from explorer.runtime import cache, limits

if TYPE_CHECKING:
    import altair

FORMAT = "crosslingual-explorer result"
FORMAT_VERSION = 2
SUFFIXES = ("csv", "json", "tex", "svg", "pdf", "png")
_TYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}


@dataclass(repr=False, eq=False)
class Result:
    """Numbers with their provenance. The verdict and the caption are derived from them.

    Each analysis has a subclass, which annotates its entries of `values` and `tables`: those are
    attributes too, such as `.p` or `.bands`.
    """

    VIEWS: ClassVar[dict[str, Callable[..., style.Spec]]]  # the first is the default
    AXES: ClassVar[tuple[str, str, str] | None] = None  # of the headline: x, y and its control

    table: pd.DataFrame
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # a map's matrices
    provenance: dict[str, Any] = field(default_factory=dict)
    old_words: tuple[str, str] | None = None  # the verdict and caption of format 1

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

    @property
    def views(self) -> list[str]:
        return list(self.VIEWS)

    def verdict_of(self, view: str | None = None, **options: Any) -> str:
        """The verdict on one figure, such as a heatmap at `layer=8`. Options are as in `chart`."""
        view = self._view(view)
        own = getattr(type(self), f"judge_{view}", None)
        chosen = {name: value for name, value in options.items() if own and name in fields.of(own)}
        whole = view == self.views[0] and not chosen
        return self.verdict if own is None or whole else own(self, **chosen).text

    def spec(
        self,
        view: str | None = None,
        width: int = 760,
        *,
        title: str | None = None,
        x_title: str | None = None,
        y_title: str | None = None,
        **options: Any,
    ) -> style.Spec:
        """A figure as Vega-Lite, `width` pixels wide in all. Further options are the view's own."""
        draw = self.VIEWS[view := self._view(view)]
        if unknown := options.keys() - fields.of(draw).keys():
            raise ExplorerError(f"The view {view} has no option {min(unknown)}.")
        return style.finished(draw(self, width, **options), title, x_title, y_title)

    def chart(
        self, view: str | None = None, width: int = 760, **options: Any
    ) -> "altair.TopLevelMixin":
        import altair

        spec = self.spec(view, width, **options)
        kind: Any = altair.ConcatChart if "concat" in spec else altair.LayerChart
        return kind.from_dict(spec, validate=False)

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
        """A figure at one- or two-column width, one of the tables, or the whole result as JSON."""
        require_choice("The file's suffix", suffix, SUFFIXES)
        require_choice("columns", columns, style.COLUMN_INCHES)
        if suffix == "json":
            return self.to_json()
        if suffix in ("csv", "tex"):
            from explorer.figures import table_export

            require_choice("table", table, [None, *self.tables])
            frame = self.tables[table] if table else self.table
            if suffix == "csv":
                return table_export.to_csv(frame)
            return table_export.to_latex(frame, self.caption).encode()
        from explorer.figures import export

        inches = style.COLUMN_INCHES[columns]
        spec = self.spec(view, round(inches * style.PIXELS_PER_INCH), **options)
        return export.render(spec, suffix, inches)  # type: ignore[arg-type]

    def save(self, path: str | os.PathLike[str], view: str | None = None, **options: Any) -> Path:
        """As `export`, by the path's suffix."""
        file = Path(path).expanduser()
        content = self.export(file.suffix.lstrip(".").lower(), view, **options)
        partial = file.with_name(f".{file.name}.part")  # a full disk must not cost the old file
        try:
            partial.write_bytes(content)
            partial.replace(file)
        except OSError as error:
            if partial.exists():
                partial.unlink()
            raise ExplorerError(f"{file} could not be saved: {error.strerror}.") from error
        return file

    def to_json(self, words: bool = True) -> bytes:
        """The words are for other programs: this one derives them again."""
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "provenance": self.provenance,
            "old_words": self.old_words,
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
        with suppress(
            SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            result = Result.parse(text, name)
            if snippets.is_call(result.provenance) and result.verdict and result.caption:
                return result
        raise ExplorerError(f"{name} is not a whole result saved by Crosslingual Explorer.")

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
        return asked.beside("result", f"{asked.__name__}Result")(
            _frame(content["table"]),
            {name: _frame(table) for name, table in content["tables"].items()},
            dict(content["values"]),
            [str(note) for note in content["notes"]],
            cache.unpack(base64.b64decode(arrays, validate=True)) if arrays else {},
            content["provenance"],
            (str(words[0]), str(words[1])) if words else None,
        )

    def _view(self, view: str | None) -> str:
        require_choice("view", view or self.views[0], self.views)
        return view or self.views[0]


def headline(x: ArrayLike, value: ArrayLike, control: ArrayLike) -> pd.DataFrame:
    """The one curve by which a run is compared with others."""
    columns = np.broadcast_arrays(
        np.asarray(x), np.asarray(value), np.asarray(control, dtype=float)
    )
    return pd.DataFrame(dict(zip(("x", "value", "control"), columns, strict=True)))


def require_savable(path: Path) -> None:
    require_choice("The file's suffix", path.suffix.lstrip(".").lower(), SUFFIXES)
    if not path.expanduser().parent.is_dir():
        raise ExplorerError(f"{path} cannot be saved: there is no folder {path.parent}.")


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
