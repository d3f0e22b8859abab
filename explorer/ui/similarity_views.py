"""The views below the similarity page's heatmaps. Each runs only when it is opened."""

from functools import partial
from typing import Any

import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.compare.request import compare
from explorer.analyses.similarity.request import CkaPair, CkaSizes
from explorer.figures import live
from explorer.models import catalogue
from explorer.runtime import hosting
from explorer.ui import figure, running, text
from explorer.ui.inputs import Inputs, choices_of

_VIEWS = {
    "curves": "By layer",
    "layers": "Layer against layer",
    "sentences": "Sentences",
    "links": "Word links",
    "levels": "Words and sentences",
    "all_pairs": "All pairs",
    "tree": "Tree and syntax",
    "sizes": "Model sizes",
}
_BELOW = ("controls", "verdict")  # the notes stand under the heatmaps


def draw(inputs: Inputs, arguments: dict[str, Any], result: Result) -> None:
    goldfish = any(
        name.startswith(catalogue.GOLDFISH) for name in hosting.models([catalogue.GOLDFISH])
    )
    can = {"all_pairs": "all_pairs" in result.views, "sizes": goldfish}
    views = {view: label for view, label in _VIEWS.items() if can.get(view, True)}
    view = inputs.buttons("view", "View", views, label_visibility="collapsed")
    pair = live.state_in(result.controls("curves"), inputs.query)["pair"]
    of_pair = {**arguments, "pair": [result.labels.index(side) for side in pair]}
    if view == "all_pairs":
        figure.show(result, "all-pairs", view, parts=())
    elif view == "tree":
        for column, name in zip(st.columns(2), ("tree", "syntax"), strict=True):
            with column:
                figure.show(result, name, name, parts=_BELOW)
    elif view == "sizes":
        _sizes(inputs, arguments)
    elif view == "curves" and arguments["level"] == "sentence":
        _curves(result, CkaPair(**of_pair))  # the heatmap's result has all that they need
    else:
        _choose_pair(inputs, result, pair)
        _of_pair(view, of_pair)


def _choose_pair(inputs: Inputs, result: Result, pair: tuple[str, str]) -> None:
    def changed(other: str, side: str) -> None:
        if side != other:
            inputs.set(pair=[result.codes[side], result.codes[other]])

    with st.container(horizontal=True, vertical_alignment="center"):
        for place, label in enumerate(("First of the pair", "Second of the pair")):
            inputs.field(
                st.selectbox,
                f"pair-{place}",
                pair[place],
                partial(changed, pair[1 - place]),
                label,
                result.labels,
                label_visibility="collapsed",
                width=220,
            )
        text.prose("or click a cell above.", "note")


def _curves(found: Result, pin: CkaPair | bool) -> None:
    left, right = st.columns(2)
    with left:
        figure.show(found, "curves", "curves", parts=_BELOW, pin=pin)
    with right:
        figure.show(found, "neighbours", "neighbours", parts=_BELOW)
    figure.pinned(found)


def _of_pair(view: str, arguments: dict[str, Any]) -> None:
    words = {"level": "word", "pooling": arguments["pooling"].replace("weighted", "mean")}
    own: dict[str, dict[str, Any]] = {
        "layers": {"across_layers": True},
        "sentences": {"level": "sentence"},
        "levels": {"level": "sentence"},
        "links": words,
    }
    detail = running.long(CkaPair, "pair", **arguments | own.get(view, {}))
    if detail is None:
        return
    if view == "curves":
        _curves(detail, pin=True)
    elif view != "levels":
        figure.show(detail, view, view, parts=["controls"])
    elif word_level := running.long(CkaPair, "words", **arguments | words):
        figure.show(compare([detail, word_level], labels=["Sentences", "Words"]), "levels")


def _sizes(inputs: Inputs, arguments: dict[str, Any]) -> None:
    names = {size: catalogue.GOLDFISH_SIZES[size] for size in choices_of(CkaSizes, "sizes")}
    sizes = inputs.several("sizes", "Goldfish models trained on", names)
    shared = {
        name: value for name, value in arguments.items() if name not in ("sides", "untrained")
    }
    codes = list(dict.fromkeys(code for code, _ in arguments["sides"]))
    result = running.long(CkaSizes, "sizes", languages=codes, sizes=sizes, **shared)
    figure.show(result, "size-heatmaps")
    figure.show(result, "size-curve", "by_size", parts=())
