"""A page's inputs as the query of a link, and back. A link holds codes, as labels may change."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from explorer.figures.controls import Query

VERSION = "2"


def as_query(values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Every value, defaults too: a later release may have other defaults."""

    def written(value: Any) -> list[str]:
        if isinstance(value, list):
            return value or [""]
        return [str(int(value) if isinstance(value, bool) else value)]

    return {"v": [VERSION]} | {name: written(value) for name, value in values.items()}


def read(query: Query, defaults: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The values that a query gives, each of its default's type, and what is wrong with it."""
    given, problems = {}, []
    if query.get("v", [VERSION])[-1] not in ("1", VERSION):
        problems.append("This link is from a newer version. Parts of it may be missed.")
    for name in defaults.keys() & query.keys():
        try:
            given[name] = _parsed(query[name], defaults[name])
        except ValueError:
            problems.append(f"The link's {name} is not a number, so the default is used.")
    return given, problems


def _parsed(texts: Sequence[str], default: Any) -> Any:
    if isinstance(default, list):
        return [item for item in texts if item]
    if not texts:
        return default
    if isinstance(default, bool):
        return texts[-1].lower() in ("1", "true")
    value = type(default)(texts[-1])
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError
    return value
