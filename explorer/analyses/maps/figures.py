"""Figures of a map between two models."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines, style
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity


def retrieval(found: Result, width: int) -> Spec:
    curves = lines.long(found.table, "layer", {"retrieval": "with the map", "unmapped": "without"})
    chance = float(found.table["chance"].iloc[0])
    axes = Axes("Held-out words retrieved", "Target layer", ".0%", (0, 1))
    key = [f"Dashed: chance, {chance:.1%}."]
    return lines.chart(
        curves, axes, width, controls=["without"], baselines=lines.level(chance), key=key
    )


def spaces(found: Result, width: int, layer: int | None = None) -> Spec:
    """Each source word is joined to its translation: the shorter the lines, the better the map."""
    layer = found.values["best_layer"] if layer is None else layer
    rows = found.tables["picture"].query("layer == @layer")
    target = rows[rows["space"] == "target"]
    across = 2 if width > style.NARROW else 1
    names = {"source": found.values["source"], "target": found.values["target"]}
    domain = [f"source: {names['source']}", f"target: {names['target']}"]
    legend = {"orient": "bottom", "columns": across}
    look = {
        "color": category(
            "side", scale={"domain": domain, "range": [style.ORANGE, style.BLUE]}, legend=legend
        ),
        "shape": category(
            "side", scale={"domain": domain, "range": list(style.SHAPES[:2])}, legend=legend
        ),
    }
    place = {
        axis: quantity(
            axis,
            f"Target's {name} component",
            axis={"labels": False, "ticks": False, "grid": False},
        )
        for axis, name in (("x", "first"), ("y", "second"))
    }
    panels = []
    for space, title in (("source", "Before the map"), ("mapped", "After the map")):
        source = rows[rows["space"] == space]
        links = source.assign(x2=target["x"].to_numpy(), y2=target["y"].to_numpy())
        points = pd.concat([source.assign(side=domain[0]), target.assign(side=domain[1])])
        layers = [
            mark(
                "rule",
                links,
                place | {"x2": {"field": "x2"}, "y2": {"field": "y2"}},
                color=style.GREY,
                opacity=0.5,
            ),
            mark(
                "point",
                points,
                place | look | {"tooltip": [category("word", "word")]},
                filled=True,
                size=45,
                opacity=0.9,
            ),
        ]
        side = width / across - 60
        panels.append(style.panel(layers, side, min(side, 280), f"{title}, layer {layer}"))
    return style.arranged(panels, across, x="shared", y="shared")
