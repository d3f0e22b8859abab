import streamlit as st

from explorer.analyses.relations.request import Relations
from explorer.models import catalogue
from explorer.ui import figure, mapping, opening, page, pickers, running, text
from explorer.ui.inputs import Inputs

GOLDFISH = {
    "source_language": "deu_Latn",
    "source_model": catalogue.goldfish("deu"),
    "target_language": "fra_Latn",
    "target_model": catalogue.goldfish("fra"),
}
FALLBACK = GOLDFISH | {
    "source_model": catalogue.MBERT,
    "target_language": "eng_Latn",
    "target_model": catalogue.GPT2,
}
OTHERS = {
    "map_corpus": "flores",
    "map_method": "procrustes",
    "map_aligner": "",
    "layer": -1,
    "test": False,
    "facts": "starter",
    "group": "test",
}
GROUPS = {"test": "Test facts", "other": "Other facts", "all": "All facts"}

page.start(
    "Maps",
    "Fit a map between two models",
    "Two models have no reason to use the same coordinates. A map, fitted on aligned words, "
    "turns one's hidden states into the other's. Retrieval on held-out sentences shows how well "
    "it does.",
)
inputs = Inputs(
    GOLDFISH | OTHERS,
    lambda linked: {
        **opening.models(linked, GOLDFISH, FALLBACK),
        **opening.corpus(linked, "map_corpus"),
    },
    mapping.IN_VERSION_1,
)
form, output = st.columns([1, 1.85], gap="medium")
with form:
    source, target = pickers.side(inputs, "source"), pickers.side(inputs, "target")
    pickers.map_options(inputs)
    inputs.toggle(
        "test",
        "Run the relation test",
        help="Does a country's state, patched into another's prompt, bring its own capital?",
    )
    with st.expander("Your own text and facts"):
        hint = "A table with a column for each language, or a text file for each."
        pickers.upload(
            "corpus", "Parallel text", lambda kept: inputs.set(map_corpus=kept), hint, several=True
        )
        hint = "Columns: id, language, subject, answer, prompt."
        pickers.data(
            inputs, "facts", "Facts", {"starter": "Starter capitals (model-written)"}, hint
        )
        pickers.upload(
            "facts", "Table of facts", lambda kept: inputs.set(facts=kept), hint, pickers.TABLES
        )
inputs.remember()

with output:
    opening.notices()
    fitted = mapping.fitted(inputs)
    if fitted is None:
        st.stop()
    figure.whole(fitted, "retrieval")

    st.subheader("Both spaces, before and after")
    if inputs["layer"] < 0:
        inputs.set(layer=fitted.best_layer)
    layer = inputs.number(
        "layer", "Layer", 0, len(fitted.table) - 1, slider=True, help=text.GLOSSARY["layer"]
    )
    figure.show(fitted, "spaces", "spaces", table="picture", layer=layer)
    text.prose("Each line joins a held-out word to its translation. Hover for the words.", "note")
    figure.pinned(fitted)

    if inputs["test"]:
        st.subheader("Relation test")
        group = inputs.buttons("group", "Facts", GROUPS, label_visibility="collapsed")
        result = running.long(
            Relations, "relations", source=source, target=target, facts=inputs["facts"], map=fitted
        )
        figure.whole(result, "relations", facts=group)
        if result:
            figure.pinned(result, "pinned-relations")
inputs.remember()
