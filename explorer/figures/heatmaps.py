"""Heatmaps. Numbers in the cells keep them readable in greyscale, where there is room."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explorer.figures import style
from explorer.figures.style import Spec, category, mark, quantity

CLICK = "cell"
_MOST_DRAWN_CELLS = 6400
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])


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


def chart(
    cells: pd.DataFrame,
    columns: Sequence[str],
    rows: Sequence[str],
    colours: Colours,
    width: float,
    *,
    title: str = "",
    x_title: str | None = None,
    y_title: str | None = None,
    hover: Sequence[str] = (),
    row_height: float | None = None,
    clickable: bool = False,
) -> Spec:
    """`cells` has column, row and value, and perhaps `marked` for an orange square."""
    labels = min(150, 7 * max(map(len, rows))) + 16 + 20 * bool(y_title)
    step = min(100.0, max(width - labels, 120) / len(columns))
    height = row_height or min(step, 52.0)
    slanted = 7.5 * max(map(len, columns)) > step

    def axis(field: str, names: Sequence[str], name: str | None, room: float) -> Spec:
        look: Spec = {
            "labelFontSize": round(min(12, max(7, room * 0.85))),
            "ticks": False,
            "domain": False,
            "labelPadding": 4,
            "labelOverlap": False,
        }
        if room < 7:
            look["values"] = list(names[:: int(np.ceil(8 / room))])
        if field == "column" and slanted:
            look |= {"labelAngle": -45 if room > 20 else -90}
        return category(field, name, scale={"domain": list(names)}, axis=look)

    place = {"x": axis("column", columns, x_title, step), "y": axis("row", rows, y_title, height)}
    scale: Spec = {"domain": [colours.low, colours.high], "clamp": True}
    scale["scheme"] = "blueorange" if colours.diverging else "viridis"
    legend = {
        "orient": "bottom",
        "gradientLength": min(160, step * len(columns)),
        "gradientThickness": 10,
        "offset": 8,
        "titleLimit": 300,
        "tickCount": 3,
    }
    fill = quantity("value", colours.title, scale=scale, legend=legend)
    size = (step * len(columns), height * len(rows))
    cells = cells.dropna(subset="value")
    if len(cells) > _MOST_DRAWN_CELLS:
        frame = mark("rect", cells[:1], place | {"color": fill})
        return style.panel([frame, _picture(cells, columns, rows, colours, size)], *size, title)

    tips = [
        category("row", y_title or "row"),
        category("column", x_title or "column"),
        quantity("value", colours.title, format=".3~g"),
    ]
    layers = [
        mark("rect", cells, place | {"color": fill, "tooltip": tips + style.tooltip(cells, *hover)})
    ]
    if clickable:
        layers[0]["params"] = [
            {
                "name": CLICK,
                "select": {"type": "point", "fields": ["column", "row"], "toggle": False},
            }
        ]
        layers[0]["mark"]["cursor"] = "pointer"
    shown = cells[["column", "row", "value"]]
    share = (shown["value"] - colours.low) / (colours.high - colours.low)
    dark = (share - 0.5).abs() > 0.35 if colours.diverging else share < 0.6
    shown = shown.assign(ink=np.where(dark, "white", "black"))
    ink = {"fill": category("ink", scale=None)}
    numbered = step >= max(20, 8 * len(format(colours.low, colours.format)) - 4) and height >= 13
    if numbered:
        rounded = shown["value"].map(
            lambda value: format(value, "z" + colours.format).replace("-", "−")
        )
        layers.append(
            mark(
                "text",
                shown.assign(text=rounded),
                place | ink | {"text": category("text")},
                fontSize=11,
            )
        )
    elif colours.diverging:
        layers.append(mark("text", shown[share < 0.45], place | ink, text="−"))
    if "marked" in cells and cells["marked"].any():
        side = min(step, height) - 3
        outline = {"filled": False, "strokeWidth": 2 if side > 10 else 1, "size": side**2}
        layers.append(
            mark(
                "point",
                shown[cells["marked"]],
                place,
                shape="square",
                color="#FF8C00",
                opacity=1,
                **outline,
            )
        )
    return style.panel(layers, *size, title)


def mirrored(pairs: pd.DataFrame) -> pd.DataFrame:
    """Both halves of a symmetric matrix, from each pair once."""
    return pd.concat(
        [pairs, pairs.rename(columns={"row": "column", "column": "row"})], ignore_index=True
    )


def _picture(
    cells: pd.DataFrame,
    columns: Sequence[str],
    rows: Sequence[str],
    colours: Colours,
    size: tuple[float, float],
) -> Spec:
    """A browser draws one image at once, and a hundred thousand rectangles slowly."""
    from PIL import Image

    values = (
        cells.pivot(index="row", columns="column", values="value")
        .reindex(index=rows, columns=columns)
        .to_numpy()
    )
    stops = np.linspace(colours.low, colours.high, len(_VIRIDIS))
    channels = [np.interp(np.nan_to_num(values), stops, channel) for channel in _VIRIDIS.T]
    pixels = np.dstack([*channels, 255 * ~np.isnan(values)]).astype(np.uint8)
    zoom, file = max(1, 1400 // len(columns)), io.BytesIO()
    Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(file, "PNG")
    address = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    corner = {"x": {"value": 0}, "y": {"value": 0}, "url": category("url")}
    box = {"width": round(size[0]), "height": round(size[1]), "align": "left", "baseline": "top"}
    return mark("image", pd.DataFrame({"url": [address]}), corner, aspect=False, **box)
