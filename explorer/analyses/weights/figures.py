"""The figure of two models' weights."""

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.lines import Axes
from explorer.figures.style import Spec


def weights(found: Result, width: int) -> Spec:
    series = {"correlation": "same place in both models", "shuffled": "shuffled"}
    axes = Axes("Correlation of the weights", "Block")
    return lines.chart(lines.long(found.table, "layer", series), axes, width, controls=["shuffled"])
