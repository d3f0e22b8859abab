"""The Export dialog: the figure on screen as files, with its caption and its code."""

from typing import Any

import streamlit as st

from explorer.analyses.common.figure import WHOLE_TABLE, Figure
from explorer.figures import table_export
from explorer.ui import browser, inputs, running

_FILES = {"svg": "SVG", "pdf": "PDF", "png": "PNG", "html": "HTML"}
_FILES |= {"csv": "CSV", "tex": "LaTeX", "json": "JSON"}
_TITLES = {"title": "Title", "x_title": "Horizontal axis", "y_title": "Vertical axis"}
_RANGES = {"x_range": "Horizontal", "y_range": "Vertical", "colour_range": "Colours"}
_WIDTHS = {1: "One column", 2: "Two columns"}


def button(shown: Figure, name: str) -> None:
    hint = "The figure, its data, its caption and its code"
    if st.button("Export", f"export-{name}", hint, icon=":material/download:", type="tertiary"):
        st.session_state["exporting"] = name
    if st.session_state.get("exporting") == name:
        inputs.current().notes["dialog"] = True
        _dialog(shown)


def _close() -> None:
    st.session_state.pop("exporting", None)


@st.dialog("Export", width="large", on_dismiss=_close)
def _dialog(shown: Figure) -> None:
    # These run the dialog again before a file is made, so it has whatever was typed last.
    with st.container(horizontal=True):
        icon = ":material/download:"
        wanted = [suffix for suffix, label in _FILES.items() if st.button(label, icon=icon)]
    problems, (left, right) = st.container(), st.columns([2, 3], gap="medium")
    with left:
        look = _Choices(shown).ask()
    columns, table = look.pop("columns"), look.pop("table")
    with problems, running.in_place("export"):
        shown = shown.changed(**look)
        for suffix in wanted:
            content = shown.export(suffix, columns=columns, table=table)
            browser.save(f"{shown.result.analysis}-{shown.view}.{suffix}", content)
    with right, running.in_place("export-preview"):
        st.image(shown.export("png", columns=columns), width=330 if columns == 1 else 640)
    texts = {
        "Caption": (shown.caption, None),
        "Copy as Python": (shown.python(columns), "python"),
        "Copy as a command": (shown.command(columns), "bash"),
    }
    for tab, (code, language) in zip(st.tabs(list(texts)), texts.values(), strict=True):
        tab.code(code, language=language, wrap_lines=True)


class _Choices:
    """They are kept for this very figure, and no other gets them."""

    def __init__(self, shown: Figure) -> None:
        self._shown = shown
        self._key = f"look {shown.identity[:16]}"
        self._kept: dict[str, Any] = st.session_state.setdefault(self._key, {"columns": 2})

    def ask(self) -> dict[str, Any]:
        own, whole = self._shown.look, self._shown.changed(panels=None).drawing
        widths: dict[str, Any] = {"required": True, "format_func": _WIDTHS.get}
        chosen = {
            "columns": self._field(st.segmented_control, "columns", 2, "Width", _WIDTHS, **widths)
        }
        for name, label in _TITLES.items():
            draw, more = (st.text_area, {"height": 68}) if name == "title" else (st.text_input, {})
            typed = self._field(
                draw, name, getattr(own, name) or "", label, placeholder="As shown", **more
            )
            chosen[name] = typed.strip() or None
        if len(names := [panel.name for panel in whole.panels]) > 1:
            panels = list(own.panels or [])
            picked = self._field(
                st.multiselect, "panels", panels, "Panels", names, placeholder="All"
            )
            chosen["panels"] = picked or None
        chosen |= {name: self._range(name, getattr(own, name)) for name in whole.ranges()}
        tables = {"": "What the figure shows", WHOLE_TABLE: "The whole table"} | {
            name: table_export.heading(name)
            for name in self._shown.result.tables
            if name != "headline"
        }
        label = "Table for CSV and LaTeX"
        table = self._field(st.selectbox, "table", "", label, tables, format_func=tables.get)
        return chosen | {"table": table or None}

    def _range(self, name: str, saved: Any) -> list[float] | None:
        """Percentages are typed as they are drawn."""
        percent = self._shown.drawing.in_percent(name)
        unit, ends = 100 if percent else 1, []
        for place, (column, word) in enumerate(zip(st.columns(2), ("from", "to"), strict=True)):
            label, start = (
                f"{_RANGES[name]} {word}{' (%)' * percent}",
                saved and saved[place] * unit,
            )
            options: dict[str, Any] = {"format": "%g", "placeholder": "As shown"}
            with column:
                ends.append(self._field(st.number_input, f"{name}{place}", start, label, **options))
        if ends.count(None) == 1:
            st.caption("Give both ends of the range.")
        return None if None in ends else [end / unit for end in ends]

    def _field(self, draw: Any, name: str, default: Any, *args: Any, **options: Any) -> Any:
        key = f"{self._key} {name}"
        options |= inputs.starting_at(self._kept.get(name, default), draw, *args)
        self._kept[name] = draw(*args, key=key, **options)
        return self._kept[name]
