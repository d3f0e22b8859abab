"""What `relations` returns."""

from typing import ClassVar

import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.relations import figures
from explorer.figures.controls import Control

_GROUPS = {"test": "the test facts", "other": "the other facts", "all": "all facts"}
_RIVALS = {"unmapped": "unmapped states", "random": "random directions"}


class RelationsResult(Result):
    VIEWS: ClassVar = {"ranks": View("The relation test by layer", figures.relations)}
    AXES = ("Patched layer", "Donor's answer ranks first", "random directions")

    sides: list[str]
    through: str | None
    n: int
    layer: int  # chosen on the other facts
    first: float  # of the test facts, at that layer
    headline: pd.DataFrame

    def judge(self) -> Verdict:
        return self.judge_ranks()

    def choice_of_facts(self) -> Control:
        return Control("Facts", _GROUPS, "test", subject="on {}", link="group")

    def judge_ranks(self, facts: str = "test") -> Verdict:
        layer = self.layer
        rows = self.table[(self.table["facts"] == facts) & (self.table["layer"] == layer)]
        first, chance = rows.set_index("condition")["first"], rows["chance"].iloc[0]
        main = "mapped" if "mapped" in first else "unmapped"
        levels = {name: first[c] for c, name in _RIVALS.items() if c in first and c != main}
        said = (
            f"At layer {layer}, the donor's answer ranks first in {first[main]:.0%} of the "
            f"{rows['pairs'].iloc[0]} pairs of {_GROUPS[facts]} with {main} states "
            f"({first['within']:.0%} within the target)."
        )
        # Pairs with one donor succeed or fail together, so each answer counts as one case.
        verdict = verdicts.on_share(
            "That", first[main], round(1 / chance), levels | {"chance": chance}
        )
        if facts == "test":
            return verdict.after(said, "The layer was chosen on the other facts.")
        rates = verdicts.listed([f"{level:.0%} for {name}" for name, level in levels.items()])
        return Verdict(
            f"{said} The controls give {rates}, and chance {chance:.1%}. No verdict: the layer was "
            f"chosen on {'these' if facts == 'other' else 'some of these'} facts.",
            None,
        )

    def describe(self) -> str:
        through = f" through {self.through}" if self.through else ""
        also = ", unmapped states" * ({"mapped", "unmapped"} <= set(self.table["condition"]))
        return (
            f"Relation test on {self.provenance['data']['facts']}, {self.n} facts. The subject's "
            f"state in {self.sides[1]} is replaced by a donor's from {self.sides[0]}{through}. "
            f"Controls: random directions{also} and chance; seed {self.settings['seed']}."
        )
