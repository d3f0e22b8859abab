"""Scoring answers, with or without edits."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from annotated_types import Len

from explorer.analyses.common.request import Request, public
from explorer.engine.edit import Edit
from explorer.fields import Name
from explorer.runtime import limits

if TYPE_CHECKING:
    from explorer.analyses.score import result  # noqa: F401


class Score(Request["result.ScoreResult"]):
    """The log-probability of each answer after a prompt, or at its blank."""

    model: Name
    """A hub name or a folder."""
    prompt: str
    """The text to read. An encoder needs ___ in it."""
    answers: Annotated[Sequence[str], Len(1, limits.SCORED_ANSWERS)]
    """Each is scored over all its tokens."""
    _: KW_ONLY
    edits: Sequence[Edit] = ()
    """Changes to the model's states, made in this order."""


score = public(Score)
