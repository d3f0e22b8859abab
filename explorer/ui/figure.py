"""A figure on a page: live in the browser, with its export and its pin."""

import uuid
from collections.abc import Sequence
from typing import Any

import streamlit as st

from explorer.analyses.common.figure import Figure, Series
from explorer.analyses.common.request import Request
from explorer.analyses.common.result import Result
from explorer.analyses.compare.request import compare
from explorer.figures import live
from explorer.ui import browser, exporting, inputs, packing, pins, running

WHOLE = ("controls", "verdict", "notes")


def show(
    result: Result | None,
    name: str,
    view: str | None = None,
    *,
    parts: Sequence[str] = WHOLE,
    pin: Request[Any] | bool = False,
    **options: Any,
) -> None:
    """`name` tells a page's figures apart. The viewer's script lists the `parts`.

    `pin` offers to keep the result, or that of another request.
    """
    if result is None:
        return
    with running.in_place(name):
        first = result.figure(view, **options)
        series(first.series(), name, first.identity, parts, pin)


def series(
    figures: Series,
    name: str,
    key: str,
    parts: Sequence[str] = WHOLE,
    pin: Request[Any] | bool = False,
) -> None:
    """`key` identifies all that the figures draw."""
    state = live.state_in(figures.controls, inputs.current().query)
    shown = figures.at(state)
    run = shown.result if isinstance(pin, bool) else pin
    with st.container(key=f"figure-{name}", gap=None):
        _draw(name, packing.packed(key, figures, state), parts)
        with st.container(horizontal=True, gap="medium"):
            exporting.button(shown, name)
            pinning = pin is not False and pins.button(run, name)
    if pinning:
        pins.add(run if isinstance(run, Result) else running.finish(run, f"pin-{name}"))


def still(shown: Figure, name: str) -> None:
    """The chart alone, in one state."""
    key = f"still {shown.identity}"
    with st.container(key=f"figure-{name}"):
        _draw(name, packing.remembered(key, lambda: live.still(shown.drawing)), ())


def preview(result: Result) -> None:
    """For a result that is still on its way. A run may draw many, one in place of the other."""
    packed = live.still(result.figure().drawing)
    browser.call("figure", f"preview-{uuid.uuid4().hex}", name="preview", parts=[], packed=packed)


def pinned(result: Result, name: str = "pinned") -> None:
    """The pinned runs that can share a chart with this result."""
    if runs := pins.like(result):
        st.subheader("Pinned runs")
        show(compare(list(runs.values()), labels=list(runs)), name, parts=())
        pins.listing(runs, name)


def _draw(name: str, packed: str, parts: Sequence[str]) -> None:
    own = f"{st.session_state['page']} {name}"
    browser.call("figure", f"chart-{name}", name=own, parts=list(parts), packed=packed)
