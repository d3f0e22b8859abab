"""The figure of two models' weights."""

from explorer.analyses.common.result import Result
from explorer.figures import lines
from explorer.figures.drawing import Drawing, one
from explorer.figures.lines import Axes


def weights(found: Result) -> Drawing:
    series = {"correlation": "same place in both models", "shuffled": "shuffled"}
    axes = Axes("Correlation of the weights", "Block")
    return one(lines.panel(lines.long(found.table, "layer", series), axes, controls=["shuffled"]))
