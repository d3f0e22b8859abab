"""What was read of a user's file, and assigning its columns or files."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pandas as pd
import streamlit as st

from explorer.data import languages, sources, user_tables
from explorer.data.table_files import Table
from explorer.data.user_tables import Part
from explorer.errors import ExplorerError
from explorer.ui import text
from explorer.ui.inputs import Inputs

_ROWS_SHOWN, _CHARACTERS_SHOWN, _PARTS_SHOWN = 2, 80, 200


def draw(inputs: Inputs, name: str, columns: Sequence[str], then: Callable[[], None]) -> None:
    """`columns` are those that the table needs. Without any, it is parallel text."""
    naming = user_tables.Names(columns) if columns else languages.of_heading
    try:
        source = sources.find(inputs[name])
    except ExplorerError:  # the analysis says what is wrong
        return
    table, parts = None, list[Part]()
    with suppress(ExplorerError):
        table, parts = user_tables.parts(source, naming)
    line = table.header_line if table else source.header

    def assign(**changes: object) -> None:
        now = {
            "columns": dict(source.columns),
            "header": source.header,
            "language": source.language,
        }
        inputs.edit(**{name: sources.assign(inputs[name], **now | changes)})  # type: ignore[arg-type]
        then()

    def give(meaning: str | None) -> None:
        number = str(inputs.notes.get(f"{name} part", 0) + 1)
        others = {own: part for own, part in source.columns if part != number}
        assign(columns=others | ({meaning: number} if meaning else {}), header=line)

    if parts:
        text.table_of_texts(_overview(parts, table))
        at = min(inputs.notes.get(f"{name} part", 0), len(parts) - 1)
        meanings = {"": "As its name says"} | ({c: c for c in columns} or languages.names())
        left, right = st.columns(2, gap="xsmall")
        with left:
            inputs.field(
                st.selectbox,
                f"{name}-part",
                at,
                lambda chosen: inputs.notes.update({f"{name} part": chosen}),
                "Assign column" if table else "Assign file",
                range(len(parts)),
                format_func=lambda place: f"{place + 1}. {parts[place].label}",
            )
        with right:
            assigned = source.meanings([part.label for part in parts], naming)
            now = assigned[at] if assigned.get(at) in meanings else ""
            label = "Read it as"
            inputs.field(
                st.selectbox,
                f"{name}-meaning",
                now,
                give,
                label,
                meanings,
                format_func=meanings.get,
            )
    if not source.path.is_dir():
        label = "The header's line, or 0 for none"
        inputs.field(
            st.number_input,
            f"{name}-header",
            line,
            lambda n: assign(header=n),
            label,
            0,
            10**7,
        )
    if "language" in columns and not any(part.meaning == "language" for part in parts):
        names = languages.names()
        inputs.field(
            st.selectbox,
            f"{name}-language",
            source.language if source.language in names else None,
            lambda code: assign(language=code),
            "The language of every row",
            names,
            format_func=names.get,
            index=None,
        )


def _overview(parts: Sequence[Part], table: Table | None) -> pd.DataFrame:
    few = table and table._replace(rows=table.rows[:_ROWS_SHOWN])

    def start(at: int) -> str:
        try:
            cells = few.column(at, optional=True) if few else parts[at].read()[:_ROWS_SHOWN]
            return " · ".join(cell[:_CHARACTERS_SHOWN] for cell in cells)
        except ExplorerError as error:
            return str(error)

    def meaning(part: Part) -> str:
        return languages.names().get(part.meaning or "", part.meaning or "–")

    rows = [
        (f"{at + 1}. {p.label}", meaning(p), start(at)) for at, p in enumerate(parts[:_PARTS_SHOWN])
    ]
    return pd.DataFrame(rows, columns=["Column" if table else "File", "Read as", "First rows"])
