"""A page's inputs and its figures' state. They live in the address, so a link restores them.

The browser owns the address and the history: see web/address.js. This end reads the address on
arrival, hears of later changes, and reports the inputs as they then stand.
"""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

import streamlit as st

from explorer import fields
from explorer.figures.controls import Query
from explorer.ui import browser, links, text

LINKED = "values from a link"
Values = Mapping[str, Any]


@dataclass
class _Visit:
    """One stay on a page."""

    arrived_at: Query
    arrival: str = field(default_factory=lambda: uuid.uuid4().hex)
    values: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    heard: int = 0  # the number of the browser's last message
    edits: int = 0  # each makes an entry in the history


def current() -> "Inputs":
    return st.session_state["current inputs"]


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


def starting_at(value: Any, draw: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """The keyword that gives a widget its first value. `args` are its label and its options."""
    if draw is st.selectbox:
        return {"index": None if value is None else list(args[1]).index(value)}
    return {
        "default" if draw in (st.multiselect, st.pills, st.segmented_control) else "value": value
    }


class Inputs:
    def __init__(
        self,
        defaults: Values,
        opening: Callable[[Values], Values] = lambda _: {},
        from_version_1: Callable[[Values], Values] = lambda _: {},
    ) -> None:
        """Both functions get what a link says. `opening` gives the defaults that depend on that.

        `from_version_1` gives what a link of that version lacks, or said otherwise.
        """
        self._page = st.session_state["page"]
        self._defaults = {**defaults, "cancelled": []}  # the keys of cancelled runs
        self._opening, self._from_version_1 = opening, from_version_1
        self._warnings = st.empty()  # on every run, or the widgets would move and lose the focus
        if arrived := "inputs" not in st.session_state:
            query = {name: st.query_params.get_all(name) for name in st.query_params}
            st.session_state["inputs"] = _Visit(query)
        self._visit: _Visit = st.session_state["inputs"]
        self.values = self._visit.values
        st.session_state["current inputs"] = self
        self.notes.pop("dialog", None)
        if arrived:
            self._open(self._visit.arrived_at)
        message = browser.message("address")
        if (
            message
            and message["arrival"] == self._visit.arrival
            and message["number"] > self._visit.heard
        ):
            self._visit.heard = message["number"]
            if message["whole"]:
                self._open(message["query"])
            else:
                self.set(**links.read(message["query"], self._defaults)[0])

    @property
    def query(self) -> Query:
        return links.as_query(self.values)

    @property
    def occasion(self) -> str:
        """It changes with each edit."""
        return f"{self._visit.arrival} {self._visit.edits}"

    @property
    def notes(self) -> dict[str, Any]:
        """What a form keeps between runs. It is forgotten when a link replaces the inputs."""
        return self._visit.notes

    def default(self, name: str) -> Any:
        return self._defaults[name]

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

    def edit(self, **values: Any) -> None:
        """As `set`, for something that the user did: Back undoes it."""
        self.set(**values)
        self._visit.edits += 1

    def report(self, carried: Mapping[str, Values] | None = None) -> None:
        """Call it once, after the form is drawn and before slow work.

        `carried` has inputs for other pages, which they take on once this page has been edited.
        """
        visit, query = self._visit, self.query
        browser.unseen(
            "report",
            "address",
            page=self._page,
            query={name: v for name, v in query.items() if name != "cancelled" or self[name]},
            carried={p: links.as_query(v) for p, v in (carried or {}).items() if visit.edits},
            **{name: getattr(visit, name) for name in ("arrival", "arrived_at", "heard", "edits")},
        )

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
        """A widget that shows `value`, and reports its changes.

        When the value changes from elsewhere, a new widget takes its place. Writing to the old one
        would not reach it in a closed popover, from where it would later bring its own value back.
        """
        place, state = f"{self._page}-{name}", st.session_state
        naming = options.get("format_func") if draw is st.selectbox else None
        shown = value, naming(value) if naming and value is not None else None
        number, before = state.get(f"widget {place}", (0, shown))
        relabelled = before[0] == value and before != shown  # the browser keeps the old label
        number += relabelled or state.get(f"{place}-{number}", value) != value
        state[f"widget {place}"], key = (number, shown), f"{place}-{number}"

        def edited() -> None:
            self.edit()
            changed(state[key])

        draw(*args, key=key, on_change=edited, **options | starting_at(value, draw, *args))

    def text(self, name: str, label: str, **options: Any) -> str:
        return self.widget(st.text_input, name, label, **options)

    def prompt(self, name: str, label: str, hint: str) -> str:
        """Text of several lines, in which Enter still runs."""
        with st.container(key=f"prompt-{name}"):
            hint += " Shift+Enter starts a new line."
            return self.widget(st.text_area, name, label, help=hint, height="content")

    def toggle(self, name: str, label: str, **options: Any) -> bool:
        return self.widget(st.toggle, name, label, **options)

    def number(self, name: str, label: str, least: float, most: float, **options: Any) -> Any:
        self.values[name] = min(most, max(least, self.values[name]))
        return self.widget(st.number_input, name, label, least, most, **options)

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

    def _open(self, query: Query) -> None:
        given, problems = links.read(query, self._defaults)
        if query.get("v") == ["1"]:
            given |= self._from_version_1(given)
        texts = [text for name in given.keys() & query.keys() for text in query[name]]
        st.session_state.setdefault(LINKED, set()).update(
            texts, (t.split("=", 1)[-1] for t in texts)
        )
        self.values.clear()
        self.notes.clear()
        self.set(**{**self._defaults, **self._opening(given), **given})
        if problems:
            self._warnings.warning(text.plain(" ".join(problems)))
