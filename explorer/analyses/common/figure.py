"""A figure as a value: a result, a view, and the view's state.

The screen, every export, the snippets, a saved result and a notebook all draw from it.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from explorer import fields
from explorer.analyses.common import saving, snippets
from explorer.errors import ExplorerError, require_choice
from explorer.figures import live, paper, style, webpage
from explorer.figures.controls import Control
from explorer.figures.drawing import Drawing, Look, Room
from explorer.figures.live import Scene, State
from explorer.lazy import lazy
from explorer.runtime import cache

if TYPE_CHECKING:
    import altair

    from explorer.analyses.common.result import Result

WHOLE_TABLE = "main"
_PRECOMPUTED = "Precomputed: this example ships with the app."
_FILE_BUDGET, _NOTEBOOK_BUDGET = 15_000, 4_000  # see live.varied


@dataclass(frozen=True)
class View:
    """One way to draw a result. The keywords of `draw` are its options."""

    label: str
    draw: Callable[..., Drawing]
    lacks: Callable[[Any], str | None] = lambda _: None  # why a result cannot be drawn so


@dataclass(frozen=True, repr=False, eq=False)
class Figure:
    result: "Result"
    view: str
    options: Mapping[str, Any]  # a value for each of the controls
    look: Look = field(default_factory=Look)

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.caption}"

    def _repr_html_(self) -> str:
        return webpage.framed(self._page(_NOTEBOOK_BUDGET))

    @property
    def controls(self) -> Mapping[str, Control]:
        return self.result.controls(self.view)

    @property
    def verdict(self) -> str:
        judge = getattr(self._shown, f"judge_{self.view}", None)
        if judge is None or (self._shown.old_words and self._is_the_default):
            return self._shown.verdict
        return judge(**self._options_for(judge.__func__)).text

    @property
    def name(self) -> str:
        return self.look.title or self._subject

    @property
    def caption(self) -> str:
        return f"{self._subject}. {self._shown.caption}"

    @property
    def _subject(self) -> str:
        said = (control.said(self.options[name]) for name, control in self.controls.items())
        return ", ".join(filter(None, [self.result.VIEWS[self.view].label, *said]))

    @property
    def table(self) -> pd.DataFrame:
        """What the figure shows, under readable headings."""
        return self.drawing.table()

    @lazy
    def drawing(self) -> Drawing:
        draw = self.result.VIEWS[self.view].draw
        return draw(self._shown, **self._options_for(draw)).styled(self.look)

    def changed(self, **options: Any) -> "Figure":
        """With other options of the view, or another title, range or choice of panels."""
        state, look = dict(self.options), {}
        for name, value in options.items():
            if name in fields.of(Look):
                look[name] = value
            elif name not in self.controls:
                known = ", ".join([*self.controls, *fields.of(Look)])
                raise ExplorerError(f"The view {self.view} has no option {name}. It has: {known}.")
            elif value is not None:
                state[name] = self.controls[name].checked(name, value)
        return Figure(self.result, self.view, state, replace(self.look, **look))

    def read(self, typed: Iterable[Sequence[str]]) -> dict[str, Any]:
        """Options from a command's pairs of a name and a text. A list has a pair for each item."""
        options: dict[str, Any] = {}
        for name, text in typed:
            name = name.replace("-", "_")
            own = fields.of(Look).get(name)
            default = self.controls[name].default if name in self.controls else None
            value: Any = text
            if isinstance(default, int) or (own and float in own.kinds):
                with suppress(ValueError):  # the option's own check says what it takes
                    value = float(text) if own else int(text)
            listed = isinstance(default, tuple) or (own and own.takes_list)
            options[name] = [*options.get(name, ()), value] if listed else value
        return options

    def keywords(self) -> dict[str, Any]:
        """Those with which `result.figure(view)` gives this figure."""
        given = {**self.options, **{n: v for n, v in asdict(self.look).items() if v is not None}}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in given.items()}

    @property
    def identity(self) -> str:
        """The same for two figures that show the same."""
        return cache.digest(self.result.digest, self.view, self.keywords())

    def series(self) -> "Series":
        """This figure's states, with its present one as their default."""
        controls = {
            name: own.starting_at(self.options[name]) for name, own in self.controls.items()
        }
        return Series(controls, lambda state: replace(self, options=state))

    def spec(self, width: int = 760) -> style.Spec:
        """As Vega-Lite, about `width` pixels wide in all."""
        return style.inlined(self.drawing.spec(Room(width)))

    def chart(self, width: int = 760) -> "altair.TopLevelMixin":
        import altair

        spec = self.spec(width)
        kind: Any = altair.ConcatChart if "concat" in spec else altair.LayerChart
        return kind.from_dict(spec, validate=False)

    def python(self, columns: int = 2) -> str:
        return snippets.python(self._shown.provenance, self._asked(columns))

    def command(self, columns: int = 2) -> str:
        return snippets.command(self._shown.provenance, self._asked(columns))

    def export(self, suffix: str, *, columns: int = 2, table: str | None = None) -> bytes:
        """As a file's content. `table` names one of the result's, in place of the figure's own."""
        require_choice("The file's suffix", suffix, saving.SUFFIXES)
        require_choice("columns", columns, paper.COLUMN_INCHES)
        inches = paper.COLUMN_INCHES[columns]
        if suffix == "json":
            shown = {"view": self.view, **self.keywords()}
            return replace(self._shown, saved_figure=shown).to_json()
        if suffix == "html":
            return self._page(_FILE_BUDGET).encode()
        if suffix in ("csv", "tex"):
            return self._table_file(suffix, table, inches)
        from explorer.figures import export

        return export.render(paper.fitted(self.drawing, columns), suffix, inches)  # type: ignore[arg-type]

    def save(
        self, path: str | os.PathLike[str], *, columns: int = 2, table: str | None = None
    ) -> Path:
        """As `export`, by the path's suffix."""
        return saving.write(path, self.export(saving.suffix(path), columns=columns, table=table))

    def scene(self) -> Scene:
        notes = [_PRECOMPUTED] * self.result.precomputed + self._shown.notes
        return Scene(lambda: self.drawing, self.verdict, " ".join(notes), self.caption)

    @lazy
    def _shown(self) -> "Result":
        return self.result.in_state(self.options)

    @property
    def _is_the_default(self) -> bool:
        defaults = {name: control.default for name, control in self.controls.items()}
        return self.view == self.result.views[0] and self.options == defaults

    def _options_for(self, function: Callable[..., Any]) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in fields.of(function)}

    def _asked(self, columns: int) -> snippets.AskedFigure:
        return snippets.AskedFigure(self.view, self.keywords(), columns)

    def _page(self, budget: float) -> str:
        return webpage.page(self.name, self.series().as_html(budget))

    def _table_file(self, suffix: str, name: str | None, inches: float) -> bytes:
        from explorer.figures import table_export

        tables = {WHOLE_TABLE: self._shown.table, **self._shown.tables}
        require_choice("table", name, [None, *tables])
        frame = self.table if name is None else tables[name]
        if suffix == "csv":
            return table_export.to_csv(frame)
        if name is None:
            caption = ". ".join(filter(None, [self.look.title, self.caption]))
        else:
            frame, caption = frame.rename(columns=table_export.heading), self._shown.caption
        return table_export.to_latex(frame, caption, inches).encode()


@dataclass(frozen=True)
class Series:
    """The figures among which some controls choose: as a rule, the states of one figure."""

    controls: Mapping[str, Control]
    at: Callable[[State], Figure]

    @property
    def first(self) -> State:
        return {name: control.default for name, control in self.controls.items()}

    def varied(self, budget: float) -> dict[str, list[Any]]:
        return live.varied(self.controls, self.at(self.first).drawing, budget)

    def pack(self, varying: Mapping[str, list[Any]], fixed: State) -> str:
        return live.pack(self.controls, lambda state: self.at(state).scene(), fixed, varying)

    def as_html(self, budget: float = _FILE_BUDGET) -> str:
        return webpage.figure(self.pack(self.varied(budget), self.first))
