"""The look that all figures share, and the pieces of Vega-Lite that they are built from.

Figures are plain dictionaries, which is many times quicker than Altair's classes and touches none
of its global state. Until `inlined` is called, a mark's data is the DataFrame itself.
"""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

Spec = dict[str, Any]

# Okabe and Ito's colours, which survive colour blindness. Shapes repeat them for greyscale.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#B8A800", "#8C6D4F")
SHAPES = (
    "circle",
    "square",
    "triangle-up",
    "diamond",
    "cross",
    "triangle-down",
    "triangle-left",
    "triangle-right",
)
GREY = "#8A8A8A"
CONTROL_COLOURS = (GREY, "#A5794F", "#8E7CC3", "#5F9E9B")
CONTROL_DASHES = ([5, 3], [2, 2], [8, 3, 2, 3], [12, 3])
BLUE, ORANGE = COLOURS[:2]
LABEL = 12  # pixels
# Vega uses texts as keys of JavaScript objects, and every such object has these already.
_TAKEN = re.compile(
    r'(?<!\\)"(constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(?:Locale)?String'
    r'|valueOf|__\w+__)"'
)


def config(on_screen: bool) -> Spec:
    """On screen, text takes the page's colour, and so follows its theme."""
    ink, faint = ("currentColor", "#8888883A") if on_screen else ("black", "#DDDDDD")
    words = {"labelFontSize": LABEL, "labelColor": ink, "titleColor": ink}
    words |= {"titleFontWeight": "normal", "titleFontSize": LABEL}
    axis = {"gridColor": faint, "domainColor": GREY, "tickColor": GREY, "labelPadding": 4}
    return {
        "background": None if on_screen else "white",
        "view": {"stroke": None},
        "axis": words | axis | {"labelLimit": 220, "labelFlush": False, "titlePadding": 6},
        "axisX": {"grid": False, "labelAngle": 0},
        "padding": {"left": 4, "top": 4, "right": 8, "bottom": 4},
        "legend": words | {"orient": "bottom", "offset": 8, "titleLimit": 300, "symbolOpacity": 1},
        "title": {
            "fontSize": 13,
            "anchor": "start",
            "frame": "bounds",
            "offset": 6,
            "color": ink,
            "subtitleFontSize": LABEL,
            "subtitleColor": ink,
        },
        "text": {"fontSize": LABEL, "color": ink},
        "concat": {"spacing": 14},
    }


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": title, **more}


def mark(kind: str, frame: pd.DataFrame, encoding: Spec, **properties: Any) -> Spec:
    return {"data": frame, "mark": {"type": kind, **properties}, "encoding": encoding}


def tooltip(frame: pd.DataFrame, titles: dict[str, str]) -> list[Spec]:
    """`titles` are by field."""
    return [
        quantity(field, title, format=".3~g")
        if frame[field].dtype.kind == "f"
        else category(field, title)
        for field, title in titles.items()
    ]


def layered(layers: Sequence[Spec], width: float, height: float) -> Spec:
    return {"layer": list(layers), "width": round(max(40, width)), "height": round(max(24, height))}


def legend(names: Sequence[str], width: float) -> Spec:
    """With as many entries in a row as fit."""
    columns = max(1, int((width - 50) // (widest(names) + 34)))
    return {"columns": columns, "labelLimit": round(width - 90)}


def text_width(text: str, size: float = LABEL) -> float:
    """An estimate, on the wide side."""
    if text.isascii():
        return 0.55 * size * len(text)
    return size * sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.58 for c in text)


def widest(texts: Iterable[str], size: float = LABEL) -> float:
    return max((text_width(text, size) for text in texts), default=0)


def wrapped(text: str, width: float, size: float = LABEL) -> list[str]:
    """Its own line breaks are kept."""
    return [
        piece
        for line in filter(str.strip, text.splitlines())
        for piece in textwrap.wrap(line, max(4, int(width * len(line) / text_width(line, size))))
    ]


def parts(spec: Spec) -> Iterator[Spec]:
    yield spec
    for child in (*spec.get("layer", ()), *spec.get("concat", ())):
        yield from parts(child)


def inlined(spec: Spec) -> Spec:
    """With each frame written out, as Vega-Lite takes it."""
    for part in parts(spec):
        if isinstance(frame := part.get("data"), pd.DataFrame):
            columns = [[None if v != v else v for v in frame[name].tolist()] for name in frame]
            rows = (dict(zip(frame, row, strict=True)) for row in zip(*columns, strict=True))
            part["data"] = {"values": list(rows)}
    return json.loads(as_json(spec))


def as_json(value: Any) -> str:
    """For Vega. A space, which is not drawn, follows each text that it would trip over."""
    return _TAKEN.sub(r'"\1 "', json.dumps(value, separators=(",", ":"), ensure_ascii=False))
