"""Figures of sweeps, maps between models, the relation test, and runs side by side."""

import pandas as pd

from explorer.figures import heatmaps, lines, style
from explorer.figures.findings import Findings
from explorer.figures.heatmaps import Colours
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity
from explorer.stats import ALPHA

SWEEP_NAMES = {
    "within": "within the target",
    "same": "same concept",
    "wrong": "wrong concept",
    "shuffled": "shuffled",
    "unmapped": "same, without the map",
}
RELATION_NAMES = {
    "within": "within the target",
    "mapped": "mapped",
    "unmapped": "unmapped",
    "random": "random directions",
}


def sweep(found: Findings, width: int) -> Spec:
    table = found.table
    curves = table[["low", "high"]].assign(
        series=table["condition"].map(SWEEP_NAMES),
        x=table["layer"],
        y=table["mean"],
        significant=table["p_holm"] <= ALPHA,
    )
    return lines.chart(
        curves,
        Axes("Change in log-probability", "Patched layer"),
        width,
        controls=["shuffled"],
        baselines=lines.level(0),
        key=["Bands: 95% intervals.", "Rings: differs from shuffled (Holm, 0.05)."],
    )


def retrieval(found: Findings, width: int) -> Spec:
    curves = lines.long(found.table, "layer", {"retrieval": "with the map", "unmapped": "without"})
    chance = float(found.table["chance"].iloc[0])
    axes = Axes("Held-out words retrieved", "Target layer", ".0%", (0, 1))
    key = [f"Dashed: chance, {chance:.1%}."]
    return lines.chart(
        curves, axes, width, controls=["without"], baselines=lines.level(chance), key=key
    )


def spaces(found: Findings, width: int, layer: int | None = None) -> Spec:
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


def relations(found: Findings, width: int, facts: str = "test") -> Spec:
    rows = found.table[found.table["facts"] == facts]
    curves = pd.DataFrame(
        {"series": rows["condition"].map(RELATION_NAMES), "x": rows["layer"], "y": rows["first"]}
    )
    return lines.chart(
        curves,
        Axes("Donor's answer ranks first", "Patched layer", ".0%", (0, 1)),
        width,
        controls=[RELATION_NAMES["random"]],
        baselines=lines.level(float(rows["chance"].iloc[0])),
        key=["Dashed: chance.", f"{rows['pairs'].iloc[0]} pairs of {facts} facts."],
    )


def compared(found: Findings, width: int) -> Spec:
    table = found.table
    curves = pd.DataFrame({"series": table["run"], "x": table["x"], "y": table["value"]})
    axes = Axes(found.values["y_title"], found.values["x_title"])
    spec = lines.chart(curves, axes, width, key=[f"Dotted: {found.values['control_name']}."])
    line = next(layer for layer in spec["layer"] if layer["mark"]["type"] == "line")
    controls = curves.assign(y=table["control"]).dropna()
    spec["layer"].insert(
        0, mark("line", controls, line["encoding"], strokeDash=[2, 3], strokeWidth=1.5)
    )
    return spec


def hidden_states(found: Findings, width: int) -> Spec:
    table = found.table
    cells = pd.DataFrame(
        {"column": table["neuron"].astype(str), "row": table["token"], "value": table["value"]}
    )
    colours = Colours.around_zero(
        "Value", table["value"].abs().clip(upper=table["value"].abs().quantile(0.95))
    )
    columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
    return heatmaps.chart(
        cells, columns, rows, colours, width, x_title="Neuron", y_title="Token", row_height=24
    )


def traps(found: Findings, width: int) -> Spec:
    names = {"paper": "as in the paper", "default": "our default"}
    rows = found.table.assign(protocol=found.table["protocol"].map(names))
    order = list(names.values())
    place = {
        "y": category("comparison", sort=None, axis={"ticks": False}),
        "yOffset": category("protocol", scale={"domain": order}),
        "x": quantity(
            "cka",
            "CKA",
            scale={"domain": [min(0.0, rows["cka"].min()), 1.1]},
            axis={"values": [0, 0.5, 1]},
        ),
    }
    colour = category(
        "protocol",
        scale={"domain": order, "range": [style.ORANGE, style.BLUE]},
        legend={"orient": "bottom"},
    )
    labels = rows.assign(text=rows["cka"].map("{:z.2f}".format), cka=rows["cka"].clip(lower=0))
    layers = [
        mark("bar", rows, place | {"color": colour}),
        mark(
            "text",
            labels,
            place | {"text": category("text")},
            align="left",
            dx=4,
        ),
    ]
    return style.panel(layers, max(160, width - 240), 26 * len(rows))
