import streamlit as st

from explorer.analyses.common.result import load
from explorer.data.user_files import UPLOAD
from explorer.ui import figure, page, pickers, running, text
from explorer.ui.inputs import Inputs

page.start(
    "Saved",
    "Open a saved result",
    "Every figure's Export saves its whole result as JSON. It opens here again without any model.",
)
inputs = Inputs({"file": "", "view": ""})
pickers.upload(
    "result",
    "Saved result",
    lambda kept: inputs.set(file=kept),
    "A JSON file from Export.",
    ["json"],
)
inputs.remember()
if not inputs["file"].startswith(UPLOAD):
    st.stop()

with running.in_place("saved"):
    result = load(inputs["file"])
    names = {view: view.replace("_", " ").capitalize() for view in result.views}
    view = inputs.buttons("view", "Figure", names)
    figure.whole(result, "saved", None if view == result.views[0] else view, width=figure.WIDE)
    text.prose(result.caption, "note")
    text.table(result.overview().head(5000))
    figure.pinned(result)
inputs.remember()
