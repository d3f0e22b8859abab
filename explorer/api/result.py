"""What every analysis returns, and its saved form."""

import base64
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from safetensors import SafetensorError

from explorer.api import old_formats, snippets
from explorer.data import user_files
from explorer.data.decoding import read_bytes
from explorer.errors import ExplorerError, require_choice
from explorer.figures import style, views
from explorer.figures.findings import Findings
from explorer.figures.patching import CONTROL_NAMES
from explorer.runtime import cache, limits
from explorer.words.views import VERDICTS

if TYPE_CHECKING:
    import altair

FORMAT = "crosslingual-explorer result"
FORMAT_VERSION = 2
SUFFIXES = ("csv", "json", "tex", "svg", "pdf", "png")
_TYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}


@dataclass(repr=False, eq=False)
class Result(Findings):
    """Entries of `values` and `tables` are attributes too: `.p`, `.neurons`, `.bands`."""

    provenance: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        for entries in (self.__dict__.get("values", {}), self.__dict__.get("tables", {})):
            if name in entries:
                return entries[name]
        raise AttributeError(f"This result has no {name}.")

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.notes, "", repr(self.overview())])

    def overview(self) -> pd.DataFrame:
        """The table for reading: without the single control draws, or names given twice."""
        table = self.table
        if self.analysis == "patch":
            return table[~table["condition"].isin(CONTROL_NAMES)].drop(columns="draw")
        if "label_a" in table:
            return table.set_index(["label_a", "label_b"]).select_dtypes("number").reset_index()
        return table

    @property
    def analysis(self) -> str:
        return self.provenance["function"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.provenance["settings"]

    @property
    def views(self) -> list[str]:
        return list(views.VIEWS[self.analysis])

    def verdict_of(self, view: str | None = None, **options: Any) -> str:
        """The verdict on one figure, such as a heatmap at `layer=8`. Options are as in `chart`."""
        view = view or self.views[0]
        require_choice("view", view, self.views)
        own = VERDICTS.get((self.analysis, view))
        chosen = {k: v for k, v in options.items() if own and k in own.__annotations__}
        whole = view == self.views[0] and not chosen
        return self.verdict if own is None or whole else own(self, **chosen).text

    def spec(self, view: str | None = None, width: int = 760, **options: Any) -> style.Spec:
        """A figure as Vega-Lite. Options: title, x_title, y_title, and the view's own."""
        return views.draw(self.analysis, self, view, width, **options)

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

    def to_json(self) -> bytes:
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "provenance": self.provenance,
            "verdict": self.verdict,
            "caption": self.caption,
            "passed": self.passed,
            "notes": self.notes,
            "values": self.values,
            "table": _columns(self.table),
            "tables": {name: _columns(table) for name, table in self.tables.items()},
        }
        if self.arrays:
            content["arrays"] = base64.b64encode(cache.pack(self.arrays)).decode()
        return json.dumps(content, ensure_ascii=False, allow_nan=False).encode()

    @classmethod
    def from_json(cls, text: str | bytes, name: str = "This file") -> "Result":
        try:
            content = json.loads(text)
            if content["format"] != FORMAT:
                raise ValueError
            if content["format_version"] > FORMAT_VERSION:
                raise ExplorerError(f"{name} was saved by a newer version. Update to open it.")
            if not snippets.is_call(content["provenance"]):
                raise ValueError
            old_formats.upgrade(content)
            arrays = content.get("arrays")
            return cls(
                _frame(content["table"]),
                str(content["verdict"]),
                str(content["caption"]),
                {name: _frame(table) for name, table in content["tables"].items()},
                dict(content["values"]),
                [str(note) for note in content["notes"]],
                None if content["passed"] is None else bool(content["passed"]),
                cache.unpack(base64.b64decode(arrays, validate=True)) if arrays else {},
                content["provenance"],
            )
        except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise ExplorerError(
                f"{name} is not a whole result saved by Crosslingual Explorer."
            ) from None


def require_savable(path: Path) -> None:
    require_choice("The file's suffix", path.suffix.lstrip(".").lower(), SUFFIXES)
    if not path.expanduser().parent.is_dir():
        raise ExplorerError(f"{path} cannot be saved: there is no folder {path.parent}.")


def load(path: str | os.PathLike[str]) -> Result:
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
