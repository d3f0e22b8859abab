"""Verdicts on live patches."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explorer import verdicts
from explorer.data.cues import Cue
from explorer.figures.patching import CONTROL_NAMES
from explorer.verdicts import Check, Verdict

_NO_FRAME = (
    "no words stand out as the cue, so the controls replace the whole source prompt. That cannot "
    "show that its concept matters: name the cue"
)
_NO_CUE_CONTROL = "no control put other words in the cue's place"


@dataclass(frozen=True)
class ControlTest:
    """The main control of a patch, in any of its views."""

    kind: str  # its condition: "cue", "unrelated", or "random" where there was no text
    count: int
    cue: Cue | None  # None if unrelated states were asked for
    overshadowing: str | None = None  # a word that the patch raises far more than the answer

    def name(self, condition: str) -> str:
        if condition == "contrast":
            return "the contrast prompt"
        if condition == "cue" and self.cue:
            words = [f"“{word}”" for word in dict.fromkeys(self.cue.as_phrases().words)]
            place = "the whole prompt" if self.cue.whole else verdicts.listed(words)
            return f"other words in place of {place}"
        return CONTROL_NAMES[condition]

    def checks(self, effects: Mapping[str, np.ndarray]) -> list[Check]:
        """`effects` is [draw, ...] for each condition. Each draw counts with its largest."""
        largest = {name: e.reshape(len(e), -1).max(axis=1) for name, e in effects.items()}
        own = float(largest["patched"][0])
        if self.cue and self.cue.whole and "cue" in largest:
            return [Check("", None, _NO_FRAME)]
        checks = [
            verdicts.by_rank(self.name(name), own, largest[name])
            for name in CONTROL_NAMES
            if name in largest
        ]
        if "contrast" in largest:
            other = float(largest["contrast"][0])
            larger = verdicts.is_gain(own - other)
            checks.append(Check(self.name("contrast"), larger, f"{other:z.2f} nats"))
        if checks and not (self.count and (self.kind == "cue" or self.cue is None)):
            checks.append(Check("", None, _NO_CUE_CONTROL))
        if self.cue and self.overshadowing and verdicts.passed(checks):
            reason = (
                f"it makes “{self.overshadowing}” far likelier than the first answer, which may "
                "rise only as its neighbour"
            )
            checks.append(Check("", None, reason))
        return checks

    def judge(self, effects: Mapping[str, np.ndarray]) -> Verdict:
        text, passed = verdicts.judge("The patch", self.checks(effects))
        if passed is None and (others := [e.max() for c, e in effects.items() if c != "patched"]):
            text = f"The controls reach at most {max(others):z.2f} nats. {text}"
        if passed and self.cue is None:
            text += " A source with the wrong concept can do that too."
        return Verdict(text, passed)


def curve(table: pd.DataFrame, answer: str) -> list[str]:
    """What the chart of shares shows of the first answer, and the effect that is tested."""
    rows = table[table["answer"] == answer]
    before, patched = (rows[rows["condition"] == name] for name in ("baseline", "patched"))
    start = before["share"].iloc[0]
    peak, best = (patched.loc[patched[column].idxmax()] for column in ("log_odds", "effect"))
    if not verdicts.is_gain(peak["log_odds"] - before["log_odds"].iloc[0]):
        return [f"At no layer does the share of “{answer}” rise above its {start:.1%}."]
    sentences = [
        f"The share of “{answer}” goes from {start:.1%} to a peak of {peak['share']:.1%} at layer "
        f"{peak['layer']}."
    ]
    if not verdicts.is_gain(peak["effect"]):
        sentences.append("But there it is no likelier than before: its rivals only fall further.")
    if verdicts.is_gain(best["effect"]):
        where = "there" if best["layer"] == peak["layer"] else f"at layer {best['layer']}"
        sentences.append(f"The tested effect is largest {where}: {best['effect']:.2f} nats.")
    if len(unmapped := rows[rows["condition"] == "unmapped"]):
        sentences.append(f"Without the map, the share peaks at {unmapped['share'].max():.1%}.")
    return sentences
