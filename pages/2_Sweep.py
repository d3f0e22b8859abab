import streamlit as st

from explorer.analyses.sweep.request import Sweep
from explorer.models import catalogue
from explorer.runtime import limits
from explorer.ui import figure, mapping, opening, page, pickers, running, sweep_views
from explorer.ui.inputs import Inputs

PAPER = {
    "source_language": "fra_Latn",
    "source_model": catalogue.goldfish("fra"),
    "target_language": "deu_Latn",
    "target_model": catalogue.goldfish("deu"),
}
FALLBACK = {name: "eng_Latn" if "language" in name else catalogue.GPT2 for name in PAPER}
ITEMS = {"starter": "Starter pairs (model-written)", "xcomps": "XCOMPS"}

page.start(
    "Sweep",
    "Patch many concepts",
    "In each minimal pair, the false sentence's concept is replaced by another hidden state. Does "
    "the right concept raise the log-probability of the rest more than the controls do?",
)
inputs = Inputs(
    PAPER | mapping.DEFAULTS | {"pairs": "starter", "n": 40, "seed": 0, "view": "bands"},
    lambda linked: opening.models(linked, PAPER, FALLBACK),
    mapping.IN_VERSION_1,
)
form, output = st.columns([1, 1.85], gap="medium")
with form:
    pickers.side(inputs, "source")
    pickers.side(inputs, "target")
    pickers.data(inputs, "pairs", "Items", ITEMS, "Choose a set, or type the path of a table.")
    inputs.number("n", "How many", 5, limits.most("sweep items"), step=20)
    mapping.switch(inputs)
    with st.expander("More options"):
        hint = "Columns: id, language, acceptable, unacceptable."
        pickers.upload(
            "pairs", "Your own items", lambda kept: inputs.set(pairs=kept), hint, pickers.TABLES
        )
        pickers.map_options(inputs)
        pickers.seed(inputs)
inputs.remember()

with output:
    opening.notices()
    if (through := mapping.argument(inputs)) is None:
        st.stop()
    arguments = inputs.arguments(Sweep) | through
    if result := running.long(Sweep, "sweep", figure.chart, **arguments):
        figure.whole(result, "sweep")
        sweep_views.draw(inputs, result)
        figure.pinned(result)
inputs.remember()
