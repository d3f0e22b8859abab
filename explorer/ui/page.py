"""The frame that every page shares."""

import html
import importlib
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from explorer import upkeep
from explorer.runtime import settings
from explorer.ui import browser, links, packing, text

# The name of pages/1_Patching.py is "Patching".
PAGES = ["Home"] + [
    script.stem.partition("_")[2]
    for script in sorted((settings.app_folder() / "pages").glob("[0-9]*.py"))
]
# Drawn here, because the browser would fetch one of Streamlit's named icons from Google.
_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<circle cx="8" cy="12" r="8" fill="#0072B2"/>
<circle cx="16" cy="12" r="8" fill="#E69F00B0"/></svg>"""


def start(name: str, title: str, introduction: str = "") -> None:
    st.set_page_config(f"{name} · Crosslingual Explorer", _ICON, layout="wide")
    browser.load(PAGES)
    if st.session_state.get("page") != name:
        for gone in ("inputs", "exporting"):
            st.session_state.pop(gone, None)
    st.session_state["page"] = name
    packing.start()
    entries = (anchor(page, page, more='aria-current="page"' * (page == name)) for page in PAGES)
    st.html(f'<nav class="menu">{"".join(entries)}</nav>')
    st.session_state["notice"] = st.empty()
    st.title(title)
    if introduction:
        text.prose(introduction)


def finish() -> None:
    """Call it last. What the first sight of the page could do without is done now."""
    if problem := upkeep.gpu_problem():
        st.session_state["notice"].warning(text.plain(f"This runs on the CPU. {problem}"))
    packing.finish()
    _warm_up()


def anchor(page: str, label: str, values: Mapping[str, Any] | None = None, more: str = "") -> str:
    """A link to another page, which opens as it was left, but for `values`."""
    query = f"?{urlencode(links.as_query(values), doseq=True)}" if values else ""
    address = html.escape(("./" if page == "Home" else page) + query)
    return f'<a href="{address}" data-page="{page}" {more}>{html.escape(label)}</a>'


@st.cache_resource(show_spinner=False)
def _warm_up() -> None:
    """Import torch while the visitor reads, if there is a model to use it on."""

    def load() -> None:
        if upkeep.models_at_hand():
            importlib.import_module("explorer.models.store")

    threading.Thread(target=load, daemon=True).start()
