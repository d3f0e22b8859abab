"""All of a figure's states, packed for the viewer, which then needs no server.

The viewer keeps one chart for each template, and changes only its data and signals. So each spec is
split into those three. Whatever recurs, such as a column of labels, is stored once in a pool.
"""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from explorer.figures import glossary, style
from explorer.figures.controls import Control, Query
from explorer.figures.drawing import Drawing, Room
from explorer.figures.style import Spec

State = dict[str, Any]  # each control's value, by its name

WIDTHS = (350, 460, 600, 760, 940, 1140, 1360)
_SMALLEST_TEXT = 6.5  # a screen can be zoomed
_WORDS_COST, _DRAWING_COST, _ROWS_PER_COST = 1, 6, 100  # in about a millisecond


@dataclass(frozen=True)
class Scene:
    """A figure in one state."""

    drawing: Callable[[], Drawing]
    verdict: str
    notes: str
    caption: str


def varied(controls: Mapping[str, Control], first: Drawing, budget: float) -> dict[str, list[Any]]:
    """The controls whose every value can be packed within the budget. Sliders come first."""
    cost = len(first.panels) * (_DRAWING_COST + len(first.panels[0].table()) / _ROWS_PER_COST)
    chosen: dict[str, list[Any]] = {}
    for name in sorted(controls, key=lambda name: controls[name].kind != "slider"):
        more = chosen | {name: controls[name].values}
        drawings = math.prod(len(values) for n, values in more.items() if controls[n].drawn)
        if cost * drawings + _WORDS_COST * math.prod(map(len, more.values())) <= budget:
            chosen = more
    return chosen


def state_in(controls: Mapping[str, Control], query: Query) -> State:
    return {name: control.read(query) for name, control in controls.items()}


def pack(
    controls: Mapping[str, Control],
    scene_at: Callable[[State], Scene],
    start: State,
    varying: Mapping[str, Sequence[Any]],
) -> str:
    """As JSON. The controls that are not `varying` stay as they are in `start`."""
    pool, scenes, drawings = _Pool(), {}, dict[str, int]()
    places = {name: {c: i for i, c in enumerate(own.choices)} for name, own in controls.items()}

    def key(state: State, only_drawn: bool = False) -> str:
        return "|".join(
            ",".join(str(places[name][part]) for part in control.parts(state[name]))
            for name, control in controls.items()
            if control.drawn or not only_drawn
        )

    for values in itertools.product(*varying.values()):
        state = start | dict(zip(varying, values, strict=True))
        scene, drawn = scene_at(state), key(state, only_drawn=True)
        if drawn not in drawings:
            drawings[drawn] = pool.add(_packed(scene.drawing(), pool))
        words = (glossary.explained(text) for text in (scene.verdict, scene.notes, scene.caption))
        scenes[key(state)] = [drawings[drawn], *map(pool.add, words)]
    described = [
        {
            "link": control.link,
            "label": control.label,
            "kind": control.kind,
            "choices": [[control.code(c), label] for c, label in control.choices.items()],
            "default": [places[name][part] for part in control.parts(control.default)],
            "packed": name in varying,
        }
        for name, control in controls.items()
    ]
    head = json.dumps({"controls": described, "widths": WIDTHS, "scenes": scenes})
    return f'{head[:-1]}, "pool": [{",".join(pool.texts)}]}}'


def still(drawing: Drawing) -> str:
    """A chart with neither controls nor words."""
    return pack({}, lambda _: Scene(lambda: replace(drawing, clicks=None), "", "", ""), {}, {})


class _Pool:
    def __init__(self) -> None:
        self.texts: dict[str, int] = {}

    def add(self, value: Any) -> int:
        return self.texts.setdefault(style.as_json(value), len(self.texts))


def _packed(drawing: Drawing, pool: _Pool) -> Spec:
    seen: dict[int, tuple[pd.DataFrame, int]] = {}  # holds each frame, so that its id stays its own
    layouts = []
    for width in WIDTHS:
        spec = drawing.spec(Room(width, smallest=_SMALLEST_TEXT, on_screen=True))
        names: dict[int, str] = {}
        data, signals = {}, list[Any]()
        for part in style.parts(spec):
            if isinstance(frame := part.get("data"), pd.DataFrame):
                if id(frame) not in seen:
                    columns = {name: _column(values, pool) for name, values in frame.items()}
                    seen[id(frame)] = frame, pool.add(columns)
                name = names.setdefault(id(frame), f"table{len(names)}")
                data[name], part["data"] = seen[id(frame)][1], {"name": name}
            _hoist(part, signals)
        layouts.append([pool.add(spec), pool.add(data), pool.add([*map(pool.add, signals)])])
    return {"layouts": layouts, "clicks": drawing.clicks and pool.add(asdict(drawing.clicks))}


def _column(values: pd.Series, pool: _Pool) -> list[int]:
    """Its distinct values, and each row's place among them, or -1 for none."""
    places, distinct = pd.factorize(values)
    listed = distinct.tolist()
    if values.dtype.kind == "f":
        listed = [float(f"{value:.7g}") if math.isfinite(value) else None for value in listed]
    return [pool.add(listed), pool.add(places.tolist())]


def _hoist(part: Spec, signals: list[Any]) -> None:
    """Titles and domains differ from state to state, so they become signals."""

    def signal(value: Any) -> Spec:
        if value not in signals:
            signals.append(value)
        return {"expr": f"value{signals.index(value)}"}

    for name in ("text", "subtitle"):
        if name in part.get("title", ()):
            part["title"][name] = signal(part["title"][name])
    for channel, encoding in part.get("encoding", {}).items():
        if isinstance(encoding, dict) and "domain" in (scale := encoding.get("scale") or {}):
            own = encoding | {"scale": scale | {"domain": signal(scale["domain"])}}
            part["encoding"] = part["encoding"] | {channel: own}  # other layers share the old one
