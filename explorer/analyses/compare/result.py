"""What `compare` returns."""

from typing import Any, ClassVar

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.compare import figures


class CompareResult(Result):
    VIEWS: ClassVar = {"runs": View("Runs compared", figures.compared)}

    runs: dict[str, dict[str, Any]]  # each one's verdict, passed and caption
    x_title: str
    y_title: str
    control_name: str

    def judge(self) -> Verdict:
        text = " ".join(f"{name}: {run['verdict']}" for name, run in self.runs.items())
        return Verdict(text, verdicts.all_of(run["passed"] for run in self.runs.values()))

    def describe(self) -> str:
        return " ".join(f"{name}: {run['caption']}" for name, run in self.runs.items())
