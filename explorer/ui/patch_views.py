"""The patching page's further views. Each runs only when it is opened."""

from typing import Any

import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import FEWEST_DRAWS
from explorer.analyses.patch.request import Continuation, Heads, PatchGrid, PatchMany
from explorer.analyses.weights.request import CompareWeights
from explorer.ui import figure, pickers, running, text
from explorer.ui.inputs import Inputs, choices_of

_CONTROLS_SHOWN = 3
_GRIDS = choices_of(PatchGrid, "over")
_VIEWS = {
    "none": "None",
    "effect": "Effect",
    "token": "Tokens",
    "source_layer": "Layer pairs",
    "strength": "Strengths",
    "continuation": "Continuation",
    "heads": "Heads",
    "weights": "Weights",
    "table": "Many prompts",
}
_ABOUT = {
    "effect": "The effect that the verdict tests, beside its control.",
    "token": "The effect of the same patch at each token of the target.",
    "source_layer": "The effect of each source layer's state at each target layer.",
    "strength": "The effect at each strength and layer.",
    "continuation": "What the target writes next, with the patch at the layer chosen above.",
    "heads": "Which heads carry the patch, at the layer chosen above, to the answers' log-odds.",
    "weights": (
        "Models that started from the same weights share coordinates, which may be why a patch "
        "works without a map. For its control, turn on permuted coordinates under More options."
    ),
    "table": "Patch every row of a table with the models and options on the left.",
}


def controls(result: Result) -> None:
    """The cue that was tested and a few of its controls, so that a wrong cue is noticed."""
    if "control_prompts" not in result.tables:
        return
    if result.cue is None:
        st.info("For a verdict, click the word that should carry the answer, under Cue.")
    cue = ", ".join(f"“{word}”" for word in dict.fromkeys(result.cue or ())) or "the whole prompt"
    shown = ", ".join(f"“{prompt}”" for prompt in result.control_prompts["text"][:_CONTROLS_SHOWN])
    text.prose(f"Cue: {cue}. Its controls read like {shown}.", "note")


def draw(inputs: Inputs, arguments: dict[str, Any], result: Result, layer: int) -> None:
    view = inputs.buttons("more", "More views", _VIEWS)
    inputs.remember()
    if view == "none":
        return
    text.prose(_ABOUT[view])
    if view in (*_GRIDS, "heads"):
        label = f"Test it with {FEWEST_DRAWS} controls, which takes three times as long"
        arguments = arguments | (
            {"controls": FEWEST_DRAWS} if inputs.toggle("tested", label) else {}
        )
        inputs.remember()
    if view == "effect":
        figure.show(result, "effect", "effect")
    elif view in _GRIDS:
        figure.whole(running.long(PatchGrid, "more", **arguments, over=view), "grid")
    elif view == "continuation":
        figure.whole(running.now(Continuation, "more", **arguments, layer=layer), "texts")
    elif view == "heads":
        figure.whole(running.long(Heads, "more", **arguments, layer=layer), "heads")
    elif view == "weights":
        figure.whole(
            running.long(
                CompareWeights,
                "more",
                **inputs.pick("source_model", "target_model", "seed"),
            ),
            "weights",
        )
    else:
        _many(inputs, arguments)


def _many(inputs: Inputs, arguments: dict[str, Any]) -> None:
    hint = (
        "Columns: source_prompt, target_prompt, answers (separated by |); optionally "
        "source_word, target_word, cue and source_language."
    )
    pickers.upload(
        "prompts", "Table of prompts", lambda kept: inputs.set(prompts=kept), hint, pickers.TABLES
    )
    if not inputs["prompts"]:
        text.prose(hint, "note")
        return
    result = running.long(PatchMany, "more", **inputs.arguments(PatchMany), map=arguments["map"])
    figure.whole(result, "many")
    if result:
        text.table(result.prompts)
        figure.pinned(result, name="pinned-tables")
