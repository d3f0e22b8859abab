"""What `compare_weights` returns."""

from typing import ClassVar

import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.weights import figures

_CLEARLY_SHARED = 0.02


class CompareWeightsResult(Result):
    VIEWS: ClassVar = {"weights": View("The weights' correlation by block", figures.weights)}

    models: list[str]
    correlation: float
    matrices: pd.DataFrame

    def judge(self) -> Verdict:
        control = self.table["shuffled"].abs().max()
        check = verdicts.by_size(
            "shuffled weights", self.correlation, max(_CLEARLY_SHARED, 5 * control)
        )
        ruling = "That gives no sign of a shared origin."
        if check.beaten:
            ruling = "They seem to share their origin, and so their coordinates."
        return Verdict(ruling, check.beaten).after(
            f"The weights correlate at {self.correlation:z.3f} on average; shuffled, at most "
            f"{control:.3f}."
        )

    def describe(self) -> str:
        return (
            f"Pearson correlation between the weight matrices of {' and '.join(self.models)}, "
            f"averaged within each block ({len(self.matrices)} matrices). Control: one side's "
            f"entries shuffled, seed {self.settings['seed']}."
        )
