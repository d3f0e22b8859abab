"""Figures of the tour's demonstrations."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import heatmaps, style
from explorer.figures.heatmaps import Colours
from explorer.figures.style import Spec, category, mark, quantity


def hidden_states(found: Result, width: int) -> Spec:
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


def traps(found: Result, width: int) -> Spec:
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
