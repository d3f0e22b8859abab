"""The neurons page's views."""

import pandas as pd
import streamlit as st

from explorer.analyses.common.result import Result
from explorer.analyses.neurons import atlas
from explorer.analyses.neurons.atlas_tools import neuron_uses
from explorer.analyses.neurons.figures import sides_of
from explorer.analyses.neurons.request import AtlasSummary, NeuronValues, Probe
from explorer.data import languages, treebanks
from explorer.data.unimorph import CATEGORIES
from explorer.ui import figure, pickers, running, text
from explorer.ui.figure import MAIN
from explorer.ui.inputs import Inputs

ORDERS = {"family": "Family and genus", "clustering": "Clustering"}
_ANALYSES = {
    "table_1": "Table 1",
    "distributions": "Overlap by category",
    "genus": "Within a genus",
    "correlations": "Correlations",
}
_ABOUT = {
    "table_1": (
        "The share of language pairs whose overlap is significant under the paper's null, after "
        "Holm's correction, beside the paper's Table 1."
    ),
    "distributions": (
        "The paper's Figures 1 and 5: how the overlap spreads over language pairs, for each "
        "category and encoder."
    ),
    "genus": "The paper's Figure 3: the mean overlap within a genus, and across genera.",
    "correlations": (
        "The paper's Figure 4: Spearman correlations of the overlap with a category's number of "
        "values, URIEL's syntactic similarity, and the size of the pre-training data."
    ),
}


def category_names(model: str) -> dict[str, str]:
    """All 14, saying which have too few languages in the atlas for a matrix."""
    study = atlas.shipped_for(model)
    return {
        name: name + " (too little data)" * bool(study and len(study.of(name)) < 2)
        for name in CATEGORIES
    }


def treebank_names() -> dict[str, str]:
    return dict(
        sorted(
            ((code, languages.name(code)) for code in treebanks.pinned_languages()),
            key=lambda item: item[1],
        )
    )


def matrix(inputs: Inputs, result: Result) -> None:
    codes = {label: code for side in sides_of(result) for code, label in side["label"].items()}

    def clicked(row: str, column: str) -> None:
        inputs.set(pair=[codes[row], codes[column]], neuron=-1)

    figure.show(result, "matrix", order=inputs["order"], clicked=clicked)
    figure.conclusion(result)
    _shared_neurons(inputs, result)
    with st.expander("Each language's probe and treebank"):
        text.table(result.probes.drop(columns="language"))


def _shared_neurons(inputs: Inputs, result: Result) -> None:
    table, categories = result.table, result.categories
    ends = list(zip(table["language_a"], table["language_b"], strict=True))
    clicked = tuple(inputs["pair"])
    if clicked not in ends and len(categories) == 1:
        clicked = clicked[::-1]  # the table has one half of the matrix
    cell = table.iloc[ends.index(clicked) if clicked in ends else int(table["shared"].argmax())]
    both = [(cell["language_a"], categories[0]), (cell["language_b"], categories[-1])]
    names = [languages.name(code) + f" {name}" * (len(categories) > 1) for code, name in both]
    st.subheader(text.plain(" and ".join(names)))
    text.prose(
        f"They share {cell['shared']} neuron{'s' * int(cell['shared'] != 1)} (p = "
        f"{cell['p_holm']:.2g} after Holm). Click a cell above for another pair, or a neuron below "
        "for its other uses."
    )
    by_probe = dict(list(result.ranks.set_index("neuron").groupby(["language", "category"])))
    columns = {f"rank in {n}": by_probe[p]["rank"] for n, p in zip(names, both, strict=True)}
    ranks = pd.concat(columns, axis=1, join="inner")
    ranks = ranks.loc[ranks.sum(axis=1).sort_values().index].reset_index()
    if ranks.empty:
        return
    left, right = st.columns(2)
    with left:
        key = f"neurons-{'-'.join(names)}-{len(ranks)}"

        def chosen() -> None:
            for row, _ in st.session_state[key]["selection"]["cells"]:
                inputs.set(neuron=int(ranks["neuron"].iloc[row]))

        text.table(ranks, key=key, on_select=chosen, selection_mode="single-cell", height=290)
    neuron = (
        inputs["neuron"]
        if inputs["neuron"] in set(ranks["neuron"])
        else int(ranks["neuron"].iloc[0])
    )
    with right:
        _uses(result, neuron)
    pinned = [(code, category) for code, category in both if code in treebanks.pinned_languages()]
    if pinned and inputs.toggle(
        "classes",
        f"Show the values of neuron {neuron} for each class",
        help="This runs the model on the treebanks.",
    ):
        for code, category in pinned:
            arguments = {name: result.settings[name] for name in ("model", "layer")}
            figure.whole(
                running.long(
                    NeuronValues,
                    f"values-{code}",
                    treebank=code,
                    category=category,
                    neuron=neuron,
                    **arguments,
                ),
                f"values-{code}",
            )


def _uses(result: Result, neuron: int) -> None:
    model, k = result.settings["model"], result.settings["k"]
    study = atlas.shipped_for(model)
    if study and result.settings["layer"] in (None, study.layer):
        uses = neuron_uses(model, neuron, k)
    else:
        uses = result.ranks.query("neuron == @neuron").drop(columns="neuron")
    text.prose(f"Neuron {neuron} is among the top {k} of {len(uses)} probes:")
    text.table(uses.assign(language=uses["language"].map(languages.name)), height=255)


def transfer(inputs: Inputs, result: Result) -> None:
    text.prose(
        "How well does each language's probe do when it may use only another language's 50 "
        "neurons? The colour is its NMI; the first column is the control, 50 random neurons."
    )
    figure.whole(result, "transfer", "transfer", order=inputs["order"], table="transfer")


def analyses(inputs: Inputs) -> None:
    view = inputs.buttons("analysis", "Analysis", _ANALYSES, label_visibility="collapsed")
    text.prose(_ABOUT[view])
    if result := running.now(AtlasSummary, "summary", **inputs.pick("k", "alpha")):
        table = None if view == "table_1" else view
        figure.whole(result, "summary", view, table=table)
        text.table(result.tables[table] if table else result.table)


def own_treebank(inputs: Inputs) -> None:
    hint = "Choose one, or type a UD repository such as UD_Korean-GSD, or a path."
    pickers.data(inputs, "treebank", "Treebank", {"": "Choose one"} | treebank_names(), hint)
    pickers.upload(
        "treebank",
        "Or upload CoNLL-U files",
        lambda kept: inputs.set(treebank=kept),
        "Plain or gzipped. Several files are pooled.",
        ["conllu", "gz", "txt"],
        several=True,
    )


def probe(inputs: Inputs, layer: int | None) -> bool:
    """Whether there is a probe to add to the matrix."""
    if not inputs["treebank"]:
        text.prose(
            "Choose or upload a treebank on the left. Its probe is drawn here, and joins the "
            "matrix as a new row."
        )
        return False
    result = running.long(
        Probe, "probe", **inputs.pick("treebank", "category", "model", "k"), layer=layer
    )
    if result is None:
        return False
    for column, measure in zip(st.columns(2), ("nmi", "accuracy"), strict=True):
        with column:
            figure.show(
                result,
                measure,
                None if measure == "nmi" else "curve",
                width=MAIN // 2,
                measure=measure,
            )
    figure.conclusion(result)
    figure.pinned(result)
    return True
