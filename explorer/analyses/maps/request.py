"""Maps between models."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from explorer.analyses.common.request import Request, Seed, Side, Table, public
from explorer.fields import Name

if TYPE_CHECKING:
    from explorer.analyses.maps import result  # noqa: F401


class FitMap(Request["result.FitMapResult"]):
    """Fit a map between two models on aligned words of parallel text, one for each layer.

    Pass the result to other analyses as `map`. It holds the matrices, and so does its saved JSON.
    """

    source: Side
    """The language and the model that are read."""
    target: Side
    """The language and the model that are patched."""
    corpus: Table
    """flores, flores-devtest, pud, starter, hub:NAME, a table or a folder."""
    _: KW_ONLY
    method: Literal["procrustes", "ridge"] = "procrustes"
    """A rotation with a scale and a shift, or any linear map."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""
    n: Annotated[int, Interval(ge=8)] = 1000
    """How many sentences."""
    aligner: Name | None = None
    """The encoder that aligns words. By default mBERT, or XLM-R base if that reads more."""


fit_map = public(FitMap)
