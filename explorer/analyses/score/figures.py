"""The figure of scored answers."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import bars
from explorer.figures.drawing import Drawing, one


def shares(found: Result) -> Drawing:
    rows = pd.DataFrame({"label": found.table["answer"], "value": found.table["share"]})
    return one(bars.panel(rows, {"label": "Answer", "value": "Share among the answers"}, ".1%"))
