"""The patching page's further views. Each runs only when it is opened."""

from typing import Any

import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import FEWEST_DRAWS
from explorer.analyses.patch import many
from explorer.analyses.patch.request import Continuation, Heads, PatchGrid, PatchMany
from explorer.analyses.weights.request import CompareWeights
from explorer.figures import live
from explorer.ui import figure, pickers, running, text, uploads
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
    "table": "Patch every row of a table with the models and options that are chosen.",
}


def remarks(result: Result) -> None:
    """The change by which a sweep lists its items; and the cue, so that a wrong one is noticed."""
    rows = result.table[result.table["answer"] == result.answers[0]]
    means = rows.groupby("condition")["logprob"].mean()
    text.prose(
        f"Averaged over the layers, the log-probability of “{result.answers[0]}” changes by "
        f"{means['patched'] - means['baseline']:+z.2f}.",
        "note",
    )
    if "control_prompts" not in result.tables:
        return
    if result.cue is None:
        st.info("For a verdict, click the word that should carry the answer, under Cue.")
    cue = ", ".join(f"“{word}”" for word in dict.fromkeys(result.cue or ())) or "the whole prompt"
    shown = ", ".join(f"“{prompt}”" for prompt in result.control_prompts["text"][:_CONTROLS_SHOWN])
    text.prose(f"Cue: {cue}. Its controls read like {shown}.", "note")


def draw(inputs: Inputs, arguments: dict[str, Any], result: Result) -> None:
    view = inputs.buttons("more", "More views", _possible(inputs, result))
    if view == "none":
        return
    text.prose(_ABOUT[view])
    at_layer = arguments | live.state_in(result.controls("bars"), inputs.query)
    tested = {}
    if view in (*_GRIDS, "heads"):
        label = f"Test it with {FEWEST_DRAWS} controls, which takes three times as long"
        tested = {"controls": FEWEST_DRAWS} if inputs.toggle("tested", label) else {}
    if view == "effect":
        figure.show(result, "effect", "effect", parts=())
    elif view in _GRIDS:
        # The token map tries every token, so a click on it changes nothing in it.
        anywhere = {"target_word": None} if view == "token" else {}
        figure.show(
            running.long(PatchGrid, "more", **arguments | tested | anywhere, over=view), "grid"
        )
    elif view == "continuation":
        figure.show(running.now(Continuation, "more", **at_layer), "texts")
    elif view == "heads":
        figure.show(running.long(Heads, "more", **at_layer | tested), "heads")
    elif view == "weights":
        models = inputs.pick("source_model", "target_model", "seed")
        figure.show(running.long(CompareWeights, "more", **models), "weights")
    else:
        _many(inputs, arguments)


def _possible(inputs: Inputs, result: Result) -> dict[str, str]:
    source, target = inputs["source_model"], inputs["target_model"]
    can = dict.fromkeys(("continuation", "heads"), result.causal_target)
    can["source_layer"] = not inputs["mapped"]
    can["weights"] = source != target and pickers.shape(source) == pickers.shape(target)
    return {view: label for view, label in _VIEWS.items() if can.get(view, True)}


def _many(inputs: Inputs, arguments: dict[str, Any]) -> None:
    hint = (
        "Columns: source_prompt, target_prompt, answers (separated by |); optionally "
        "source_word, target_word, cue and source_language."
    )
    uploads.field(
        inputs,
        "prompts",
        "Table of prompts",
        hint,
        uploads.TABLES,
        columns=(*many.COLUMNS, *many.OPTIONAL_COLUMNS),
    )
    if not inputs["prompts"]:
        text.prose(hint, "note")
        return
    if result := running.long(
        PatchMany, "more", **inputs.arguments(PatchMany), map=arguments["map"]
    ):
        figure.show(result, "many", pin=True)
        outcome = ["line", "effect", "best_layer", "p", "passed"]
        texts = ["source_prompt", "target_prompt", "answers", "cue", "why_no_verdict"]
        text.table_of_texts(result.prompts[outcome + [c for c in texts if result.prompts[c].any()]])
        figure.pinned(result, name="pinned-tables")
