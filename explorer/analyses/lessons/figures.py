"""Figures of the tour's demonstrations."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import bars, heatmaps, style
from explorer.figures.drawing import Drawing, one
from explorer.figures.heatmaps import Colours, Grid


def hidden_states(found: Result) -> Drawing:
    table = found.table
    cells = pd.DataFrame(
        {"column": table["neuron"].astype(str), "row": table["token"], "value": table["value"]}
    )
    sizes = table["value"].abs()
    colours = Colours.around_zero("Value", sizes.clip(upper=sizes.quantile(0.95)))
    columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
    return one(
        heatmaps.panel(cells, Grid(columns, rows, "Neuron", "Token", row_height=24), colours)
    )


def traps(found: Result) -> Drawing:
    table, names = found.table, {"paper": "as in the paper", "default": "our default"}
    rows = pd.DataFrame(
        {
            "label": table["comparison"],
            "series": table["protocol"].map(names),
            "value": table["cka"],
        }
    )
    headings = {"label": "Comparison", "series": "Protocol", "value": "CKA"}
    return one(bars.panel(rows, headings, ".2f", [style.ORANGE, style.BLUE]))
