import streamlit as st

from explorer.analyses.neurons.request import Overlap
from explorer.ui import neuron_form, neuron_views, page, running
from explorer.ui.inputs import Inputs

VIEWS = {
    "matrix": "Overlap",
    "transfer": "Transfer",
    "analyses": "The paper's analyses",
    "probe": "Probe a treebank",
}

page.start("Neurons", "Which neurons do languages share?")
inputs = Inputs(neuron_form.DEFAULTS, from_version_1=lambda _: {"protocol": "paper"})
form, output = st.columns([1, 3.6], gap="medium")
with form:
    if not neuron_form.can_run(inputs["model"]):
        del VIEWS["probe"]
    view = inputs.buttons("view", "View", VIEWS, label_visibility="collapsed", wrap=True)
    arguments = neuron_form.draw(inputs, view)
inputs.report()

in_atlas = neuron_form.study_for(inputs["model"], arguments["layer"])
with output:
    if view == "analyses":
        neuron_views.analyses(inputs)
    elif view == "probe":
        neuron_views.probe(inputs, arguments["layer"])
    elif not in_atlas and not inputs["languages"]:
        st.info(
            "The atlas holds the last layer of mBERT and XLM-R. For a matrix of this model and "
            "layer, choose the languages to probe now."
        )
    else:
        run = running.now if in_atlas and not arguments["treebanks"] else running.long
        result = run(Overlap, "overlap", **arguments)
        if result and view == "transfer":
            neuron_views.transfer(result)
        elif result:
            neuron_views.matrix(inputs, result)
page.finish()
