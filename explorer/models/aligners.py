"""Choosing the encoder that aligns words. One that cannot read a side would link at random."""

import os
from collections.abc import Mapping, Sequence

from explorer.models import catalogue, coverage, files
from explorer.models.files import ModelFiles
from explorer.runtime import hosting

CANDIDATES = (catalogue.MBERT, catalogue.XLMR_BASE)  # SimAlign's two, in order of preference
_FEW_UNKNOWN = 0.05


def choose(
    asked: str | os.PathLike[str] | None, texts: Mapping[str, Sequence[str]]
) -> tuple[ModelFiles, list[str]]:
    """The aligner for these texts, which are by language, and notes on what it cannot read.

    One aligner serves all sides, so that the cells of a heatmap can be compared.
    """
    hosted = [catalogue.find(name) for name in hosting.models()]
    offered = [name for name in CANDIDATES if catalogue.find(name) in hosted] or CANDIDATES
    worst: dict[ModelFiles, float] = {}
    for name in offered if asked is None else [asked]:
        model = files.locate(name)
        worst[model] = max(coverage.of_corpus(model, own).share for own in texts.values())
        if worst[model] <= _FEW_UNKNOWN:
            break
    best = min(worst, key=worst.__getitem__)
    return best, coverage.check(best, texts, "The aligner ")
