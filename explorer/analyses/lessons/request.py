"""Two small demonstrations for the tour."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval, Len

from explorer.analyses.common.request import Request, Seed, Side, public
from explorer.fields import Count, Name

if TYPE_CHECKING:
    from explorer.analyses.lessons import result  # noqa: F401


class HiddenStates(Request["result.HiddenStatesResult"]):
    """Show the first few neurons of each token's state."""

    model: Name
    """A hub name or a folder."""
    prompt: str
    """The text to read."""
    _: KW_ONLY
    layer: Count = 0
    """0 is the embedding; k is the output of block k."""


class CkaTraps(Request["result.CkaTrapsResult"]):
    """Show what each CKA protocol gives for noise, and for length alone."""

    sides: Annotated[Sequence[Side], Len(2, 2)]
    """Two languages, each with its model."""
    _: KW_ONLY
    n: Annotated[int, Interval(ge=8)] = 200
    """How many sentences."""
    width: Annotated[int, Interval(ge=2, le=8192)] = 768
    """The width of the noise."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""


hidden_states = public(HiddenStates)
cka_traps = public(CkaTraps)
