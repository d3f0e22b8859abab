"""What `score` returns."""

from typing import ClassVar

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.score import figures


class ScoreResult(Result):
    """`.table` has answer, logprob and share."""

    VIEWS: ClassVar = {"shares": View("The answers' shares", figures.shares)}

    model: str

    def judge(self) -> Verdict:
        best = self.table.loc[self.table["logprob"].idxmax()]
        said = (
            f"The likeliest answer is “{best['answer']}”, with {best['share']:.1%} of the "
            "answers' probability."
        )
        return verdicts.judge("It", []).after(said)

    def describe(self) -> str:
        edits = [
            f"{e['mode']} at layer {e['layer']}, strength {e['strength']:g}"
            for e in self.settings["edits"]
        ]
        return (
            f"Each answer's share of the answers' probability in {self.model}, for "
            f"“{self.settings['prompt']}”. Edits: {'; '.join(edits) or 'none'}."
        )
