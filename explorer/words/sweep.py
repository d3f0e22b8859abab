"""The verdict on a sweep."""

import pandas as pd

from explorer import verdicts
from explorer.verdicts import Check, Verdict

_RIVALS = {"_wrong": "the wrong concept", "": "a shuffled one"}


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
