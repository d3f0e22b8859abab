"""The look that all figures share.

Figures are built as plain Vega-Lite dictionaries, which is many times quicker than through
Altair's classes and touches none of its global state. `Result.chart` wraps one for Altair.
"""

from collections.abc import Iterator, Sequence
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
KEY_GREY = "#7A7A7A"
BLUE, ORANGE = COLOURS[:2]
COLUMN_INCHES = {1: 3.3, 2: 6.9}
PIXELS_PER_INCH = 110  # 12-pixel labels print at about 8 points
NARROW = 480

_CONFIG = {
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "labelLimit": 220,
        "labelFlush": False,
    },
    "axisX": {"grid": False, "labelAngle": 0, "labelPadding": 4, "titlePadding": 6},
    "axisY": {"labelPadding": 4, "titlePadding": 8},
    "padding": {"left": 4, "top": 4, "right": 8, "bottom": 4},
    "legend": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelLimit": 360,
    },
    "title": {
        "fontSize": 14,
        "anchor": "start",
        "frame": "group",
        "offset": 8,
        "subtitleFontSize": 12,
        "subtitleColor": KEY_GREY,
    },
    "text": {"fontSize": 12},
    "concat": {"spacing": 24},
}


def data(frame: pd.DataFrame) -> Spec:
    names = list(frame)
    columns = [[None if v != v else v for v in frame[name].tolist()] for name in names]
    return {"values": [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]}


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": title, **more}


def mark(kind: str, frame: pd.DataFrame, encoding: Spec, **properties: Any) -> Spec:
    return {"data": data(frame), "mark": {"type": kind, **properties}, "encoding": encoding}


def tooltip(frame: pd.DataFrame, *fields: str) -> list[Spec]:
    def one(field: str) -> Spec:
        title = field.replace("_", " ")
        numeric = pd.api.types.is_float_dtype(frame[field])
        return quantity(field, title, format=".3~g") if numeric else category(field, title)

    return [one(field) for field in fields]


def panel(
    layers: Sequence[Spec], width: float, height: float, title: str | Spec | None = None
) -> Spec:
    titled = {"title": title} if title else {}
    return {"layer": list(layers), "width": round(width), "height": round(height), **titled}


def arranged(panels: Sequence[Spec], columns: int, **resolve: str) -> Spec:
    if len(panels) == 1:
        return panels[0]
    for number, part in enumerate(panels):
        part.pop("usermeta", None)
        for selection in part["layer"][0].get("params", ()):
            selection["name"] += str(number)  # a name may be used once in a figure
    return {"concat": list(panels), "columns": columns, "resolve": {"scale": resolve}}


def finished(spec: Spec, title: str | None, x_title: str | None, y_title: str | None) -> Spec:
    """A whole figure, with the user's own titles where they are given."""
    for part in _parts(spec):
        for channel, text in (("x", x_title), ("y", y_title)):
            encoding = part.get("encoding", {}).get(channel, {})
            if text is not None and "field" in encoding:
                encoding["title"] = text or None
    own = spec.get("title", {})
    key = own.get("subtitle") if isinstance(own, dict) else None
    if title:
        spec["title"] = {"text": title, **({"subtitle": key} if key else {})}
    elif key and not own["text"]:  # Vega-Lite drops a subtitle that has no title
        spec["title"] = {"text": key, "fontSize": 12, "fontWeight": "normal", "color": KEY_GREY}
    return {"$schema": "https://vega.github.io/schema/vega-lite/v6.json", **spec, "config": _CONFIG}


def _parts(spec: Spec) -> Iterator[Spec]:
    yield spec
    for child in (*spec.get("layer", ()), *spec.get("concat", ())):
        yield from _parts(child)
