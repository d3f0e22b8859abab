"""What `sweep` returns."""

from typing import Any, ClassVar

import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Check, Verdict
from explorer.analyses.sweep import figures
from explorer.data import text as writing

_RIVALS = {"_wrong": "the wrong concept", "": "a shuffled one"}


class SweepResult(Result):
    VIEWS: ClassVar = {"curves": View("The mean change by layer", figures.sweep)}
    AXES = ("Patched layer", "Change for the same concept", "the shuffled control")

    sides: list[str]
    through: str | None
    n: int
    concepts: int
    causal_target: bool
    bands: pd.DataFrame
    items: pd.DataFrame
    deltas: pd.DataFrame
    headline: pd.DataFrame

    def judge(self) -> Verdict:
        return of_bands(self.bands)

    def describe(self) -> str:
        through = f", through {self.through}" if self.through else ""
        return (
            f"Concept sweep from {self.sides[0]} into {self.sides[1]}{through}, on {self.n:,} "
            f"items of {self.provenance['data']['pairs']}, seed {self.settings['seed']}. The "
            "concept's last token is replaced at one layer; the value is the change in the "
            "log-probability of the rest of the sentence. Controls: the wrong and a shuffled "
            "concept. Tests are paired, two-sided, clustered by concept and Holm-corrected."
        )

    def as_patch(self, number: int) -> dict[str, Any]:
        """Arguments for `patch` that repeat row `number` of the items, as the same concept.

        The first answer is the rest of the sentence, and its rival that of another item.
        """
        items, given = self.items, self.settings
        item = items.loc[number]
        rests = [
            text[end:].strip()
            for text, end in zip(items["target"], items["target_concept_end"], strict=True)
        ]
        rival = next((rest for rest in rests[number:] + rests if rest != rests[number]), "…")
        words = {}
        for role in ("source", "target"):
            by_end = {span[1]: word for word, span in writing.word_choices(item[role]).items()}
            words[role] = by_end.get(item[f"{role}_concept_end"], "")
        prompt, rest = (
            item["target"][: item["target_concept_end"]],
            item["target"][item["target_concept_end"] :],
        )
        blank = "" if self.causal_target else " " * rest.startswith(" ") + "___"
        return {
            name: given[name] for name in ("source_model", "source_language", "target_model")
        } | {
            "source_prompt": item["source"],
            "source_word": words["source"],
            "target_prompt": prompt + blank,
            "target_word": words["target"].split("#")[0],
            "answers": [rests[number], rival],
            "mode": "replace",
        }


def of_bands(bands: pd.DataFrame) -> Verdict:
    """Each third of the layers has its own verdict. Holm's correction pays for trying three."""
    alike: dict[Verdict, list[str]] = {}
    for band in bands[bands["condition"] == "same"].to_dict("records"):
        checks = [_check(band, suffix, rival) for suffix, rival in _RIVALS.items()]
        alike.setdefault(verdicts.judge("the same concept", checks), []).append(band["band"])
    sentences = [
        f"In the {verdicts.listed(names)} layers, {verdict.text[0].lower()}{verdict.text[1:]}"
        for verdict, names in alike.items()
    ]
    means = bands.groupby("condition")["mean"].mean()
    if "unmapped" in means:
        sentences.append(
            f"Its mean change is {means['same']:z.2f} with the map, and {means['unmapped']:z.2f} "
            "without."
        )
    outcomes = [verdict.passed for verdict in alike]
    return Verdict(" ".join(sentences), True in outcomes or verdicts.all_of(outcomes))


def _check(band: dict[str, float], suffix: str, rival: str) -> Check:
    p, gain = band[f"p_holm{suffix}"], band[f"gain{suffix}"]
    if pd.isna(p):
        return Check(rival, None, "the items have one concept, which cannot be tested")
    if verdicts.by_p(rival, p, gain < 0).beaten:
        return Check(rival, False, "it does worse")
    above = verdicts.by_p(rival, p, gain > 0).beaten
    if above and not verdicts.is_gain(band["mean"]):
        return Check(rival, False, "it only does less harm")
    return Check(rival, above)
