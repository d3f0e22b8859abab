import streamlit as st

from explorer.analyses.relations.request import Relations
from explorer.data import corpora, pairs, relations
from explorer.models import catalogue
from explorer.teaching.examples import MAP
from explorer.ui import figure, mapping, opening, page, pickers, running, uploads
from explorer.ui.inputs import Inputs

SIDES = ("source_language", "source_model", "target_language", "target_model")
FIRST = dict(zip(SIDES, (*MAP["source"], *MAP["target"]), strict=True))
GOLDFISH = {
    "source_language": "deu_Latn",
    "source_model": catalogue.goldfish("deu"),
    "target_language": "fra_Latn",
    "target_model": catalogue.goldfish("fra"),
}
OTHERS = {"layer": -1, "test": False, "facts": "starter", "group": "test"}

page.start(
    "Maps",
    "Fit a map between two models",
    "Two models have no reason to use the same coordinates. A map, fitted on aligned words, "
    "turns one's hidden states into the other's. Retrieval on held-out sentences shows how well "
    "it does.",
)
inputs = Inputs(
    FIRST | mapping.OPTIONS | OTHERS,
    lambda linked: opening.models(linked, FIRST, GOLDFISH),
    lambda _: mapping.IN_VERSION_1,
)
form, output = st.columns([1, 1.85], gap="medium")
with form:
    source, target = pickers.side(inputs, "source"), pickers.side(inputs, "target")
    mapping.options(inputs)
    with st.expander("Your own text"):
        uploads.field(
            inputs,
            "map_corpus",
            "Parallel text",
            "A table with a column for each language, or a text file for each.",
            several=True,
            columns=(),
            then=lambda: pickers.keep_sides_among(
                inputs, corpora.languages_in(inputs["map_corpus"])
            ),
        )
    hint = "Does a country's state, patched into another's prompt, bring its own capital?"
    if inputs.toggle("test", "Run the relation test", help=hint):
        hint = "Columns: id, language, subject, answer, prompt."
        pickers.data(
            inputs, "facts", "Facts", {"starter": "Starter capitals (model-written)"}, hint
        )
        uploads.field(
            inputs,
            "facts",
            "Table of facts",
            hint,
            uploads.TABLES,
            then=lambda: pickers.keep_sides_among(
                inputs, pairs.languages_in(inputs["facts"], relations.COLUMNS)
            ),
            columns=relations.COLUMNS,
        )
    paper = GOLDFISH | {"map_corpus": "flores"}
    opening.offer(inputs, "Use Goldfish and FLORES", paper, also=(catalogue.MBERT,))
how = inputs.pick(*mapping.OPTIONS)
inputs.report(carried={"Patching": how, "Sweep": how})

with output:
    if (fitted := mapping.fitted(inputs)) is None:
        st.stop()
    figure.show(fitted, "retrieval", pin=True)
    through = inputs.pick(*SIDES) | how | {"mapped": True}
    uses = {"Patching": "Patch through this map", "Sweep": "Sweep through it"}
    st.html(" · ".join(page.anchor(name, label, through) for name, label in uses.items()))

    st.subheader("Both spaces, before and after")
    figure.show(fitted, "spaces", "spaces", parts=("controls", "verdict"))
    figure.pinned(fitted)

    if inputs["test"]:
        st.subheader("Relation test")
        sides = {"source": source, "target": target}
        if result := running.long(
            Relations, "relations", **sides, facts=inputs["facts"], map=fitted
        ):
            figure.show(result, "relations", pin=True)
            figure.pinned(result, "pinned-relations")
page.finish()
