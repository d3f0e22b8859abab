"""Several runs on one chart."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from annotated_types import Len

from explorer.analyses.common.request import Request, Result, public

if TYPE_CHECKING:
    from explorer.analyses.compare import result  # noqa: F401

MOST_RUNS = 4


class Compare(Request["result.CompareResult"]):
    """Draw the headline curves of up to four results on one chart, each with its control."""

    results: Annotated[Sequence[Result], Len(1, MOST_RUNS)]
    """Results of one kind."""
    _: KW_ONLY
    labels: Sequence[str] | None = None
    """A name for each result."""


compare = public(Compare)
