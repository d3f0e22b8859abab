"""The app's own code in the browser: the address, live figures, and saving a file."""

import base64
import json
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from explorer.figures import webpage

_FOLDER = Path(__file__).parent / "web"
# The library is large, so it is sent once a page, and these small calls wait for it.
_CALL = """export default async function (component) {
  if (!window.explorerApp) await new Promise((go) => addEventListener("explorer-app", go));
  window.explorerApp[component.data.call](component);
}"""


def load(pages: list[str]) -> None:
    """Call it first on every page."""
    style, script = _library(tuple(pages))
    st.html(style)
    library = st.components.v2.component("explorer_library", js=script)
    with st.container(key="unseen-library"):
        library()


def call(function: str, key: str, **data: Any) -> None:
    """One of the functions in web/app.js."""
    mount = st.components.v2.component("explorer_call", js=_CALL, isolate_styles=False)
    mount(key=key, data={"call": function, **data}, on_message_change=lambda: None)


def unseen(function: str, key: str, **data: Any) -> None:
    with st.container(key=f"unseen-{key}"):
        call(function, key, **data)


def message(key: str) -> dict[str, Any] | None:
    """The last that a call has sent back."""
    return (st.session_state.get(key) or {}).get("message")


def save(file: str, content: bytes) -> None:
    unseen(
        "save", "save", id=uuid.uuid4().hex, file=file, content=base64.b64encode(content).decode()
    )


def reveal(selector: str, occasion: str, block: str = "nearest") -> None:
    """Scrolls to an element, once for each occasion."""
    unseen("reveal", "reveal", id=occasion, selector=selector, block=block)


@cache
def _library(pages: tuple[str, ...]) -> tuple[str, str]:
    style, address, app = (
        (_FOLDER / name).read_text(encoding="utf-8")
        for name in ("style.css", "address.js", "app.js")
    )
    start = f"""window.explorerApp = startApp({json.dumps(pages)});
dispatchEvent(new Event("explorer-app"));"""
    script = f"if (!window.explorerApp) {{\n{webpage.script()}\n{address}\n{app}\n{start}\n}}"
    return (
        f"<style>{webpage.asset('viewer.css')}{style}</style>",
        f"{script}\nexport default function () {{}}",
    )
