"""The frame that every page shares."""

import importlib
import threading
from pathlib import Path

import streamlit as st

from explorer.runtime import settings
from explorer.ui import text

# The name of pages/1_Patching.py is "Patching".
PAGES = {"Home": "streamlit_app.py"} | {
    script.stem.partition("_")[2]: f"pages/{script.name}"
    for script in sorted((settings.app_folder() / "pages").glob("[0-9]*.py"))
}
PICTURES = Path(__file__).parent / "pictures"
# Drawn here, because the browser would fetch one of Streamlit's named icons from Google.
_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<circle cx="8" cy="12" r="8" fill="#0072B2"/>
<circle cx="16" cy="12" r="8" fill="#E69F00B0"/></svg>"""
_STYLE = f"<style>{(Path(__file__).parent / 'style.css').read_text(encoding='utf-8')}</style>"


def start(name: str, title: str, introduction: str = "") -> None:
    st.set_page_config(f"{name} · Crosslingual Explorer", _ICON, layout="wide")
    st.html(_STYLE)
    st.session_state["just arrived"] = st.session_state.get("page") != name
    st.session_state["page"] = name
    with st.container(horizontal=True, key="menu", gap="small"):
        for label, script in PAGES.items():
            st.page_link(script, label=label)
    st.title(title)
    if introduction:
        text.prose(introduction)


@st.cache_resource(show_spinner=False)
def warm_up() -> None:
    """Import torch while the visitor reads a page that needs none."""
    threading.Thread(
        target=importlib.import_module, args=["explorer.models.store"], daemon=True
    ).start()
