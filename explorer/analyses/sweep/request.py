"""The concept sweep."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from explorer.analyses.common.request import Request, Result, Seed, Table, public
from explorer.fields import Name

if TYPE_CHECKING:
    from explorer.analyses.sweep import result  # noqa: F401


class Sweep(Request["result.SweepResult"]):
    """Patch the concept of many minimal pairs, at every layer, under four conditions."""

    source_model: Name
    """A hub name or a folder."""
    source_language: str
    """A code such as fra_Latn, or a name."""
    target_model: Name
    """A hub name or a folder."""
    target_language: str
    """A code such as fra_Latn, or a name."""
    pairs: Table
    """xcomps, starter, or a table with the columns id, language, acceptable and unacceptable."""
    _: KW_ONLY
    n: Annotated[int, Interval(ge=5)] = 5000
    """How many items at most."""
    map: Result | None = None
    """A result of fit_map, through which the source's states pass."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""


sweep = public(Sweep)
