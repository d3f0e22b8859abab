"""Choosing a map, and sending a page's patches through it."""

from typing import Any

from explorer.analyses.common.result import Result
from explorer.analyses.maps.request import FitMap
from explorer.figures.glossary import GLOSSARY
from explorer.models import catalogue
from explorer.ui import pickers, running
from explorer.ui.inputs import Inputs, choices_of

OPTIONS = {"map_corpus": "starter", "map_method": "procrustes", "map_aligner": ""}
DEFAULTS = {"mapped": False, **OPTIONS}
IN_VERSION_1 = {"map_aligner": catalogue.MBERT}


def options(inputs: Inputs) -> None:
    pickers.corpus(inputs, "map_corpus", "Fit the map on")
    hint = f"Procrustes: {GLOSSARY['Procrustes']} Ridge: {GLOSSARY['ridge']}"
    inputs.buttons("map_method", "Kind of map", choices_of(FitMap, "method"), help=hint)
    pickers.aligner(inputs, "map_aligner")


def switch(inputs: Inputs) -> None:
    if inputs.toggle("mapped", "Through a fitted map", help=GLOSSARY["map"]):
        options(inputs)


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
