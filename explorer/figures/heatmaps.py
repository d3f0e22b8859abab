"""Heatmaps. Numbers in the cells keep them readable in greyscale, where there is room."""

import base64
import io
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from explorer.figures import style
from explorer.figures.drawing import Panel, Room
from explorer.figures.style import Spec, category, mark, quantity

PICKED = "picked"  # the data set in which the viewer puts the clicked cell
MOST_DRAWN_CELLS = 6400
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_SIDE_LEGEND, _GROUP_SIZE = 25, 10  # from this many rows on, height is scarce


@dataclass(frozen=True)
class Colours:
    title: str
    low: float
    high: float
    format: str = ".2f"
    diverging: bool = False

    @classmethod
    def around_zero(cls, title: str, values: pd.Series) -> "Colours":
        reach = max(float(values.abs().max()), 1e-3)
        return cls(title, -reach, reach, ".1f" if reach >= 1 else ".2f", diverging=True)


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[str]
    x_title: str
    y_title: str
    titled: bool = True  # else the titles are only headings in the table
    mirrored: bool = False  # the cells are one half of a symmetric matrix
    row_height: float | None = None
    groups: Mapping[str, str] = field(default_factory=dict)  # of rows, named beside them


def panel(
    cells: pd.DataFrame,
    grid: Grid,
    colours: Colours,
    *,
    name: str = "",
    title: str = "",
    details: Mapping[str, str] | None = None,
    hover: Mapping[str, str] | None = None,
) -> Panel:
    """`cells` has column, row and value, and perhaps `marked` for an orange outline.

    `details` and `hover` give further fields their headings. The table holds the details too.
    """
    half = cells.dropna(subset="value")
    cells = _both_halves(half) if grid.mirrored else half
    headings = {"row": grid.y_title, "column": grid.x_title, "value": colours.title}
    headings |= details or {}
    tips = style.tooltip(cells, headings | dict(hover or {}))
    marked = cells.loc[cells["marked"], ["column", "row"]] if "marked" in cells else None
    groups = _spans(grid)

    @cache
    def picture() -> pd.DataFrame:
        return _picture(cells, grid, colours)

    def draw(room: Room) -> Spec:
        beside = len(grid.rows) >= _SIDE_LEGEND and room.width >= 560
        named = groups if room.width >= 560 else None
        margin = 50 * beside + (0 if named is None else 96)
        step, height, place = _layout(grid, room, margin)
        size = (step * len(grid.columns), height * len(grid.rows))
        fill = _fill(colours, size, beside, 0 if named is None else 96)
        if len(cells) > MOST_DRAWN_CELLS:
            corner = {"x": {"value": 0}, "y": {"value": 0}, "url": category("url")}
            box: Spec = {"width": round(size[0]), "height": round(size[1]), "aspect": False}
            image = mark("image", picture(), corner, align="left", baseline="top", **box)
            return style.layered([mark("rect", cells[:1], place | {"color": fill}), image], *size)

        layers = [mark("rect", cells, place | {"color": fill, "tooltip": tips})]
        layers += _numbers(cells, place, colours, step, height)
        if marked is not None:
            inset = {
                "width": {"band": 1 - min(0.4, 3 / step)},
                "height": {"band": 1 - min(0.4, 3 / height)},
            }
            line: Spec = {"filled": False, "strokeWidth": 2 if min(step, height) > 13 else 1.1}
            layers.append(mark("rect", marked, place, stroke="#FF5F00", **inset | line))
        if named is not None:
            layers += _brackets(named, size[0], height)
        if room.on_screen:
            ring = {"type": "rect", "filled": False, "stroke": "#FF2DD8", "strokeWidth": 2.5}
            layers.append({"data": {"name": PICKED}, "mark": ring, "encoding": place})
        return style.layered(layers, *size)

    def table() -> pd.DataFrame:
        shown = headings | ({"marked": "Marked"} if marked is not None else {})
        return half[list(shown)].rename(columns=shown)

    good = style.widest(grid.rows) + 30 + len(grid.columns) * (25 if len(grid.rows) < 15 else 11)
    least = 90 + 11 * len(grid.rows)
    return Panel(draw, table, name or title, title, 2, max(230, good), least)


def _both_halves(half: pd.DataFrame) -> pd.DataFrame:
    """Fields such as row_code and column_code change places too."""
    swapped = {"row": "column", "column": "row"}
    other = half.rename(
        columns=lambda name: "_".join(swapped.get(word, word) for word in name.split("_"))
    )
    return pd.concat([half, other], ignore_index=True)


def _layout(grid: Grid, room: Room, margin: float) -> tuple[float, float, Spec]:
    """A cell's width and height, and the two axes."""
    rows, columns = len(grid.rows), len(grid.columns)
    below = (min(110, style.widest(grid.columns, 10)) + 20) + 50 + 22 * grid.titled
    wanted = grid.row_height or min(52, max(11, 480 / rows))
    height = max(1.0, min(wanted, (room.height - below) / rows, 1400 / rows))
    font = _font(height, room)
    limit = max(60, 0.36 * room.width)
    beside = min(limit, style.widest(grid.rows, font)) + 12 + 22 * grid.titled + margin
    step = min(100.0, max(room.width - beside, 40) / columns)
    # Where the columns' names cannot all be written, they go by their rows' numbers.
    numbered = step < 0.9 * room.smallest <= height and grid.columns[-1] == grid.rows[-1]
    if numbered:
        step = max(room.width - beside - 20, 40) / columns
    elif grid.row_height is None:
        height = min(height, max(step, room.smallest))
    x, y = _axis(grid.columns, step, room), _axis(grid.rows, height, room)
    y["labelLimit"] = limit + 20 * numbered
    if numbered:
        number = f"indexof({json.dumps(list(grid.rows))}, datum.value) + 1"
        y["labelExpr"] = f"datum.value + ' ' + ({number})"
        x |= {
            "labelExpr": number,
            "values": list(grid.rows[4::5]),
            "ticks": True,
            "labelFontSize": 10,
        }
    elif style.widest(grid.columns, x["labelFontSize"]) + 3 > step:
        short = max(map(len, grid.columns)) <= 3 and all(map(str.isdecimal, grid.columns))
        every = math.ceil((style.widest(grid.columns, x["labelFontSize"]) + 3) / step)
        x |= (
            {"values": list(grid.columns[::every])}
            if short
            else {"labelAngle": -45 if step > 20 else -90, "labelLimit": 110}
        )
    return (
        step,
        height,
        {
            channel: category(
                name, title if grid.titled else None, scale={"domain": list(d)}, axis=a
            )
            for channel, name, title, d, a in (
                ("x", "column", grid.x_title, grid.columns, x),
                ("y", "row", grid.y_title, grid.rows, y),
            )
        },
    )


def _font(pitch: float, room: Room) -> float:
    return round(min(style.LABEL, max(room.smallest, 0.92 * pitch)), 1)


def _axis(names: Sequence[str], pitch: float, room: Room) -> Spec:
    font = _font(pitch, room)
    axis: Spec = {"labelFontSize": font, "ticks": False, "domain": False, "labelOverlap": False}
    if pitch < 0.9 * font:
        axis["values"] = list(names[:: math.ceil(font / pitch)])
    return axis


def _fill(colours: Colours, size: tuple[float, float], beside: bool, offset: float) -> Spec:
    scheme = "blueorange" if colours.diverging else "viridis"
    scale = {"domain": [colours.low, colours.high], "clamp": True, "scheme": scheme}
    legend: Spec = {"gradientLength": min(160, max(90, size[0])), "gradientThickness": 10}
    if beside:
        legend |= {"orient": "right", "titleOrient": "left", "offset": 8 + offset}
    return quantity("value", colours.title, scale=scale, legend=legend | {"tickCount": 3})


def _numbers(
    cells: pd.DataFrame, place: Spec, colours: Colours, step: float, height: float
) -> list[Spec]:
    """Each cell's value; without the room, only the sign of a negative one."""
    # From the scale itself, so that the ink follows a range that the user sets.
    dark = "luminance(scale('color', datum.value)) < 0.22"
    ink = {"fill": {"expr": f"{dark} ? 'white' : 'black'"}, "aria": False, "tooltip": False}
    longest = max(len(format(end, colours.format)) for end in (colours.low, colours.high))
    if step >= max(20, 5.6 * longest + 2) and height >= 13:
        text = {"text": quantity("value", format=colours.format)}
        return [mark("text", cells, place | text, fontSize=10 if step < 36 else 11, **ink)]
    if not colours.diverging:
        return []
    sign = {"expr": f"datum.value < {colours.low / 10} ? '−' : ''"}
    return [mark("text", cells, place, text=sign, **ink)]


def _spans(grid: Grid) -> pd.DataFrame | None:
    """Each run of rows that are in one group."""
    runs, start = [], 0
    for name, rows in itertools.groupby(grid.groups.get(row, "") for row in grid.rows):
        end = start + len(list(rows))
        runs += [(name, start, end)] * bool(name)
        start = end
    return pd.DataFrame(runs, columns=["group", "start", "end"]) if runs else None


def _brackets(spans: pd.DataFrame, left: float, height: float) -> list[Spec]:
    def down(rows: str) -> Spec:
        return {"expr": f"({rows}) * {height:.3f}"}

    ends: Spec = {"y": down("datum.start + 0.12"), "y2": down("datum.end - 0.12")}
    words: Spec = {"fontSize": _GROUP_SIZE, "align": "left", "limit": 88, "x": round(left + 9)}
    middle = down("(datum.start + datum.end) / 2")
    return [
        mark("rect", spans, {}, x=round(left + 4), x2=round(left + 6), color=style.GREY, **ends),
        mark("text", spans, {"text": category("group")}, y=middle, **words),
    ]


def _picture(cells: pd.DataFrame, grid: Grid, colours: Colours) -> pd.DataFrame:
    """A browser draws one image at once, and a hundred thousand rectangles slowly."""
    from PIL import Image

    values = (
        cells.pivot(index="row", columns="column", values="value")
        .reindex(index=grid.rows, columns=grid.columns)
        .to_numpy()
    )
    stops = np.linspace(colours.low, colours.high, len(_VIRIDIS))
    channels = [np.interp(np.nan_to_num(values), stops, channel) for channel in _VIRIDIS.T]
    pixels = np.dstack([*channels, 255 * ~np.isnan(values)]).astype(np.uint8)
    zoom, file = max(1, 1400 // len(grid.columns)), io.BytesIO()
    Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(file, "PNG")
    address = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return pd.DataFrame({"url": [address]})
