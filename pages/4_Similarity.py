import streamlit as st

from explorer.analyses.similarity.figures import MEASURES
from explorer.analyses.similarity.request import Cka
from explorer.ui import figure, opening, page, running, similarity_form, similarity_views, text

PANELS = {
    "shuffled": ("matched", "shuffled", "difference"),
    "length_matched": ("matched", "length_matched"),
    "untrained": ("matched", "untrained"),
    "neighbours": ("matched", "neighbours"),
}

page.start("Similarity", "How alike are the languages' representations?")
inputs = similarity_form.restore()
arguments = similarity_form.draw(inputs)
inputs.remember()
opening.notices()

result = running.long(
    Cka, "cka", lambda so_far: figure.chart(so_far, width=figure.WIDE), **arguments
)
if result is None:
    st.stop()

left, right = st.columns([3, 1], gap="large")
with left:
    last = int(result.table["layer"].max())
    layer = inputs.number("layer", "Layer", 0, last, slider=True, help=text.GLOSSARY["layer"])
with right:
    measured = {
        name: MEASURES[name]
        for name in PANELS
        if name in result.table and result.table[name].notna().any()
    }
    panels = inputs.select(
        "panels",
        "Beside matched",
        measured or {"shuffled": "Shuffled"},
        help=f"Matched: {text.GLOSSARY['matched']} Shuffled: {text.GLOSSARY['shuffled']}",
    )


sides = result.labels


def open_pair(*labels: str) -> None:
    inputs.set(pair=[str(sides.index(label)) for label in labels])
    if inputs["view"] in ("all_pairs", "tree", "sizes"):
        inputs.set(view="curves")


figure.show(
    result,
    "heatmaps",
    "heatmap",
    width=figure.WIDE,
    layer=layer,
    measures=PANELS[panels],
    clicked=open_pair,
)
figure.conclusion(result, "heatmap", layer=layer)
inputs.remember()
similarity_views.draw(inputs, arguments, result, layer)
inputs.remember()
