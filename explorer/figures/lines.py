"""Curves with their bands and baselines."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from explorer.figures import style
from explorer.figures.drawing import Panel, Room
from explorer.figures.style import Spec, category, mark, quantity

BAND_LOOKS = ("Shaded band", "Dotted outline", "Thin outline")
_BAND_MARKS: tuple[Spec, ...] = (
    {"fillOpacity": 0.16, "strokeOpacity": 0.45, "strokeWidth": 0.7},
    {"fillOpacity": 0, "strokeWidth": 1, "strokeDash": [1, 2]},
    {"fillOpacity": 0, "strokeWidth": 0.8},
)
_SMALL = 200  # below this width a panel is one of many, and does without its axes' titles


@dataclass(frozen=True)
class Axes:
    y_title: str
    x_title: str = "Layer"
    y_format: str = "~f"
    y_domain: tuple[float, float] | None = None
    log_x: bool = False
    spread: tuple[str, str] = ("Low (95%)", "High (95%)")  # the headings of low and high


def panel(
    curves: pd.DataFrame,
    axes: Axes,
    *,
    controls: Sequence[str] = (),
    bands: pd.DataFrame | None = None,
    baselines: pd.DataFrame | None = None,
    dotted: pd.DataFrame | None = None,
    title: str = "",
    small: bool = False,
) -> Panel:
    """`curves` has series, x and y, and perhaps low, high and significant.

    The series named in `controls` are muted and dashed. `bands` (kind, series, x, low, high),
    `baselines` (kind, y, perhaps series) and `dotted` (kind, series, x, y) take their series'
    colour.
    """
    names, ticks = list(curves["series"].unique()), sorted(curves["x"].unique().tolist())
    kinds = [] if bands is None else [rows for _, rows in bands.groupby("kind", sort=False)]
    spread = "low" in curves and curves["low"].notna().any()
    known = curves.dropna(subset="low") if spread else None
    ringed = curves[curves["significant"]] if "significant" in curves else None

    def draw(room: Room) -> Spec:
        tiny = small or room.width < _SMALL
        width = room.width - (30 if tiny else 56)
        colour, shape, dash = _looks(names, controls, 340 if tiny else room.width)
        x, y = _x(ticks, axes, width, tiny), _y("y", axes, tiny)
        area = {"x": x, "y": _y("low", axes, tiny), "y2": {"field": "high"}}
        stroke = {"stroke": colour | {"legend": None}}
        layers = [
            mark("area", rows, area | stroke | {"color": colour}, opacity=1, clip=True, **look)
            for rows, look in zip(kinds, _BAND_MARKS, strict=False)
        ]
        if known is not None:
            layers.append(mark("area", known, area | {"color": colour}, opacity=0.15, clip=True))
        if baselines is not None:
            level = {"y": y} | ({"color": colour} if "series" in baselines else {})
            layers.append(mark("rule", baselines, level, strokeDash=[6, 4], color=style.GREY))
        line = {"x": x, "y": y, "color": colour}
        if dotted is not None:
            layers.append(mark("line", dotted, line, strokeDash=[2, 3], strokeWidth=1.5))
        layers.append(mark("line", curves, line | {"strokeDash": dash}, strokeWidth=2 - tiny / 2))
        hover = style.tooltip(curves, {"series": "Curve", "x": axes.x_title, "y": axes.y_title})
        size = 45 if len(ticks) * 18 < width else 14
        points = line | {"shape": shape, "tooltip": hover}
        layers.append(mark("point", curves, points, filled=True, size=size, opacity=1))
        if ringed is not None:
            rings = {"x": x, "y": y} | stroke
            layers.append(mark("point", ringed, rings, size=190, strokeWidth=1.2))
        height = 0.7 * width if tiny else min(270, max(170, 0.55 * width))
        return style.layered(layers, width, min(height, room.height - (22 if tiny else 90)))

    def table() -> pd.DataFrame:
        others = [
            rows.assign(series=rows["series"] + ": " + rows["kind"])
            if "series" in rows
            else rows.assign(series=rows["kind"])
            for rows in (*kinds, dotted, baselines)
            if rows is not None and "kind" in rows
        ]
        rows = pd.concat([curves, *others], ignore_index=True).astype({"x": "Int64"})
        headings = {"series": "Curve", "x": axes.x_title, "y": axes.y_title}
        headings |= {"low": axes.spread[0], "high": axes.spread[1], "significant": "Significant"}
        return rows.filter(list(headings)).dropna(axis=1, how="all").rename(columns=headings)

    sizes = {"good_width": 185, "least_height": 76} if small else {}
    return Panel(draw, table, title, title, **sizes)


def _looks(names: list[str], controls: Sequence[str], width: float) -> list[Spec]:
    """Each series' colour, shape and dashes. A control always has the same look."""
    coloured = iter(style.COLOURS * len(names))
    numbers = [controls.index(name) if name in controls else None for name in names]
    ranges = (
        [next(coloured) if n is None else style.CONTROL_COLOURS[n] for n in numbers],
        list(style.SHAPES * len(names))[: len(names)],
        [[1, 0] if n is None else style.CONTROL_DASHES[n] for n in numbers],
    )
    legend = style.legend(names, width) | {"symbolSize": 90}
    return [
        category("series", scale={"domain": names, "range": values}, legend=shown)
        for values, shown in zip(ranges, (legend, legend, None), strict=True)
    ]


def _x(ticks: list[int], axes: Axes, width: float, tiny: bool) -> Spec:
    every = -(-len(ticks) * 26 // max(26, round(width)))
    scale = {"type": "log" if axes.log_x else "linear", "nice": False, "padding": 4 if tiny else 10}
    shown = ticks[::every] if len(ticks) < 50 else [t for t in ticks if t % (len(ticks) // 5) == 0]
    scale |= {} if axes.log_x else {"zero": False}
    axis = {"values": shown, "format": "d"} | ({"labelFontSize": 10} if tiny else {})
    return quantity("x", None if tiny else axes.x_title, scale=scale, axis=axis)


def _y(field: str, axes: Axes, tiny: bool) -> Spec:
    scale = {"domain": list(axes.y_domain)} if axes.y_domain else {}
    axis = {"format": axes.y_format, "tickCount": 5} | (
        {"labelFontSize": 10, "tickCount": 2} if tiny else {}
    )
    return quantity(field, None if tiny else axes.y_title, scale=scale, axis=axis)


def long(table: pd.DataFrame, x: str, series: dict[str, str]) -> pd.DataFrame:
    """Several columns as named curves. Columns that were not measured are left out."""
    measured = [column for column in series if column in table and table[column].notna().any()]
    return pd.DataFrame(
        {
            "series": [series[column] for column in measured for _ in range(len(table))],
            "x": table[x].tolist() * len(measured),
            "y": [value for column in measured for value in table[column].tolist()],
        }
    )


def level(y: float, kind: str = "") -> pd.DataFrame:
    """A baseline. One without a name, such as zero, is not in the figure's table."""
    return pd.DataFrame({"y": [float(y)]} | ({"kind": [kind]} if kind else {}))
