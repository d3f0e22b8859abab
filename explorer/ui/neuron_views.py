"""The neurons page's views."""

import pandas as pd
import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.neurons.atlas_tools import neuron_uses
from explorer.analyses.neurons.request import AtlasSummary, NeuronValues, Probe
from explorer.data import languages, treebanks
from explorer.figures import live
from explorer.ui import browser, figure, neuron_form, running, text
from explorer.ui.inputs import Inputs

_ANALYSES = {
    "table_1": "Table 1",
    "distributions": "Overlap by category",
    "genus": "Within a genus",
    "correlations": "Correlations",
}
_ABOUT = {
    "table_1": (
        "The share of language pairs whose overlap is significant under the paper's null, after "
        "Holm's correction, beside the paper's Table 1."
    ),
    "distributions": (
        "The paper's Figures 1 and 5: how the overlap spreads over language pairs, for each "
        "category and encoder."
    ),
    "genus": "The paper's Figure 3: the mean overlap within a genus, and across genera.",
    "correlations": (
        "The paper's Figure 4: Spearman correlations of the overlap with a category's number of "
        "values, URIEL's syntactic similarity, and the size of the pre-training data."
    ),
}


def matrix(inputs: Inputs, result: Result) -> None:
    figure.show(result, "matrix", parts=(*figure.WHOLE, "members"))
    k = live.state_in(result.controls("matrix"), inputs.query)["k"]
    shown = result.in_state({"k": k})
    with st.container(key="neuron"):
        if inputs["neuron"] in set(shown.ranks["neuron"]):
            _uses(shown, inputs["neuron"])
            _values(inputs, shown, inputs["neuron"])
            browser.reveal(".st-key-neuron", f"{inputs.occasion} {inputs['neuron']}")
    with st.expander("Each language's probe and treebank"):
        text.table(shown.probes.drop(columns="language"))


def _uses(result: Result, neuron: int) -> None:
    model, k = result.settings["model"], result.settings["k"]
    uses = result.ranks[result.ranks["neuron"] == neuron].merge(
        result.probes[["language", "category", "weak"]]
    )
    if neuron_form.study_for(model, result.settings["layer"]):
        uses = pd.concat([neuron_uses(model, neuron, k), uses])
    uses = uses.drop(columns="neuron").drop_duplicates().sort_values("rank")
    st.subheader(f"Neuron {neuron}")
    text.prose(f"It is among the top {k} of {len(uses)} probe{'s' * (len(uses) != 1)}:")
    text.table(uses.assign(language=uses["language"].map(languages.name)), height=255)


def _values(inputs: Inputs, result: Result, neuron: int) -> None:
    if not neuron_form.can_run(inputs["model"]):
        return
    own = dict.fromkeys(result.probes["language"], inputs["treebank"])
    own |= {code: code for code in treebanks.pinned_languages()}
    ends = zip(inputs["pair"], (result.categories[0], result.categories[-1]), strict=False)
    pair = [(own[row], category) for row, category in ends if own.get(row)]
    label = f"Show the values of neuron {neuron} for each class"
    if pair and inputs.toggle("classes", label, help="This runs the model on the treebanks."):
        shared = {name: result.settings[name] for name in ("model", "layer")} | {"neuron": neuron}
        for number, (treebank, category) in enumerate(pair):
            name = f"values-{number}"
            figure.show(
                running.long(NeuronValues, name, treebank=treebank, category=category, **shared),
                name,
            )


def transfer(result: Result) -> None:
    text.prose(
        "How well does each language's probe do when it may use only another language's 50 "
        "neurons? The colour is its NMI; the first column is the control, 50 random neurons."
    )
    figure.show(result, "transfer", "transfer")


def analyses(inputs: Inputs) -> None:
    view = inputs.buttons("analysis", "Analysis", _ANALYSES, label_visibility="collapsed")
    text.prose(_ABOUT[view])
    if result := running.now(AtlasSummary, "summary", **inputs.pick("k", "alpha")):
        figure.show(result, "summary", view)
        text.table(result.tables.get(view, result.table))


def probe(inputs: Inputs, layer: int | None) -> None:
    if not inputs["treebank"]:
        text.prose(
            "Choose or upload a treebank. Its probe is drawn here, and joins the matrix as a row."
        )
        return
    arguments = inputs.pick("treebank", "category", "model", "k")
    if result := running.long(Probe, "probe", **arguments, layer=layer):
        figure.show(result, "probe", pin=True)
        figure.pinned(result)
