"""Several runs on one chart."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.drawing import Drawing, one
from explorer.figures.lines import Axes


def compared(found: Result) -> Drawing:
    table, control = found.table, found.values["control_name"]
    curves = pd.DataFrame({"series": table["run"], "x": table["x"], "y": table["value"]})
    axes = Axes(found.values["y_title"], found.values["x_title"])
    dotted = curves.assign(kind=control, y=table["control"]).dropna()
    return one(lines.panel(curves, axes, dotted=dotted), [f"Dotted: {control}."])
