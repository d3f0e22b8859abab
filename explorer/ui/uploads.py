"""Uploading a file as one of a page's inputs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePath

import streamlit as st

from explorer.data import sources, user_files
from explorer.errors import ExplorerError
from explorer.ui import assigning, text
from explorer.ui.inputs import Inputs

TABLES = ["csv", "tsv", "txt", "xlsx", "jsonl", "gz"]


def name_of(source: str) -> str:
    plain = sources.without_assignment(source)
    return PurePath(plain).name if source.startswith(user_files.UPLOAD) else source


def earlier(name: str) -> dict[str, str]:
    """This visit's uploads of one kind, from any page. map_corpus is a corpus too."""
    return st.session_state.setdefault(f"uploads of {name.split('_')[-1]}", {})


def field(
    inputs: Inputs,
    name: str,
    label: str,
    hint: str,
    types: Sequence[str] | None = None,
    several: bool = False,
    then: Callable[[], None] | None = None,
    columns: Sequence[str] | None = None,
) -> None:
    """Sets the input to a reference that a link can hold. Each upload replaces the last.

    Streamlit's own list of files would be lost on a reload, so it is emptied, and ours is shown.
    A table gives the `columns` that it needs, and parallel text an empty list, to have them shown.
    """
    key = f"upload-{name}-{st.session_state.setdefault('uploads so far', 0)}"

    def keep() -> None:
        chosen = st.session_state[key]
        if not (files := chosen if isinstance(chosen, list) else [chosen] * bool(chosen)):
            return
        st.session_state["uploads so far"] += 1
        try:
            kept = user_files.keep_upload({file.name: file.getvalue() for file in files})
        except ExplorerError as error:
            st.session_state["refused upload"] = name, str(error)
            return
        st.session_state.pop("refused upload", None)
        inputs.edit(**{name: kept})
        follow()

    def follow() -> None:
        with suppress(ExplorerError):  # the analysis reads the file again, and says what is wrong
            if then:
                then()

    def remove() -> None:
        earlier(name).pop(inputs[name], None)
        inputs.edit(**{name: inputs.default(name)})

    st.file_uploader(label, types, several, key, hint, keep)
    if (refused := st.session_state.get("refused upload")) and refused[0] == name:
        st.error(text.plain(refused[1]))
    if inputs[name].startswith(user_files.UPLOAD):
        kept, plain = earlier(name), sources.without_assignment
        for other in [other for other in kept if plain(other) == plain(inputs[name])]:
            del kept[other]  # the same file, with its columns assigned otherwise
        kept[inputs[name]] = name_of(inputs[name])
        with st.container(horizontal=True, vertical_alignment="center"):
            text.prose(f"In use: “{name_of(inputs[name])}”", "note")
            st.button(
                "Remove",
                f"remove-{name}",
                on_click=remove,
                icon=":material/close:",
                type="tertiary",
            )
    if columns is not None and inputs[name].startswith(user_files.UPLOAD):
        assigning.draw(inputs, name, columns, follow)
