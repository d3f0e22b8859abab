"""The patching page's further views. Each runs only when it is opened."""

from typing import Any

from explorer.api import lens, patch_views, weights
from explorer.api.result import Result
from explorer.ui import figure, pickers, running, text
from explorer.ui.inputs import Inputs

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


def draw(inputs: Inputs, arguments: dict[str, Any], result: Result, layer: int) -> None:
    view = inputs.buttons("more", "More views", _VIEWS)
    inputs.remember()
    if view == "none":
        return
    text.prose(_ABOUT[view])
    if view == "effect":
        figure.show(result, "effect", "effect")
    elif view in patch_views.GRIDS:
        figure.whole(running.long(patch_views.patch_grid, "more", **arguments, over=view), "grid")
    elif view == "continuation":
        figure.whole(
            running.now(patch_views.continuation, "more", **arguments, layer=layer), "texts"
        )
    elif view == "heads":
        figure.whole(running.long(lens.heads, "more", **arguments, layer=layer), "heads")
    elif view == "weights":
        figure.whole(
            running.long(
                weights.compare_weights,
                "more",
                **inputs.pick("source_model", "target_model", "seed"),
            ),
            "weights",
        )
    else:
        _many(inputs, arguments)


def _many(inputs: Inputs, arguments: dict[str, Any]) -> None:
    hint = (
        "Columns: source_prompt, target_prompt, answers (separated by |); optionally source_word "
        "and target_word."
    )
    pickers.upload(
        "prompts", "Table of prompts", lambda kept: inputs.set(prompts=kept), hint, pickers.TABLES
    )
    if not inputs["prompts"]:
        text.prose(hint, "note")
        return
    shared = {
        name: v
        for name, v in arguments.items()
        if not name.endswith(("_prompt", "_word", "answers"))
    }
    result = running.long(
        patch_views.patch_many, "more", **shared, **inputs.pick("prompts", "controls")
    )
    figure.whole(result, "many")
    if result:
        text.table(result.prompts)
        figure.pinned(result, name="pinned-tables")
