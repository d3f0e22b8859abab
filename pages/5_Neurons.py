import streamlit as st

from explorer.analyses.neurons import atlas
from explorer.analyses.neurons.request import Overlap
from explorer.data.unimorph import CATEGORIES
from explorer.models import catalogue
from explorer.runtime import hosting
from explorer.ui import neuron_views, page, pickers, running, text
from explorer.ui.inputs import Inputs, defaults_of

VIEWS = {
    "matrix": "Overlap",
    "transfer": "Transfer",
    "analyses": "The paper's analyses",
    "probe": "Probe a treebank",
}
DEFAULTS = defaults_of(Overlap, "treebanks") | {
    "model": catalogue.MBERT, "category": "Number", "order": "family", "view": "matrix", "pair": [],
    "neuron": -1, "classes": False, "analysis": "table_1", "treebank": "", "layer": -1,
}  # fmt: skip

page.start("Neurons", "Which neurons do languages share?")
inputs = Inputs(DEFAULTS, in_version_1={"protocol": "paper"})
form, output = st.columns([1, 2.3], gap="medium")
with output:
    view = inputs.buttons("view", "View", VIEWS, label_visibility="collapsed")
with form:
    text.prose("For each language, a probe picks the neurons that tell most about a category.")
    models = {name: catalogue.label(name) for name in (*catalogue.ENCODERS, *hosting.models())}
    if inputs["treebank"] in neuron_views.treebank_names():
        models |= pickers.model_names(inputs["treebank"])
    pickers.model(
        inputs, "model", inputs["model"], lambda name: inputs.set(model=name), "Encoder", models
    )
    inputs.select(
        "category",
        "Category",
        neuron_views.category_names(inputs["model"]),
        help=text.GLOSSARY["category"],
    )
    others = {name: name for name in CATEGORIES if name != inputs["category"]}
    inputs.select(
        "against",
        "Against",
        {"": "The same category"} | others,
        help="A control: between two different categories, there should be no marks.",
        disabled=view in ("transfer", "analyses"),
    )
    inputs.several(
        "languages",
        "Languages",
        neuron_views.treebank_names(),
        placeholder="All that have the category",
    )
    inputs.number("k", "Neurons for each language (k)", 1, atlas.K, slider=True)
    inputs.number(
        "alpha",
        "Significance level (alpha)",
        0.001,
        0.1,
        slider=True,
        step=0.001,
        format="%.3f",
        help=text.GLOSSARY["Holm"],
    )
    inputs.buttons(
        "protocol",
        "Significance",
        pickers.PROTOCOLS,
        help=(
            "The default allows for neurons that every category picks. The paper draws neurons "
            "uniformly, which marks unrelated categories too."
        ),
        disabled=view in ("transfer", "analyses"),
    )
    inputs.buttons("order", "Order", neuron_views.ORDERS)
    with st.expander("Another treebank or layer", expanded=view == "probe"):
        neuron_views.own_treebank(inputs)
        layers = {-1: "Last, as in the paper"} | {layer: f"Layer {layer}" for layer in range(49)}
        inputs.select(
            "layer",
            "Layer",
            layers,
            help="Neurons can be compared only within one model and layer.",
        )
inputs.remember()

layer = None if inputs["layer"] < 0 else inputs["layer"]
arguments = inputs.arguments(Overlap) | {
    "against": None if view == "transfer" else inputs["against"] or None,
    "treebanks": [inputs["treebank"]] if inputs["treebank"] else [],
    "layer": layer,
}
study = atlas.shipped_for(inputs["model"])
in_atlas = study is not None and layer in (None, study.layer)
with output:
    if view == "analyses":
        neuron_views.analyses(inputs)
    elif view != "probe" or neuron_views.probe(inputs, layer):
        if not in_atlas and not inputs["languages"]:
            st.info(
                "The atlas holds the last layer of mBERT and XLM-R. For a matrix of this model "
                "and layer, choose the languages to probe now."
            )
        else:
            run = running.now if in_atlas and not inputs["treebank"] else running.long
            if result := run(Overlap, "overlap", **arguments):
                (neuron_views.transfer if view == "transfer" else neuron_views.matrix)(
                    inputs, result
                )
inputs.remember()
page.warm_up()
