"""The views below the similarity page's heatmaps. Each runs only when it is opened."""

from functools import partial
from typing import Any

import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.compare.request import compare
from explorer.analyses.similarity.request import CkaPair, CkaSizes
from explorer.models import catalogue
from explorer.models.depth import paired_layer
from explorer.ui import figure, running, text
from explorer.ui.figure import HALF, WIDE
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
_SHOWN_SENTENCES = 5


def draw(inputs: Inputs, arguments: dict[str, Any], result: Result, layer: int) -> None:
    view = inputs.buttons("view", "View", _VIEWS, label_visibility="collapsed")
    if view == "all_pairs":
        figure.show(result, "all-pairs", "all_pairs", width=WIDE)
    elif view == "tree":
        text.prose(
            "Languages joined by their CKA; and CKA against URIEL's syntactic distance, with a "
            "Mantel test."
        )
        for column, name in zip(st.columns(2), ("tree", "syntax"), strict=True):
            with column:
                figure.show(result, name, name, width=HALF, layer=layer)
    elif view == "sizes":
        _sizes(inputs, arguments, layer, int(result.table["layer"].max()))
    elif view == "curves":
        _curves(arguments | {"pair": _pair(inputs, result.labels)}, result, layer)
    else:
        _of_pair(inputs, view, arguments | {"pair": _pair(inputs, result.labels)}, layer)


def _pair(inputs: Inputs, labels: list[str]) -> list[int]:
    pair = [
        int(number) for number in inputs["pair"] if number.isdecimal() and int(number) < len(labels)
    ]
    pair = pair if len(set(pair)) == len(pair) == 2 else [0, 1]

    def changed(place: int, side: int) -> None:
        other = pair[1 - place] if pair[1 - place] != side else pair[place]
        inputs.set(pair=[str(number) for number in ([side, other], [other, side])[place]])

    with st.container(horizontal=True, vertical_alignment="center"):
        for place, label in enumerate(("First of the pair", "Second of the pair")):
            inputs.field(
                st.selectbox,
                f"pair-{place}",
                pair[place],
                partial(changed, place),
                label,
                range(len(labels)),
                format_func=labels.__getitem__,
                label_visibility="collapsed",
                width=220,
            )
        text.prose("or click a cell above.", "note")
    return sorted(pair)


def _curves(arguments: dict[str, Any], result: Result, layer: int) -> None:
    """At sentence level the heatmap's result has all that a pair's curves need."""
    labels = [result.labels[side] for side in arguments["pair"]]
    alone = running.prepare(CkaPair, "pair", **arguments)
    found = (
        result if arguments["level"] == "sentence" else running.long(CkaPair, "words", **arguments)
    )
    if alone is None or found is None:
        return
    left, right = st.columns(2)
    with left:
        figure.show(found, "curves", "curves", width=HALF, pair=labels, pin=alone)
    with right:
        figure.show(found, "neighbours", "neighbours", width=HALF, pair=labels)
    text.prose(found.verdict_of("curves", pair=labels, layer=layer), "verdict")
    text.prose("Mutual nearest neighbours are a second measure, of local structure only.", "note")
    figure.pinned(found)


def _of_pair(inputs: Inputs, view: str, arguments: dict[str, Any], layer: int) -> None:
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
    if view == "layers":
        figure.show(detail, "layers", "layers", width=WIDE, table="layers")
    elif view == "sentences":
        _sentences(detail, layer)
    elif view == "links":
        rows = dict(
            zip(
                detail.sentences["row"].tolist(),
                detail.sentences["first"].str.slice(0, 110),
                strict=True,
            )
        )
        figure.show(
            detail, "links", "links", table="links", sentence=inputs.select("row", "Sentence", rows)
        )
    elif word_level := running.long(CkaPair, "words", **arguments | words):
        figure.whole(compare([detail, word_level], labels=["Sentences", "Words"]), "levels")


def _sentences(detail: Result, layer: int) -> None:
    rows = (
        detail.agreement.query("layer == @layer")
        .merge(detail.sentences)
        .sort_values("agreement", ascending=False)
    )
    rows = rows[["row", "agreement", "first", "second"]].set_axis(
        ["row", "agreement", *detail.labels], axis=1
    )
    text.prose(
        "A sentence agrees when it lies alike to all other sentences on both sides, at layer "
        f"{layer}. These agree most:"
    )
    text.table(rows.head(_SHOWN_SENTENCES))
    text.prose("And these least:")
    text.table(rows[::-1].head(_SHOWN_SENTENCES))
    figure.export_button(detail, "sentences", None, "agreement", {})


def _sizes(inputs: Inputs, arguments: dict[str, Any], layer: int, depth: int) -> None:
    names = {size: catalogue.GOLDFISH_SIZES[size] for size in choices_of(CkaSizes, "sizes")}
    sizes = inputs.several("sizes", "Goldfish models trained on", names)
    shared = {
        name: value for name, value in arguments.items() if name not in ("sides", "untrained")
    }
    codes = list(dict.fromkeys(code for code, _ in arguments["sides"]))
    if result := running.long(CkaSizes, "sizes", languages=codes, sizes=sizes, **shared):
        layer = paired_layer(layer, depth, int(result.table["layer"].max()))
        figure.whole(result, "size-heatmaps", width=WIDE, layer=layer)
        figure.whole(result, "size-curve", "by_size", table="by_size")
