"""The switch that sends a page's patches through a fitted map."""

from typing import Any

from explorer.analyses.common.result import Result
from explorer.analyses.maps.request import FitMap
from explorer.models import catalogue
from explorer.ui import opening, running, text
from explorer.ui.inputs import Inputs

DEFAULTS = {"mapped": False, "map_corpus": "flores", "map_method": "procrustes", "map_aligner": ""}
IN_VERSION_1 = {"map_aligner": catalogue.MBERT}


def switch(inputs: Inputs) -> None:
    inputs.toggle("mapped", "Through a fitted map", help=text.GLOSSARY["map"])


def corpus_that_can_be_had() -> dict[str, Any]:
    """For an example from the menu, which the user did not choose a corpus for."""
    return dict(opening.corpus({}, "map_corpus"))


def fitted(inputs: Inputs) -> Result | None:
    sides = {
        role: (inputs[f"{role}_language"], inputs[f"{role}_model"]) for role in ("source", "target")
    }
    return running.long(
        FitMap,
        "map",
        None,
        **sides,
        corpus=inputs["map_corpus"],
        method=inputs["map_method"],
        aligner=inputs["map_aligner"] or None,
    )


def argument(inputs: Inputs) -> dict[str, Any] | None:
    """The `map` argument for the page's analysis, or None while there is no map to pass."""
    if not inputs["mapped"]:
        return {"map": None}
    result = fitted(inputs)
    return {"map": result} if result else None
