"""A figure's panels, and how they are laid out in the room that there is.

A view prepares its numbers once, as a `Drawing`. That can then be laid out cheaply at any width,
and give the table of what it shows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import pandas as pd
from annotated_types import Len

from explorer import fields
from explorer.errors import ExplorerError, require_choice
from explorer.figures import style
from explorer.figures.style import Spec

Range = Annotated[Sequence[float], Len(2, 2)]

_TITLE_SIZE, _LINE = 14, 16
_CHANNELS = {"x_range": "x", "y_range": "y", "colour_range": "color"}


@dataclass(frozen=True)
class Room:
    """In pixels."""

    width: float
    height: float = math.inf
    smallest: float = 9.6  # the least size of any text
    on_screen: bool = False


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Room], Spec]
    table: Callable[[], pd.DataFrame]  # what it shows, under readable headings
    name: str = ""
    title: str = ""
    keys: int = 0  # panels whose tables start with the same such columns are joined on them
    good_width: float = 330
    least_height: float = 150


@dataclass(frozen=True)
class Clicks:
    """What a click on a heatmap's cell does."""

    sets: Mapping[
        str, Sequence[str]
    ]  # by a name in the link, the cell's fields that give its value
    hint: str
    is_edit: bool = False  # it changes what is computed, and not only what is shown
    # The items of each row and of each column. A clicked cell offers those that are in both.
    members: tuple[Mapping[str, Sequence[int]], Mapping[str, Sequence[int]]] | None = None
    member_link: str = ""


@dataclass(frozen=True)
class Look(fields.Checked):
    """What a user may choose for any figure. None leaves the view's own."""

    title: str | None = None
    x_title: str | None = None
    y_title: str | None = None
    x_range: Range | None = None
    y_range: Range | None = None
    colour_range: Range | None = None
    panels: Annotated[Sequence[str], Len(1)] | None = None


@dataclass(frozen=True)
class Drawing:
    panels: Sequence[Panel]
    title: str = ""
    key: Sequence[str] = ()  # says in words what the marks are
    clicks: Clicks | None = None
    shared_axes: bool = False
    look: Look = field(default_factory=Look)

    def styled(self, look: Look) -> "Drawing":
        names = [panel.name for panel in self.panels]
        for name in look.panels or ():
            require_choice("A panel", name, names if len(names) > 1 else ["(there is only one)"])
        for name in _CHANNELS:
            if (reach := getattr(look, name)) is not None:
                if name not in self.ranges():
                    raise ExplorerError(f"This figure has no scale for {name} to set.")
                if not reach[0] < reach[1]:
                    raise ExplorerError(f"{name} must run from a lower number to a higher one.")
        chosen = [self.panels[names.index(name)] for name in dict.fromkeys(look.panels or ())]
        return replace(self, panels=chosen or self.panels, look=look)

    def ranges(self) -> list[str]:
        """Those of a look's ranges that this drawing has a scale for."""
        spec = self.panels[0].draw(Room(760))
        return [name for name, channel in _CHANNELS.items() if _scaled(spec, channel)]

    def in_percent(self, range_name: str) -> bool:
        encoding = _scaled(self.panels[0].draw(Room(760)), _CHANNELS[range_name])[0]
        return encoding.get("axis", {}).get("format", "").endswith("%")

    def table(self) -> pd.DataFrame:
        tables, keys = [panel.table() for panel in self.panels], self.panels[0].keys
        if len(tables) == 1:
            return tables[0].reset_index(drop=True)
        named = list(zip((panel.name for panel in self.panels), tables, strict=True))
        if not keys:
            return pd.concat(dict(named), names=["Panel"]).reset_index(0).reset_index(drop=True)
        on = list(tables[0].columns[:keys])
        own = (t.rename(columns={c: f"{name}: {c}" for c in t.columns[keys:]}) for name, t in named)
        return pd.concat([table.set_index(on) for table in own], axis=1, sort=False).reset_index()

    def spec(self, room: Room) -> Spec:
        """Vega-Lite whose data are still frames."""
        alone, width = len(self.panels) == 1, room.width - 16
        own = self.title or self.panels[0].title * alone
        title = style.wrapped(self.look.title or own, width / 1.08, _TITLE_SIZE)
        key = _packed(self.key, width)
        left = room.height - _LINE * (len(title) + len(key)) - 20
        across = self._across(room.width, left)
        each = replace(
            room, width=room.width / across - 14, height=left / math.ceil(len(self.panels) / across)
        )
        drawn = [self._drawn(panel, each, titled=not alone) for panel in self.panels]
        spec = drawn[0] if alone else {"concat": drawn, "columns": across}
        if self.shared_axes and not alone:
            spec["resolve"] = {"scale": {"x": "shared", "y": "shared"}}
        if title:
            spec["title"] = {"text": title, "fontSize": _TITLE_SIZE} | (
                {"subtitle": key} if key else {}
            )
        elif key:  # Vega-Lite drops a subtitle that has no title
            spec["title"] = {"text": key, "fontSize": style.LABEL, "fontWeight": "normal"}
        schema = "https://vega.github.io/schema/vega-lite/v6.json"
        return {"$schema": schema, **spec, "config": style.config(room.on_screen)}

    def _across(self, width: float, height: float) -> int:
        """As many as look good side by side, or as it takes to keep within the height."""
        count, first = len(self.panels), self.panels[0]
        needed = math.ceil(count / max(1, min(count, height / first.least_height) // 1))
        across = min(count, max(1, needed, int(width // first.good_width)))
        return math.ceil(count / math.ceil(count / across))

    def _drawn(self, panel: Panel, room: Room, titled: bool) -> Spec:
        title = style.wrapped(panel.title, room.width / 1.05, 13) if titled else []
        spec = panel.draw(replace(room, height=room.height - _LINE * len(title) - 14 * titled))
        if title:
            spec["title"] = {"text": title, "fontSize": 13 if room.width > 200 else 10}
        for name, channel in _CHANNELS.items():
            if (reach := getattr(self.look, name)) is not None:
                _set_range(spec, channel, reach)
        for channel, typed, length in (
            ("x", self.look.x_title, max(spec["width"], 0.6 * room.width)),
            ("y", self.look.y_title, spec["height"] + 40),
        ):
            _set_axis_title(spec, channel, typed, length)
        return spec


def one(panel: Panel, key: Sequence[str] = (), title: str = "") -> Drawing:
    return Drawing([panel], title, key)


def _packed(sentences: Sequence[str], width: float) -> list[str]:
    whole = " ".join(sentences)
    if whole and style.text_width(whole) <= width:
        return [whole]
    return [line for sentence in sentences for line in style.wrapped(sentence, width)]


def _scaled(spec: Spec, channel: str) -> list[Spec]:
    """The encodings that put numbers on a visible scale."""
    every = (part.get("encoding", {}).get(channel, {}) for part in style.parts(spec))
    return [
        encoding
        for encoding in every
        if encoding.get("type") == "quantitative"
        and None not in (encoding.get("axis", {}), encoding.get("legend", {}))
    ]


def _set_range(spec: Spec, channel: str, reach: Sequence[float]) -> None:
    for encoding in _scaled(spec, channel):
        scale = encoding.get("scale", {})
        if scale.get("type") == "log" and reach[0] <= 0:
            raise ExplorerError("This axis is logarithmic, so its range must start above 0.")
        encoding["scale"] = scale | {"domain": list(reach), "nice": False, "zero": False}
    for layer in spec["layer"] if channel != "color" else ():
        layer["mark"]["clip"] = True


def _set_axis_title(spec: Spec, channel: str, typed: str | None, length: float) -> None:
    """As lines on the axis. Vega-Lite puts an encoding's own title into code, and as a key."""
    for part in style.parts(spec):
        encoding = part.get("encoding", {}).get(channel, {})
        if "field" in encoding and (axis := encoding.get("axis", {})) is not None:
            lines = style.wrapped((encoding["title"] or "") if typed is None else typed, length)
            own = {"title": None, "axis": axis | {"title": lines or None}}
            part["encoding"] = part["encoding"] | {channel: encoding | own}
