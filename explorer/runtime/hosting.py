"""What a visitor to a hosted app may do. On a user's own machine, everything is allowed."""

import os
from collections.abc import Iterable
from typing import Literal

from explorer.errors import ExplorerError

VARIABLE = "EXPLORER_HOSTED_MODELS"  # set by `crosslingual-explorer host`

Action = Literal["name a model", "name a path", "fetch a data set", "fetch a treebank"]

_REFUSALS: dict[Action, str] = {
    "name a model": "This server offers only the models that its host has listed.",
    "name a path": "Files on this server cannot be named. Upload your file instead.",
    "fetch a data set": "This server does not fetch data sets. Upload your file instead.",
    "fetch a treebank": "This server fetches the pinned treebanks only. Upload yours instead.",
}


def is_own_machine() -> bool:
    return not models()


def models(otherwise: Iterable[str] = ()) -> list[str]:
    """The models to offer: the host's, or on a user's own machine those given."""
    listed = [name.strip() for name in os.environ.get(VARIABLE, "").split(",")]
    return list(filter(None, listed)) or list(otherwise)


def require_allowed(action: Action) -> None:
    if not is_own_machine():
        raise ExplorerError(_REFUSALS[action])
