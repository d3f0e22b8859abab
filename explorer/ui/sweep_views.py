"""The tables below the sweep's curves."""

from typing import Any

import pandas as pd
import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.sweep.figures import SWEEP_NAMES
from explorer.ui import mapping, page, patch_form, running, text
from explorer.ui.inputs import Inputs

_VIEWS = {"bands": "Early, middle, late", "layers": "Every layer", "items": "Largest and smallest"}
_HEADINGS = {"positive": "above zero", "p_holm_wrong": "p_holm against wrong"}
_LISTED = 5


def draw(inputs: Inputs, result: Result) -> None:
    view = inputs.buttons("view", "Table", _VIEWS, label_visibility="collapsed")
    if view == "items":
        with running.in_place("items"):
            for title, rows in (("Largest", result.items), ("Smallest", result.items[::-1])):
                text.prose(
                    f"{title} change with the same concept, averaged over the layers. Click an "
                    "item to patch it live."
                )
                for number in rows.index[:_LISTED]:
                    _item_link(inputs, result, number)
        return
    table = result.bands if view == "bands" else result.table
    shown = table.assign(condition=table["condition"].map(SWEEP_NAMES)).drop(
        columns=["low", "high", "gain", "gain_wrong", "p_wrong"]
    )
    text.table(shown.rename(columns=_HEADINGS), height="content" if view == "bands" else 420)
    text.prose(
        f"{result.n:,} items in {result.concepts} clusters, one for each concept. p compares with "
        "shuffled. Export has these tables too.",
        "note",
    )


def _item_link(inputs: Inputs, result: Result, number: int) -> None:
    item: pd.Series[Any] = result.items.loc[number]
    shared = inputs.pick("target_language", *mapping.DEFAULTS)
    label = f"{item['same']:+.2f} \u2068{item['source']}\u2069 → \u2068{item['target']}\u2069"
    values = patch_form.values_of(result.as_patch(number) | shared) | {"layer": 0, "more": "none"}
    st.html(page.anchor("Patching", label, values))
