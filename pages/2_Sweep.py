import streamlit as st

from explorer.analyses.sweep.request import Sweep
from explorer.data import pairs
from explorer.models import catalogue
from explorer.runtime import limits
from explorer.teaching.examples import SWEEP
from explorer.ui import figure, mapping, opening, page, pickers, running, sweep_views, uploads
from explorer.ui.inputs import Inputs

PAPER = {
    "source_language": "fra_Latn",
    "source_model": catalogue.goldfish("fra"),
    "target_language": "deu_Latn",
    "target_model": catalogue.goldfish("deu"),
}
ITEMS = {"starter": "Starter pairs (model-written)", "xcomps": "XCOMPS"}

page.start(
    "Sweep",
    "Patch many concepts",
    "In each minimal pair, the false sentence's concept is replaced by another hidden state. Does "
    "the right concept raise the log-probability of the rest more than the controls do?",
)
inputs = Inputs(
    SWEEP | mapping.DEFAULTS | {"seed": 0, "view": "bands"},
    lambda linked: opening.models(linked, SWEEP, PAPER),
    lambda _: mapping.IN_VERSION_1,
)
form, output = st.columns([1, 1.85], gap="medium")
with form:
    pickers.side(inputs, "source")
    pickers.side(inputs, "target")
    pickers.data(inputs, "pairs", "Items", ITEMS, "Choose a set, or type the path of a table.")
    inputs.number("n", "How many", 5, limits.most("sweep items"), step=20)
    mapping.switch(inputs)
    with st.expander("More options"):
        uploads.field(
            inputs,
            "pairs",
            "Your own items",
            "Columns: id, language, acceptable, unacceptable.",
            uploads.TABLES,
            then=lambda: pickers.keep_sides_among(inputs, pairs.languages_in(inputs["pairs"])),
            columns=pairs.COLUMNS,
        )
        pickers.seed(inputs)
    opening.offer(inputs, "Use the paper's Goldfish models", PAPER)
inputs.report()

with output:
    if (through := mapping.argument(inputs)) is None:
        st.stop()
    if result := running.long(Sweep, "sweep", figure.preview, **inputs.arguments(Sweep) | through):
        figure.show(result, "sweep", pin=True)
        sweep_views.draw(inputs, result)
        figure.pinned(result)
page.finish()
