"""Several runs on one chart."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, mark


def compared(found: Result, width: int) -> Spec:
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
