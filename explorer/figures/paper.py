"""Fitting a drawing to a paper's column and page, with text that can be read there."""

from dataclasses import replace

from explorer.errors import ExplorerError
from explorer.figures import style
from explorer.figures.drawing import Drawing, Room
from explorer.figures.style import Spec

COLUMN_INCHES = {1: 3.3, 2: 6.9}
PAGE_INCHES = 9
PIXELS_PER_INCH = 110  # 12-pixel labels print at about 8 points
_LEAST_POINTS = 6
_TRIES = 4


def fitted(drawing: Drawing, columns: int) -> Spec:
    """Only Vega knows how much room the labels take, so it lays the drawing out until it fits."""
    from explorer.figures import export

    most = Room(COLUMN_INCHES[columns] * PIXELS_PER_INCH, PAGE_INCHES * PIXELS_PER_INCH)
    leeway = most.smallest * 72 / PIXELS_PER_INCH / _LEAST_POINTS  # by which it may be scaled down
    room = most
    for _ in range(_TRIES):
        spec = style.inlined(drawing.spec(room))
        width, height = export.measure(spec)
        if width <= most.width * leeway and height <= most.height:
            spare, padding = max(0.0, most.width - width) / 2, spec["config"]["padding"]
            padding |= {side: padding[side] + spare for side in ("left", "right")}
            return spec
        room = replace(
            room,
            width=max(100, room.width - max(0.0, width - most.width)),
            height=max(100, room.height - max(0.0, height - most.height + 10)),
        )
    remedies = ["fewer panels"] * (len(drawing.panels) > 1) + ["two columns"] * (columns == 1)
    raise ExplorerError(
        f"This figure does not fit a page with text of {_LEAST_POINTS} points. Choose "
        f"{', '.join([*remedies, 'shorter titles'])}, or save it as HTML."
    )
