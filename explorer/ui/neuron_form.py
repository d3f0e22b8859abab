"""The neurons page's inputs. Each view shows only those that it uses."""

from typing import Any

import streamlit as st

from explorer.analyses.neurons import atlas
from explorer.analyses.neurons.request import Overlap
from explorer.data import languages, treebanks
from explorer.data.unimorph import CATEGORIES
from explorer.figures.glossary import GLOSSARY
from explorer.models import catalogue
from explorer.runtime import hosting
from explorer.ui import pickers, text, uploads
from explorer.ui.inputs import Inputs, defaults_of

DEFAULTS = defaults_of(Overlap, "treebanks") | {
    "model": catalogue.MBERT, "category": "Number", "order": "family", "view": "matrix", "pair": [],
    "neuron": -1, "classes": False, "analysis": "table_1", "treebank": "", "layer": -1,
    "measure": "nmi",
}  # fmt: skip
_NULLS = (
    "The default allows for neurons that every category picks. The paper draws neurons uniformly, "
    "which marks unrelated categories too."
)


def study_for(model: str, layer: int | None) -> atlas.Study | None:
    study = atlas.shipped_for(model)
    return study if study and layer in (None, study.layer) else None


def can_run(model: str) -> bool:
    """A hosted app shows the whole atlas, but runs only its host's models."""
    return catalogue.hub_name(model) in map(catalogue.hub_name, hosting.models([model]))


def draw(inputs: Inputs, view: str) -> dict[str, Any]:
    """The arguments of the overlap."""
    text.prose("For each language, a probe picks the neurons that tell most about a category.")
    if view != "analyses":
        _probes(inputs, view)
    if view in ("analyses", "probe"):
        inputs.number("k", "Neurons for each language (k)", 1, atlas.K)
    if view == "matrix":
        others = {name: name for name in CATEGORIES if name != inputs["category"]}
        hint = "A control: between two different categories, there should be no marks."
        inputs.select("against", "Against", {"": "The same category"} | others, help=hint)
        inputs.buttons("protocol", "Significance", pickers.PROTOCOLS, help=_NULLS)
    if view in ("matrix", "analyses"):
        steps: dict[str, Any] = {"step": 0.01, "format": "%.3f", "help": GLOSSARY["Holm"]}
        inputs.number("alpha", "Significance level (alpha)", 0.001, 0.1, **steps)
    runs, shape = can_run(inputs["model"]), pickers.shape(inputs["model"])
    if view != "analyses" and runs:
        with st.expander("Another treebank or layer", expanded=view == "probe"):
            _own_treebank(inputs, shape)
    return inputs.arguments(Overlap) | {
        "k": min(atlas.K, shape[1])
        if shape and not atlas.shipped_for(inputs["model"])
        else atlas.K,
        "against": inputs["against"] or None if view == "matrix" else None,
        "treebanks": [inputs["treebank"]] if inputs["treebank"] and runs else [],
        "layer": inputs["layer"] if inputs["layer"] >= 0 and runs else None,
    }


def _probes(inputs: Inputs, view: str) -> None:
    models = {
        name: catalogue.label(name) + " (atlas only)" * (not can_run(name))
        for name in (*catalogue.ENCODERS, *hosting.models())
    }
    if inputs["treebank"] in _treebank_names():
        models |= pickers.model_names(inputs["treebank"])
    pickers.model(
        inputs, "model", inputs["model"], lambda name: inputs.set(model=name), "Encoder", models
    )
    study = atlas.shipped_for(inputs["model"])
    categories = {
        name: name + " (too little data)" * bool(study and len(study.of(name)) < 2)
        for name in CATEGORIES
    }
    inputs.select("category", "Category", categories, help=GLOSSARY["category"])
    if view != "probe":
        every = "All that have the category"
        inputs.several("languages", "Languages", _treebank_names(), placeholder=every)


def _own_treebank(inputs: Inputs, shape: tuple[int, int] | None) -> None:
    hint = "Choose one, or type a UD repository such as UD_Korean-GSD, or a path."
    pickers.data(inputs, "treebank", "Treebank", {"": "None"} | _treebank_names(), hint)
    hint, types = "Plain or gzipped. Several files are pooled.", ["conllu", "gz", "txt"]
    uploads.field(inputs, "treebank", "Or upload CoNLL-U files", hint, types, several=True)
    study = atlas.shipped_for(inputs["model"])
    depth = shape[0] if shape else study.layer if study else inputs["layer"]
    layers = {-1: "Last, as in the paper"} | {n: f"Layer {n}" for n in range(min(depth, 999) + 1)}
    hint = "Neurons can be compared only within one model and layer."
    inputs.select("layer", "Layer", layers, help=hint)


def _treebank_names() -> dict[str, str]:
    names = {code: languages.name(code) for code in treebanks.pinned_languages()}
    return dict(sorted(names.items(), key=lambda item: item[1]))
