"""Horizontal bars with their values, and rows of plain text."""

from collections.abc import Sequence

import pandas as pd

from explorer.figures import style
from explorer.figures.drawing import Panel, Room
from explorer.figures.style import Spec, category, mark, quantity


def panel(
    rows: pd.DataFrame,
    headings: dict[str, str],
    number: str,
    colours: Sequence[str] = (style.BLUE,),
    title: str = "",
) -> Panel:
    """`headings` are of the columns label and value, and perhaps series. Values reach up to 1."""
    labels = list(rows["label"].unique())
    order = list(rows["series"].unique()) if "series" in headings else []
    lowest = min(0.0, float(rows["value"].min()))
    rows = rows[list(headings)].assign(end=rows["value"].clip(lower=0))

    def draw(room: Room) -> Spec:
        beside = min(style.widest(labels), 0.5 * room.width)
        axis = {"format": number, "values": [0, 0.5, 1]}
        x = quantity("value", headings["value"], scale={"domain": [lowest, 1]}, axis=axis)
        place = {"y": category("label", sort=None, axis={"ticks": False, "labelLimit": beside + 8})}
        fill: Spec = {"value": colours[0]}
        if order:
            place["yOffset"] = category("series", scale={"domain": order})
            scale = {"domain": order, "range": list(colours[: len(order)])}
            fill = category("series", scale=scale, legend=style.legend(order, room.width - beside))
        bars = {"x": x, "color": fill, "tooltip": style.tooltip(rows, headings)}
        values = {"x": x | {"field": "end"}, "text": quantity("value", format=number)}
        layers = [
            mark("bar", rows, place | bars),
            mark("text", rows, place | values, align="left", dx=4),
        ]
        height = min(24 * len(rows), room.height - 120)
        return style.layered(layers, room.width - beside - 56, height)

    return Panel(draw, lambda: rows[list(headings)].rename(columns=headings), title, title)


def texts(table: pd.DataFrame, blocks: Sequence[Sequence[str]], title: str = "") -> Panel:
    """Each block has a bold heading and then its texts, which are wrapped and never cut."""

    def set_in(size: int, width: float) -> tuple[list[tuple[str, int, bool]], int]:
        lines, top = [], 0
        for block in blocks:
            for number, text in enumerate(block):
                for line in style.wrapped(text, width / 1.04 - 12, size):
                    lines.append((line, top, not number))
                    top += size + 4
            top += 8
        return lines, top

    def draw(room: Room) -> Spec:
        size = 13 if set_in(13, room.width)[1] <= room.height else 10
        lines, top = set_in(size, room.width)
        frame = pd.DataFrame(lines, columns=["text", "top", "heading"])
        look: Spec = {"x": 0, "y": {"expr": "datum.top"}, "align": "left", "baseline": "top"}
        look |= {"fontSize": size, "fontWeight": {"expr": "datum.heading ? 'bold' : 'normal'"}}
        words = mark("text", frame, {"text": category("text")}, **look)
        return style.layered([words], room.width - 12, top)

    return Panel(draw, lambda: table, title, title, good_width=480)
