"""The figure of the relation test."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.lines import Axes
from explorer.figures.style import Spec

RELATION_NAMES = {
    "within": "within the target",
    "mapped": "mapped",
    "unmapped": "unmapped",
    "random": "random directions",
}


def relations(found: Result, width: int, facts: str = "test") -> Spec:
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
