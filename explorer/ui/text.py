"""Text on a page. Whatever a user typed stays text, and technical terms explain themselves."""

import re

import pandas as pd
import streamlit as st

from explorer.figures import glossary, table_export


def plain(text: str) -> str:
    """For places that take Markdown. The joiner keeps :smile: from becoming a picture."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    return re.sub(r"(?<=:)(?=\w+(?:\\.\w*)*\\:)", "\u2060", escaped)


def prose(text: str, kind: str = "prose") -> None:
    """`kind` is "prose", "verdict" or "note"."""
    st.html(f'<p class="{kind}">{glossary.explained(text)}</p>')


def table(frame: pd.DataFrame, **options: object) -> None:
    """A table with readable headings and three significant digits."""

    def column(name: str) -> object:
        meaning = next(filter(None, map(glossary.GLOSSARY.get, name.split("_")[::-1])), None)
        if frame[name].dtype.kind == "f":
            return st.column_config.NumberColumn(
                table_export.heading(name), help=meaning, format="%.3g"
            )
        return st.column_config.Column(table_export.heading(name), help=meaning)

    headings = {name: column(name) for name in frame}
    st.dataframe(frame, hide_index=True, column_config=headings, placeholder="–", **options)  # type: ignore[call-overload]


def table_of_texts(frame: pd.DataFrame) -> None:
    """Its cells wrap, so that no sentence is cut off."""
    named = frame.rename(columns=table_export.heading)
    with pd.option_context("display.max_colwidth", None):
        cells = named.to_html(index=False, na_rep="–", float_format="{:.3g}".format)
    st.html(f'<div class="text-table" tabindex="0">{cells}</div>')
