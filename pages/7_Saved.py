from dataclasses import asdict

import streamlit as st

from explorer.analyses.common.result import Result, load
from explorer.data.user_files import UPLOAD
from explorer.ui import figure, page, running, text, uploads
from explorer.ui.inputs import Inputs

# What the figures of any analysis may keep in the address.
STATE = ("layer", "panels", "pair", "row", "k", "order", "measure", "group", "target_word")
UNSET = {"view": "", **{name: list[str]() for name in STATE}}


@st.cache_resource(max_entries=4, show_spinner=False)
def opened(upload: str) -> Result:
    """An upload's name holds a hash of its contents."""
    return load(upload)


page.start(
    "Saved",
    "Open a saved result",
    "Every figure's Export saves its whole result as JSON. It opens here again without any model.",
)
inputs = Inputs({"file": "", **UNSET})
hint = "A JSON file from Export."
uploads.field(inputs, "file", "Saved result", hint, ["json"], then=lambda: inputs.set(**UNSET))
inputs.report()

if inputs["file"].startswith(UPLOAD):
    with running.in_place("saved"):
        result = opened(inputs["file"])
        saved = result.figure()
        names = {view: result.VIEWS[view].label for view in result.views}
        view = inputs["view"] if inputs["view"] in names else saved.view
        if len(names) > 1:
            options = {"format_func": names.get, "required": True, "wrap": True}
            inputs.field(
                st.segmented_control,
                "view",
                view,
                lambda chosen: inputs.set(view=chosen),
                "Figure",
                list(names),
                **options,
            )
        # Other views open at the saved layer and pair too, but without the saved titles.
        state = {name: v for name, v in saved.options.items() if name in result.controls(view)}
        state |= asdict(saved.look) if view == saved.view else {}
        parts = (*figure.WHOLE, "caption")
        figure.show(result, "saved", view, parts=parts, pin=bool(result.AXES), **state)
        with st.expander("The whole table"):
            text.table(result.overview().head(5000))
        figure.pinned(result)
page.finish()
