"""Do two models of one shape come from the same initial weights?"""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from explorer.analyses.common.request import Request, Seed, public
from explorer.fields import Name

if TYPE_CHECKING:
    from explorer.analyses.weights import result  # noqa: F401


class CompareWeights(Request["result.CompareWeightsResult"]):
    """Correlate the weights of two models of one shape, block by block."""

    source_model: Name
    """A hub name or a folder."""
    target_model: Name
    """A hub name or a folder."""
    _: KW_ONLY
    seed: Seed = 0
    """Seeds all that is drawn at random."""


compare_weights = public(CompareWeights)
