"""Curves with their bands and baselines."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from explorer.figures import style
from explorer.figures.style import Spec, category, mark, quantity

BAND_LOOKS = ("Grey band", "Dotted outline", "Thin outline")


@dataclass(frozen=True)
class Axes:
    y_title: str
    x_title: str = "Layer"
    y_format: str = "~f"
    y_domain: tuple[float, float] | None = None
    log_x: bool = False


def chart(
    curves: pd.DataFrame,
    axes: Axes,
    width: int,
    *,
    controls: Sequence[str] = (),
    bands: pd.DataFrame | None = None,
    baselines: pd.DataFrame | None = None,
    key: Sequence[str] = (),
    title: str = "",
    height: int | None = None,
) -> Spec:
    """`curves` has series, x and y, and perhaps low, high and significant.

    The series named in `controls` are grey. `bands` (kind, series, x, low, high) are controls too;
    `baselines` (series, y) are dashed. `key` says in words what those marks are.
    """
    names = list(dict.fromkeys(curves["series"]))
    coloured = iter(style.COLOURS * len(names))
    colours = [style.GREY if name in controls else next(coloured) for name in names]
    per_row = max(1, width // (6 * max(map(len, names)) + 40))
    legend = {"orient": "bottom", "columns": per_row, "symbolOpacity": 1, "offset": 8}
    colour = category("series", scale={"domain": names, "range": colours}, legend=legend)
    shapes = list(style.SHAPES * len(names))[: len(names)]
    shape = category("series", scale={"domain": names, "range": shapes}, legend=legend)
    x, y = _x(curves["x"], axes, width), _y("y", axes)
    spread = {"x": x, "y": _y("low", axes), "y2": {"field": "high"}}

    layers = []
    if bands is not None and len(bands):
        layers += _control_bands(bands, spread)
    if "low" in curves and curves["low"].notna().any():
        known = curves.dropna(subset="low")
        layers.append(mark("area", known, spread | {"color": colour}, opacity=0.15, clip=True))
    if baselines is not None:
        own = {"color": colour} if "series" in baselines else {}
        layers.append(
            mark(
                "rule",
                baselines,
                {"y": y, **own},
                strokeDash=[6, 4],
                strokeWidth=1.5,
                color=style.GREY,
            )
        )
    layers.append(mark("line", curves, {"x": x, "y": y, "color": colour}, strokeWidth=2))
    hover = [
        category("series", "curve"),
        quantity("x", axes.x_title),
        quantity("y", axes.y_title, format=".3~g"),
    ]
    points = {"x": x, "y": y, "color": colour, "shape": shape, "tooltip": hover}
    size = 45 if curves["x"].nunique() * 18 < width else 14
    layers.append(mark("point", curves, points, filled=True, size=size, opacity=1))
    if "significant" in curves and curves["significant"].any():
        ringed = curves[curves["significant"]]
        layers.append(
            mark(
                "point",
                ringed,
                {"x": x, "y": y, "stroke": colour | {"legend": None}},
                size=190,
                strokeWidth=1.2,
            )
        )

    subtitle = ["   ".join(key)]
    if 6 * len(subtitle[0]) > width - 70:
        subtitle = [
            line for part in key for line in textwrap.wrap(part, max(20, (width - 70) // 6))
        ]
    heading = {"text": title, "subtitle": subtitle} if key else title
    spec = style.panel(layers, width - 70, height or min(270, 0.55 * width), heading)
    return spec | {"usermeta": {"stretches": True}}


def _control_bands(bands: pd.DataFrame, spread: Spec) -> list[Spec]:
    """The first kind is filled, and further kinds are outlined, so that they can be told apart."""
    looks = [{"fillOpacity": 0.22}] + [
        {"fillOpacity": 0, "stroke": style.GREY, "strokeWidth": 1, "strokeDash": dash}
        for dash in ([1, 2], [1, 0])
    ]
    encoding = spread | {"detail": category("series")}
    kinds = zip(bands.groupby("kind", sort=False), looks, strict=False)
    return [
        mark("area", rows, encoding, fill=style.GREY, opacity=1, clip=True, **look)
        for (_, rows), look in kinds
    ]


def _x(values: pd.Series, axes: Axes, width: int) -> Spec:
    ticks = sorted(set(values.tolist()))
    every = -(-len(ticks) * 28 // max(28, width - 70))
    scale = {"type": "log" if axes.log_x else "linear", "nice": False, "padding": 10}
    shown = ticks[::every] if len(ticks) < 50 else [t for t in ticks if t % (len(ticks) // 5) == 0]
    scale |= {} if axes.log_x else {"zero": False}
    return quantity("x", axes.x_title, scale=scale, axis={"values": shown, "format": "d"})


def _y(field: str, axes: Axes) -> Spec:
    scale = {"domain": list(axes.y_domain)} if axes.y_domain else {}
    return quantity(
        field, axes.y_title or None, scale=scale, axis={"format": axes.y_format, "tickCount": 5}
    )


def long(table: pd.DataFrame, x: str, series: dict[str, str]) -> pd.DataFrame:
    """Several columns as named curves. Columns that were not measured are left out."""
    frames = [
        pd.DataFrame({"series": name, "x": table[x], "y": table[column]})
        for column, name in series.items()
        if column in table and table[column].notna().any()
    ]
    return pd.concat(frames, ignore_index=True)


def level(y: float) -> pd.DataFrame:
    return pd.DataFrame({"y": [y]})
