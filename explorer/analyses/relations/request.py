"""The relation test, which shows whether a patched state carries its meaning."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from explorer.analyses.common.request import Request, Result, Seed, Side, Table, public

if TYPE_CHECKING:
    from explorer.analyses.relations import result  # noqa: F401


class Relations(Request["result.RelationsResult"]):
    """Test how often a donor's state, in place of a fact's subject, puts its answer first."""

    source: Side
    """The language and the model that are read."""
    target: Side
    """The language and the model that are patched."""
    _: KW_ONLY
    facts: Table = "starter"
    """starter, or a table with the columns id, language, subject, answer and prompt."""
    test_facts: Annotated[int, Interval(ge=2)] | None = None
    """How many of the first facts are scored, at the layer that is best for the others."""
    map: Result | None = None
    """A result of fit_map, through which the source's states pass."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""


relations = public(Relations)
