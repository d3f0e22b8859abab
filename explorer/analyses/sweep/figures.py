"""The figure of a sweep."""

from explorer.analyses.common.result import Result
from explorer.analyses.common.stats import ALPHA
from explorer.figures import lines
from explorer.figures.lines import Axes
from explorer.figures.style import Spec

SWEEP_NAMES = {
    "within": "within the target",
    "same": "same concept",
    "wrong": "wrong concept",
    "shuffled": "shuffled",
    "unmapped": "same, without the map",
}


def sweep(found: Result, width: int) -> Spec:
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
