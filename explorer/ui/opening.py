"""What a page opens on, and the one click to the paper's own models and data."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from explorer.data import corpora
from explorer.models import catalogue, files
from explorer.runtime import hosting, limits
from explorer.ui import running
from explorer.ui.inputs import Inputs

Values = Mapping[str, Any]

_BYTES_PER_WEIGHT = 4


def _models_in(values: Values) -> list[str]:
    sides = [side.split("=", 1)[-1] for side in values.get("sides", ())]
    return sides + [value for name, value in values.items() if name.endswith("model")]


def is_offered(values: Values) -> bool:
    named = _models_in(values)
    return set(named) <= set(map(catalogue.hub_name, hosting.models(named)))


def models(linked: Values, *examples: Values) -> Values:
    """The first example whose models this server offers. A link's own are never replaced."""
    if _models_in(linked):
        roles = [role for role in ("source", "target") if f"{role}_model" in linked]
        own = {f"{r}_language": catalogue.own_language(linked[f"{r}_model"]) for r in roles}
        return {name: language for name, language in own.items() if language}
    if offered := next(filter(is_offered, examples), None):
        return offered
    last, model = examples[-1], hosting.models()[0]
    sides = [f"{side.split('=')[0]}={model}" for side in last.get("sides", ())]
    changed = {name: model for name in last if name.endswith("model")}
    if language := catalogue.own_language(model):
        changed |= {name: language for name in last if name.endswith("language")}
    return {**last, **changed, **({"sides": sides} if sides else {})}


def offer(inputs: Inputs, label: str, values: Values, also: tuple[str, ...] = ()) -> None:
    """A button that sets these inputs, and agrees to their download. `also` are further models."""
    if not is_offered(values) or _models_in(inputs.values) == _models_in(values):
        return
    with running.in_place("offer"):
        _button(inputs, label, values, also)


def _button(inputs: Inputs, label: str, values: Values, also: tuple[str, ...]) -> None:
    lacking = [
        n for n in (*_models_in(values), *also) if n in hosting.models([n]) and not files.at_hand(n)
    ]
    entries = [catalogue.entries()[name] for name in lacking]
    sizes = {entry.label: _BYTES_PER_WEIGHT * (entry.parameters or 0) for entry in entries}
    if "flores" in values.values() and not corpora.has_flores():
        sizes[corpora.FLORES.title] = corpora.FLORES.size or 0

    def accept() -> None:
        running.approve(sizes)
        inputs.edit(**values)

    size = f" (downloads {limits.readable_size(sum(sizes.values()))})" if sizes else ""
    st.button(label + size, on_click=accept, wrap=True)
