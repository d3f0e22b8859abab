"""What the tour's demonstrations return."""

from typing import ClassVar

from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.lessons import figures
from explorer.data import text as writing


class HiddenStatesResult(Result):
    VIEWS: ClassVar = {"states": View("Hidden states", figures.hidden_states)}

    model: str
    width: int

    def judge(self) -> Verdict:
        return Verdict(
            f"Each token is {self.width} numbers at every layer. These are the first "
            f"{self.table['neuron'].nunique()} at layer {self.settings['layer']}.",
            None,
        )

    def describe(self) -> str:
        layer, prompt = self.settings["layer"], writing.normalise(self.settings["prompt"])
        return " ".join(
            [f"Hidden states of {self.model} at layer {layer} for “{prompt}”.", *self.notes]
        )


class CkaTrapsResult(Result):
    VIEWS: ClassVar = {"traps": View("CKA under both protocols", figures.traps)}

    models: list[str]
    layer: int
    n: int

    def judge(self) -> Verdict:
        (*_, length, noise), (*_, fair_length, fair_noise) = (
            self.table["cka"].to_numpy().reshape(2, 4)
        )
        return Verdict(
            f"The paper's protocol gives {noise:.2f} for pure noise and {length:.2f} for wrong "
            f"sentences of equal length. The default gives {fair_noise:z.2f} and "
            f"{fair_length:z.2f}.",
            None,
        )

    def describe(self) -> str:
        return (
            f"Linear CKA of {' and '.join(self.models)} at layer {self.layer}, on {self.n} "
            f"sentences of the starter corpus (model-written), and of two {self.n} × "
            f"{self.settings['width']} noise matrices; seed {self.settings['seed']}."
        )
