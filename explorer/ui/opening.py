"""What a page opens on: Goldfish and FLORES if they can be had, else something that can."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from explorer.data import corpora
from explorer.errors import ExplorerError
from explorer.models import catalogue, files
from explorer.runtime import hosting
from explorer.ui import running, text

Values = Mapping[str, Any]

_RETRY_SECONDS = 300
_failures: dict[str, tuple[float, str]] = {}


def _why_not(name: str, get: Callable[[], object]) -> str | None:
    """Opening examples download without asking. A failure is not retried for a while."""
    when, reason = _failures.get(name, (-_RETRY_SECONDS, ""))
    if reason and time.monotonic() - when < _RETRY_SECONDS:
        return reason
    try:
        with running.showing_progress():
            get()
    except ExplorerError as error:
        _failures[name] = time.monotonic(), str(error)
        return str(error)
    return None


def _models_in(values: Values) -> list[str]:
    sides = [side.split("=", 1)[-1] for side in values.get("sides", ())]
    return sides + [value for name, value in values.items() if name.endswith("model")]


def models(linked: Values, wanted: Values, *fallbacks: Values) -> Values:
    """The first of these whose models can be had. Models that a link names are never replaced."""
    if _models_in(linked):
        roles = [role for role in ("source", "target") if f"{role}_model" in linked]
        own = {
            f"{role}_language": catalogue.own_language(linked[f"{role}_model"]) for role in roles
        }
        return {name: language for name, language in own.items() if language}
    reason = None
    for candidate in (
        wanted,
        *fallbacks,
        *map(partial(_with_model, wanted), hosting.models()[:1]),
    ):
        names = list(dict.fromkeys(_models_in(candidate)))
        problem = next(
            filter(None, (_why_not(name, partial(files.locate, name)) for name in names)), None
        )
        if problem is None:
            if reason:
                _tell(f"This page opened on {' and '.join(map(catalogue.label, names))}. {reason}")
            return candidate
        reason = reason or problem
    return wanted


def _with_model(values: Values, model: str) -> Values:
    changed = {name: model for name in values if name.endswith("model")}
    sides = [f"{side.split('=')[0]}={model}" for side in values.get("sides", ())]
    return {**values, **changed, **({"sides": sides} if sides else {})}


def corpus(linked: Values, name: str = "corpus") -> Values:
    if name in linked:
        return {}
    if reason := flores_problem():
        _tell(f"This page opened on the starter corpus, which is model-written. {reason}")
        return {name: "starter"}
    return {name: "flores"}


def flores_problem() -> str | None:
    return _why_not("flores", partial(corpora.load, "flores", ["eng_Latn"]))


def _tell(message: str) -> None:
    st.session_state.setdefault(f"notices of {st.session_state['page']}", []).append(message)


def notices() -> None:
    """Why the page did not open on its defaults. Shown until it is dismissed."""
    key = f"notices of {st.session_state['page']}"
    if messages := st.session_state.get(key):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.info(text.plain(" ".join(messages)), width="stretch")
            st.button(":material/close:", help="Dismiss", type="tertiary", on_click=messages.clear)
