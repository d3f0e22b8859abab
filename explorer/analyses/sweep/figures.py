"""The figure of a sweep."""

from explorer.analyses.common.result import Result
from explorer.analyses.common.stats import ALPHA
from explorer.figures import lines
from explorer.figures.drawing import Drawing, one
from explorer.figures.lines import Axes

SWEEP_NAMES = {
    "within": "within the target",
    "same": "same concept",
    "wrong": "wrong concept",
    "shuffled": "shuffled",
    "unmapped": "same, without the map",
}


def sweep(found: Result) -> Drawing:
    table = found.table
    curves = table[["low", "high"]].assign(
        series=table["condition"].map(SWEEP_NAMES),
        x=table["layer"],
        y=table["mean"],
        significant=table["p_holm"] <= ALPHA,
    )
    axes = Axes("Change in log-probability", "Patched layer")
    return one(
        lines.panel(curves, axes, controls=["shuffled"], baselines=lines.level(0)),
        ["Bands: 95% intervals.", "Rings: differs from shuffled (Holm, 0.05)."],
    )
