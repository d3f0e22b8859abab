"""The one component behind every figure: the chart, its export, its code, and pinning."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from explorer.analyses.common.planning import Prepared
from explorer.analyses.common.result import Result
from explorer.analyses.compare.request import MOST_RUNS, compare
from explorer.figures.heatmaps import CLICK
from explorer.ui import running, text

WIDE, MAIN, HALF = 1140, 740, 540
_FILES = {
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
    "csv": ("CSV", "text/csv"),
    "json": ("JSON", "application/json"),
    "tex": ("LaTeX", "application/x-tex"),
}


def chart(result: Result, view: str | None = None, width: int = MAIN, **options: Any) -> None:
    """The chart alone, for a result that is still on its way."""
    _draw(result.spec(view, width, **options))


def show(
    result: Result,
    name: str,
    view: str | None = None,
    *,
    width: int = MAIN,
    table: str | None = None,
    clicked: Callable[[str, str], None] | None = None,
    pin: Prepared[Result] | None = None,
    **options: Any,
) -> None:
    """`name` tells a page's figures apart. `clicked` gets a heatmap cell's row and column.

    `pin` is what the Pin button keeps, where that is only a part of the result.
    """
    with running.in_place(name), st.container(key=f"figure-{name}", gap=None):
        if clicked is None:
            _draw(result.spec(view, width, **options))
        else:
            key = f"chart-{name}"

            def selected() -> None:
                for cells in st.session_state[key]["selection"].values():
                    if cells:
                        clicked(cells[0]["row"], cells[0]["column"])

            spec = result.spec(view, width, clickable=True, **options)
            _draw(spec, **({"key": key, "on_select": selected} if _takes_clicks(spec) else {}))
        with st.container(horizontal=True, gap="medium"):
            with st.container(width="content"):
                export_button(result, name, view, table, options)
            if pin or (result.AXES and view is None):
                _pin_button(result, name, pin)


def conclusion(result: Result, view: str | None = None, **options: Any) -> None:
    """The verdict on the figure that these options draw, and the result's notes."""
    text.prose(result.verdict_of(view, **options), "verdict")
    if result.notes:
        text.prose(" ".join(result.notes), "note")


def whole(result: Result | None, name: str, view: str | None = None, **options: Any) -> None:
    """A figure with its verdict, if there is a result."""
    if result:
        show(result, name, view, **options)
        conclusion(result, view, **options)


def _takes_clicks(spec: dict[str, Any]) -> bool:
    layers = spec.get("concat", [spec])[0]["layer"]
    return any(p["name"].startswith(CLICK) for layer in layers for p in layer.get("params", ()))


def _draw(spec: dict[str, Any], **options: Any) -> None:
    stretches = spec.get("usermeta", {}).get("stretches")
    spec["autosize"] = {"type": "fit-x" if stretches else "pad", "contains": "padding"}
    spec["config"] = spec["config"] | {"text": {"color": "currentColor"}}  # follows the theme
    spec["padding"] = spec["config"]["padding"]
    st.vega_lite_chart(spec=spec, width="stretch" if stretches else "content", **options)


@st.fragment
def export_button(
    result: Result, name: str, view: str | None, table: str | None, options: dict[str, Any]
) -> None:
    if st.button(
        "Export",
        icon=":material/download:",
        type="tertiary",
        key=f"export-{name}",
        help="The figure, its data, its caption and its code",
    ):
        _export(result, name, view, table, options)


@st.dialog("Export", width="large")
def _export(
    result: Result, name: str, view: str | None, table: str | None, options: dict[str, Any]
) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left:
        widths = {1: "One column", 2: "Two columns"}
        columns = st.segmented_control(
            "Width", widths, default=2, required=True, format_func=widths.__getitem__
        )
        labels = {"title": "Title", "x_title": "Horizontal axis", "y_title": "Vertical axis"}
        titles: dict[str, Any] = {
            key: st.text_input(label, placeholder="As shown") or None
            for key, label in labels.items()
        }
        tables = [None, *(key for key in result.tables if key != "headline")]
        table = st.selectbox(
            "Table for CSV and LaTeX",
            tables,
            tables.index(table),
            lambda t: (t or "main table").replace("_", " ").capitalize(),
        )
    export: Callable[[str], bytes] = partial(
        result.export, view=view, columns=columns or 2, table=table, **titles, **options
    )
    drawn = False
    with right, running.in_place(f"preview-{name}"):
        st.image(export("png"), width=330 if columns == 1 else 640)
        drawn = True
    with st.container(horizontal=True):
        for suffix, (label, mime) in _FILES.items():
            possible = drawn or suffix in ("csv", "json", "tex")
            file = f"{result.analysis}-{view or result.views[0]}.{suffix}"
            st.download_button(
                label,
                partial(export, suffix),
                file,
                mime,
                on_click="ignore",
                icon=":material/download:",
                disabled=not possible,
            )
    texts = {
        "Caption": (result.caption, None),
        "Copy as Python": (result.python(), "python"),
        "Copy as a command": (result.command(), "bash"),
    }
    for tab, (content, language) in zip(st.tabs(list(texts)), texts.values(), strict=True):
        tab.code(content, language=language, wrap_lines=True)


def _pins(result: Result) -> dict[str, Result]:
    return st.session_state.setdefault("pins", {}).setdefault(result.AXES, {})


def _unpin(pins: dict[str, Result], label: str) -> None:
    pins.pop(label, None)


def _pin_button(result: Result, name: str, part: Prepared[Result] | None) -> None:
    pins = _pins(result)
    pinned = any(other.provenance == (part or result).provenance for other in pins.values())
    full = len(pins) >= MOST_RUNS
    label = next(
        f"Run {number}" for number in range(1, len(pins) + 2) if f"Run {number}" not in pins
    )
    st.button(
        "Pinned" if pinned else "Pin",
        icon=":material/keep:",
        type="tertiary",
        key=f"pin-{name}",
        disabled=pinned or full,
        help="Four runs are pinned: remove one first"
        if full
        else "Keep this run, to compare it with others",
        on_click=lambda: pins.update({label: part.run() if part else result}),
    )


def pinned(result: Result, name: str = "pinned") -> None:
    """The pinned runs that can share a chart with this result."""
    if not (pins := _pins(result)):
        return
    st.subheader("Pinned runs")
    show(compare(list(pins.values()), labels=list(pins)), name)
    for label, run in pins.items():
        with st.container(horizontal=True, wrap=False):
            st.button(
                ":material/close:",
                key=f"{name}-{label}",
                type="tertiary",
                help="Remove",
                on_click=partial(_unpin, pins),
                args=[label],
            )
            text.prose(f"{label}. {run.caption}", "note")
