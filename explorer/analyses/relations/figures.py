"""The figure of the relation test."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.drawing import Drawing, one
from explorer.figures.lines import Axes

RELATION_NAMES = {
    "within": "within the target",
    "mapped": "mapped",
    "unmapped": "unmapped",
    "random": "random directions",
}


def relations(found: Result, facts: str) -> Drawing:
    rows = found.table[found.table["facts"] == facts]
    curves = pd.DataFrame(
        {"series": rows["condition"].map(RELATION_NAMES), "x": rows["layer"], "y": rows["first"]}
    )
    panel = lines.panel(
        curves,
        Axes("Donor's answer ranks first", "Patched layer", ".0%", (0, 1)),
        controls=[RELATION_NAMES["random"]],
        baselines=lines.level(rows["chance"].iloc[0], "chance"),
    )
    return one(panel, ["Dashed: chance.", f"{rows['pairs'].iloc[0]} pairs of {facts} facts."])
