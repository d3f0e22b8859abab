"""A page's inputs. They live in the session and in the address, so a link restores them.

The address holds codes. Streamlit's own binding would put labels there, and those may change.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import streamlit as st

from explorer import fields
from explorer.ui import text

LINK_VERSION = "2"
LINKED = "values from a link"


def as_query(values: Mapping[str, Any]) -> dict[str, str | list[str]]:
    """Every value, defaults too: a later release may have other defaults."""

    def written(value: Any) -> str | list[str]:
        if isinstance(value, list):
            return value or [""]
        return str(int(value) if isinstance(value, bool) else value)

    return {"v": LINK_VERSION} | {name: written(value) for name, value in values.items()}


def defaults_of(request: Callable[..., object], *without: str) -> dict[str, Any]:
    """A request's optional fields as a page's inputs, and so as the names in its links.

    None is an empty list or text there. `Inputs.arguments` turns them back.
    """
    return {
        name: ([] if field.takes_list else "") if field.default in (None, ()) else field.default
        for name, field in fields.of(request).items()
        if field.default is not fields.REQUIRED and name not in without
    }


def choices_of(request: Callable[..., object], name: str) -> dict[str, str]:
    return {choice: choice.capitalize() for choice in get_args(fields.of(request)[name].kinds[0])}


class Inputs:
    def __init__(
        self,
        defaults: Mapping[str, Any],
        opening: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None,
        in_version_1: Mapping[str, Any] | None = None,
    ) -> None:
        """`opening` gets what the link says, and gives defaults that depend on what can be had.

        `in_version_1` holds the inputs that links of that version lack, as they then were.
        """
        self._in_version_1 = in_version_1 or {}
        self._page = st.session_state["page"]
        self._defaults = defaults
        store = f"inputs of {self._page}"
        linked = bool(st.query_params) and st.session_state["just arrived"]
        place = st.empty()  # on every run, or the widgets would move and lose the keyboard's focus
        if linked or store not in st.session_state:
            given, problems = self._from_link()
            with place.container():
                available = opening(given) if opening else {}
            st.session_state[store] = {**defaults, **available, **given}
            if problems:
                place.warning(text.plain(" ".join(problems)))
            else:
                place.empty()
        self.values: dict[str, Any] = st.session_state[store]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: self.values[name] for name in names}

    def arguments(self, request: Callable[..., object]) -> dict[str, Any]:
        """The inputs that a request has fields for."""
        return {
            name: None if field.default is None and self[name] in ("", []) else self[name]
            for name, field in fields.of(request).items()
            if name in self.values
        }

    def set(self, **values: Any) -> None:
        self.values.update(values)

    def remember(self) -> None:
        """Write the address. Call it after the inputs are drawn, and before slow work."""
        query = as_query(self.values)
        current = {name: st.query_params.get_all(name) for name in st.query_params}
        if current != {name: v if isinstance(v, list) else [v] for name, v in query.items()}:
            st.query_params.from_dict(query)

    def widget(
        self,
        draw: Callable[..., Any],
        name: str,
        *args: Any,
        then: Callable[[], None] | None = None,
        **options: Any,
    ) -> Any:
        def changed(value: Any) -> None:
            self.values[name] = self._defaults[name] if value is None else value
            if then:
                then()

        self.field(draw, name, self.values[name], changed, *args, **options)
        return self.values[name]

    def field(
        self,
        draw: Callable[..., Any],
        name: str,
        value: Any,
        changed: Callable[[Any], None],
        *args: Any,
        **options: Any,
    ) -> None:
        """A widget that shows `value`, and reports its changes."""
        key = f"{self._page}-{name}"
        # Writing to a field would undo what is being typed in it, so that is done only when its
        # value changes, or its value's label: the browser would keep showing the old label.
        naming = options.get("format_func")
        label = naming(value) if draw is st.selectbox and naming and value is not None else None
        relabelled = st.session_state.get(f"{key} label") != label
        st.session_state[f"{key} label"] = label
        if relabelled or key not in st.session_state or st.session_state[key] != value:
            st.session_state[key] = value
        draw(*args, key=key, on_change=lambda: changed(st.session_state[key]), **options)

    def text(self, name: str, label: str, **options: Any) -> str:
        return self.widget(st.text_input, name, label, **options)

    def toggle(self, name: str, label: str, **options: Any) -> bool:
        return self.widget(st.toggle, name, label, **options)

    def number(
        self, name: str, label: str, least: float, most: float, slider: bool = False, **options: Any
    ) -> Any:
        self.values[name] = min(most, max(least, self.values[name]))
        return self.widget(
            st.slider if slider else st.number_input, name, label, least, most, **options
        )

    def select(self, name: str, label: str, choices: Mapping[Any, str], **options: Any) -> Any:
        self._within(name, choices)
        return self.widget(
            st.selectbox,
            name,
            label,
            list(choices),
            format_func=lambda c: choices.get(c, c),
            **options,
        )

    def buttons(self, name: str, label: str, choices: Mapping[str, str], **options: Any) -> str:
        self._within(name, choices)
        draw = st.segmented_control
        return self.widget(
            draw, name, label, list(choices), format_func=choices.get, required=True, **options
        )

    def several(
        self, name: str, label: str, choices: Mapping[str, str], **options: Any
    ) -> list[str]:
        every = {code: code for code in self.values[name]} | dict(choices)
        return self.widget(
            st.multiselect, name, label, list(every), format_func=every.get, **options
        )

    def tell_changes(self, labels: Mapping[str, str]) -> None:
        """Names those of some folded-away inputs that are not at their default."""
        changed = [label for name, label in labels.items() if self[name] != self._defaults[name]]
        place = st.empty()  # reserved on every run, or the widgets would move
        if changed:
            with place:
                text.prose(f"Set under More options: {', '.join(changed)}.", "note")

    def _within(self, name: str, choices: Mapping[Any, str]) -> None:
        if self.values[name] not in choices:
            default = self._defaults[name]
            self.values[name] = default if default in choices else next(iter(choices))

    def _from_link(self) -> tuple[dict[str, Any], list[str]]:
        version, problems = st.query_params.get("v", LINK_VERSION), []
        given = dict(self._in_version_1) if version == "1" else {}
        if version not in ("1", LINK_VERSION):
            problems.append("This link is from a newer version. Parts of it may be missed.")
        for name in self._defaults.keys() & st.query_params.keys():
            texts = st.query_params.get_all(name)
            st.session_state.setdefault(LINKED, set()).update(t.split("=", 1)[-1] for t in texts)
            st.session_state[LINKED].update(texts)
            try:
                given[name] = _parsed(texts, self._defaults[name])
            except ValueError:
                problems.append(f"The link's {name} is not a number, so the default is used.")
        return given, problems


def _parsed(texts: Sequence[str], default: Any) -> Any:
    if isinstance(default, list):
        return [item for item in texts if item]
    if isinstance(default, bool):
        return texts[-1].lower() in ("1", "true")
    value = type(default)(texts[-1])
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError
    return value
