"""What the views of a live patch return, and their words."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explorer.analyses.common import stats, verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Check, Verdict
from explorer.analyses.patch import figures
from explorer.analyses.patch.figures import CONTROL_NAMES
from explorer.data import text as writing
from explorer.figures import controls
from explorer.figures.controls import Control

SITE_NAMES = {"residual": "residual stream", "attention": "attention output", "mlp": "MLP output"}
OUTCOMES = {True: "yes", False: "no", None: "no verdict"}
_NO_FRAME = (
    "no words stand out as the cue, so the controls replace the whole source prompt. That cannot "
    "show that its concept matters: name the cue"
)


class _OnePatch(Result):
    source: str
    target: str
    answers: list[str]
    through: str | None  # the map
    causal_target: bool
    control: str  # the main control's condition: "random" where there was no text for it
    draws: int
    cue: list[str] | None  # None if no words stand out, or the control is unrelated states
    control_prompts: pd.DataFrame
    largest: dict[str, list[float]]  # by condition, each draw's largest effect

    def checks(self) -> list[Check]:
        largest, by_cue = self.largest, self.settings["control"] == "cue"
        own = largest["patched"][0]
        if "cue" in largest and self.cue is None:
            return [Check("", None, _NO_FRAME)]
        checks = [
            verdicts.by_rank(self._name(name), own, np.array(largest[name]))
            for name in CONTROL_NAMES
            if name in largest
        ]
        for other in largest.get("contrast", ()):
            checks.append(
                Check("the contrast prompt", verdicts.is_gain(own - other), f"{other:z.2f} nats")
            )
        if checks and ("cue" not in largest if by_cue else not self.draws):
            checks.append(Check("", None, "no control put other words in the cue's place"))
        return checks

    def _against_controls(self, *said: str) -> Verdict:
        text, passed = verdicts.judge("The patch", self.checks())
        drawn = [max(self.largest[name]) for name in CONTROL_NAMES if name in self.largest]
        if passed is None and drawn:
            text = f"The controls reach at most {max(drawn):z.2f} nats. {text}"
        if passed and self.settings["control"] == "unrelated":
            text += " A source with the wrong concept can do that too."
        return Verdict(text, passed).after(*said)

    def _name(self, condition: str) -> str:
        if condition != "cue":
            return CONTROL_NAMES[condition]
        return f"other words in place of {_quoted(self.cue) if self.cue else 'the whole prompt'}"

    def _caption(self, what: str) -> str:
        given, control = self.settings, "none"
        sources = given["source_prompt"]
        state = "state" if isinstance(sources, str) else "mean state"
        action = "added to" if given["mode"] == "add" else "put in place of"
        through = f", through {self.through}" if self.through else ""
        spanning = f", over {given['span']} layers in a row" if given["span"] > 1 else ""
        if self.draws:
            texts = {text["corpus"] for text in self.provenance["data"].get("controls", ())}
            origin = f" from {verdicts.listed(sorted(texts))}" if texts else ""
            origin = " of the same norm" if self.control == "random" else origin
            control = (
                f"{self._name(self.control)} ({self.draws} draws{origin}, seed {given['seed']})"
            )
        return (
            f"{what} The {state} of {self.source} for {_quoted(sources)} is {action} the "
            f"{SITE_NAMES[given['site']]} of {self.target} for {_quoted(given['target_prompt'])} "
            f"at strength {given['strength']:g}{through}{spanning}. Answers: "
            f"{', '.join(self.answers)}. Control: {control}."
        )

    def _best_cell(self) -> "pd.Series[Any]":
        patched = self.table[self.table["condition"] == "patched"]
        return patched.loc[patched["effect"].idxmax()]


class PatchResult(_OnePatch):
    VIEWS: ClassVar = {
        "shares": View("The answers' shares by layer", figures.shares),
        "effect": View("The effect by layer", figures.effect),
        "bars": View("Before and after the patch", figures.bars),
        "next_tokens": View("The likeliest next tokens", figures.next_tokens),
    }
    AXES = ("Patched layer", "Effect (nats)", "the controls' 95th percentile")

    best_layer: int
    effect: float
    p: float | None  # against the main control
    p_values: dict[str, float]
    overshadowing: str | None  # a word that the patch raises far more than the first answer
    tokens: pd.DataFrame
    next_tokens: pd.DataFrame
    headline: pd.DataFrame

    def checks(self) -> list[Check]:
        checks = super().checks()
        if self.overshadowing and verdicts.passed(checks):
            reason = (
                f"it makes “{self.overshadowing}” far likelier than the first answer, which may "
                "rise only as its neighbour"
            )
            checks.append(Check("", None, reason))
        return checks

    def judge(self) -> Verdict:
        return self._against_controls(*_curve(self.table, self.answers[0]))

    def judge_bars(self, layer: int) -> Verdict:
        rows = self.table[
            (self.table["layer"] == layer) & (self.table["answer"] == self.answers[0])
        ]
        before, after = (rows[rows["condition"] == c].iloc[0] for c in ("baseline", "patched"))
        return Verdict(
            f"Patched at layer {layer}, the share of “{self.answers[0]}” goes from "
            f"{before['share']:.1%} to {after['share']:.1%}, and its log-probability changes by "
            f"{after['logprob'] - before['logprob']:+z.2f}. One layer has no test of its own.",
            None,
        )

    def choice_of_layer(self) -> Control:
        return controls.layers(self.table["layer"].unique(), self.best_layer, "Patched layer")

    def describe(self) -> str:
        return self._caption("Activation patching, one layer at a time.")

    def overview(self) -> pd.DataFrame:
        return self.table[~self.table["condition"].isin(CONTROL_NAMES)].drop(columns="draw")


class PatchGridResult(_OnePatch):
    VIEWS: ClassVar = {"grid": View("A map of the patch's effects", figures.grid)}

    axes: dict[str, str]

    def judge(self) -> Verdict:
        best = self._best_cell()
        return self._against_controls(
            f"The largest effect on “{self.answers[0]}” is {best['effect']:z.2f} nats, at layer "
            f"{best['layer']} ({self.axes['row'].lower()}: {best['label']})."
        )

    def describe(self) -> str:
        return self._caption(f"The first answer's effect by layer and {self.axes['row'].lower()}.")


class HeadsResult(_OnePatch):
    VIEWS: ClassVar = {"heads": View("The heads' contributions", figures.grid)}

    axes: dict[str, str]

    def judge(self) -> Verdict:
        best = self._best_cell()
        return self._against_controls(
            f"With the patch at layer {self.settings['layer']}, head {best['head']} of layer "
            f"{best['layer']} adds most to the log-odds of “{self.answers[0]}”: "
            f"{best['effect']:z.2f} nats."
        )

    def describe(self) -> str:
        return self._caption(
            "Change in each head's direct contribution to the log-odds of the first answer's first "
            f"token, for a patch at layer {self.settings['layer']}."
        )


class ContinuationResult(_OnePatch):
    VIEWS: ClassVar = {"texts": View("Continuations", figures.texts)}

    def judge(self) -> Verdict:
        baseline, patched, *others = self.table["text"]
        changed = patched != baseline
        text = f"The patch {'changes' if changed else 'does not change'} the continuation."
        if others:
            same = f", and in {others.count(patched)} to the same text" * changed
            text += (
                f" With {self._name(self.control)}, it changes in "
                f"{len(others) - others.count(baseline)} of {len(others)} draws{same}. This is no "
                "test."
            )
        return Verdict(text, None)

    def describe(self) -> str:
        return self._caption(f"Greedy continuation, patched at layer {self.settings['layer']}.")


class PatchManyResult(Result):
    VIEWS: ClassVar = {"mean": View("The mean effect by layer", figures.many)}
    AXES = ("Patched layer", "Mean effect (nats)", "the controls' mean")

    prompts: pd.DataFrame
    effects: pd.DataFrame
    headline: pd.DataFrame
    first_caption: str

    def judge(self) -> Verdict:
        outcomes = {word: outcome for outcome, word in OUTCOMES.items()}
        cases = [
            [Check("its control", outcomes[row["passed"]], row["why_no_verdict"])]
            * pd.notna(row["p"])
            for row in self.prompts.to_dict("records")
        ]
        best = self.headline.loc[self.headline["value"].idxmax()]
        text, passed = verdicts.tally("The patch", cases, "prompts").after(
            f"The mean effect is largest at layer {best['x']:.0f}: {best['value']:z.2f} nats."
        )
        if len(cases) > 1 and (decided := sum(verdicts.passed(c) is not None for c in cases)):
            text += f" Of {decided}, chance would let {stats.ALPHA * decided:.1f} pass."
        return Verdict(text, passed)

    def describe(self) -> str:
        return (
            f"Mean, with its 95% t interval, over the {len(self.prompts)} prompts of "
            f"{self.provenance['data']['prompts']}. The first of them: {self.first_caption}"
        )


def _quoted(texts: str | list[str]) -> str:
    distinct = dict.fromkeys([texts] if isinstance(texts, str) else texts)
    return verdicts.listed([f"“{writing.normalise_prompt(text)}”" for text in distinct])


def _curve(table: pd.DataFrame, answer: str) -> list[str]:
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
