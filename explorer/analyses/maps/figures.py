"""Figures of a map between two models."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines, style
from explorer.figures.drawing import Drawing, Panel, Room, one
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity


def retrieval(found: Result) -> Drawing:
    curves = lines.long(found.table, "layer", {"retrieval": "with the map", "unmapped": "without"})
    chance = float(found.table["chance"].iloc[0])
    axes = Axes("Held-out words retrieved", "Target layer", ".0%", (0, 1))
    panel = lines.panel(curves, axes, controls=["without"], baselines=lines.level(chance, "chance"))
    return one(panel, [f"Dashed: chance, {chance:.1%}."])


def spaces(found: Result, layer: int) -> Drawing:
    """Each source word is joined to its translation: the shorter the lines, the better the map."""
    rows = found.tables["picture"][found.tables["picture"]["layer"] == layer]
    sides = [f"{role}: {found.values[role]}" for role in ("source", "target")]
    target = rows[rows["space"] == "target"]
    panels = [
        _space(rows[rows["space"] == space], target, sides, name, layer)
        for space, name in (("source", "Before the map"), ("mapped", "After the map"))
    ]
    return Drawing(panels, key=["Lines join words and their translations."], shared_axes=True)


def _space(
    source: pd.DataFrame, target: pd.DataFrame, sides: list[str], name: str, layer: int
) -> Panel:
    links = source[["x", "y"]].assign(x2=target["x"].to_numpy(), y2=target["y"].to_numpy())
    headings = {"side": "Side", "word": "Word"}
    headings |= {"x": "Target's first component", "y": "Target's second component"}
    points = pd.concat([source.assign(side=sides[0]), target.assign(side=sides[1])])[[*headings]]

    def draw(room: Room) -> Spec:
        bare = {"labels": False, "ticks": False, "grid": False}
        place = {axis: quantity(axis, headings[axis], axis=bare) for axis in ("x", "y")}
        ranges = {"color": [style.ORANGE, style.BLUE], "shape": list(style.SHAPES[:2])}
        look: Spec = {
            channel: category("side", scale={"domain": sides, "range": own}, legend={"columns": 1})
            for channel, own in ranges.items()
        }
        look["tooltip"] = [category("word", "Word")]
        ends = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
        layers = [
            mark("rule", links, place | ends, color=style.GREY, opacity=0.5),
            mark("point", points, place | look, filled=True, size=45, opacity=0.9),
        ]
        return style.layered(layers, room.width - 30, min(room.width - 30, 260))

    title = f"{name}, layer {layer}"
    return Panel(draw, lambda: points.rename(columns=headings), name, title, good_width=260)
