"""The figure of scored answers."""

from explorer.analyses.common.result import Result
from explorer.figures import style
from explorer.figures.style import Spec, category, mark, quantity


def shares(found: Result, width: int) -> Spec:
    place = {
        "y": category("answer", sort=None, axis={"ticks": False}),
        "x": quantity(
            "share", "Share among the answers", scale={"domain": [0, 1]}, axis={"format": ".0%"}
        ),
        "tooltip": style.tooltip(found.table, *found.table),
    }
    return style.panel(
        [mark("bar", found.table, place, color=style.BLUE)], width - 90, 24 * len(found.table)
    )
