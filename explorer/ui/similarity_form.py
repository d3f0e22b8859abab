"""The similarity page's inputs. A side is kept as `language=model`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from explorer.analyses.similarity.request import Cka
from explorer.analyses.similarity.result import POOLINGS
from explorer.data import corpora, languages
from explorer.figures.glossary import GLOSSARY
from explorer.models import catalogue
from explorer.runtime import limits
from explorer.teaching import examples
from explorer.ui import opening, pickers, text, uploads
from explorer.ui.inputs import Inputs, choices_of, defaults_of

_FIRST = {"sides": [f"{code}={model}" for code, model in examples.CKA["sides"]]}
_GOLDFISH = {
    "sides": [f"{c}={catalogue.goldfish(c)}" for c in ("eng_Latn", "fra_Latn", "deu_Latn")]
}
_MOST_FROM_AN_UPLOAD = 12
DEFAULTS = (
    _FIRST
    | defaults_of(Cka)
    | {
        "corpus": "starter",
        "layer": 999,  # the last
        "panels": "shuffled",
        "pair": [],
        "view": "curves",
        "sizes": ["100mb", "1000mb"],
        "row": 0,
    }
)
_FOLDED_AWAY = {
    "n": "the number of sentences",
    "pooling": "pooling",
    "alignment": "word alignment",
    "aligner": "the word aligner",
    "untrained": "untrained models",
    "seed": "the seed",
}


def restore() -> Inputs:
    return Inputs(
        DEFAULTS, lambda linked: opening.models(linked, _FIRST, _GOLDFISH), _from_version_1
    )


def _from_version_1(linked: Mapping[str, Any]) -> dict[str, Any]:
    """It named the open pair by the numbers of its sides."""
    sides = [side.split("=", 1) for side in linked.get("sides", ()) if "=" in side]
    codes = [code for code, _ in sides]
    names = {
        str(number): code
        if codes.count(code) == 1
        else f"{languages.name(code)} ({catalogue.label(model)})"
        for number, (code, model) in enumerate(sides)
    }
    return {
        "aligner": catalogue.MBERT,
        "pair": [names[n] for n in linked.get("pair", ()) if n in names],
    }


def _sides(inputs: Inputs) -> list[tuple[str, str]]:
    pairs = (side.partition("=") for side in inputs["sides"])
    return [
        (known.code if (known := languages.recognise(code)) else code, model)
        for code, _, model in pairs
    ]


def _keep(inputs: Inputs, sides: list[tuple[str, str]]) -> None:
    inputs.edit(sides=[f"{code}={model}" for code, model in sides])
    if sides:
        st.session_state["last model"] = sides[0][1]


def _choose_languages(inputs: Inputs, codes: list[str]) -> None:
    sides = _sides(inputs)
    like = (
        sides[0][1]
        if sides
        else st.session_state.get("last model", next(iter(pickers.model_names("eng"))))
    )
    chosen = [
        [s for s in sides if s[0] == code] or [(code, pickers.model_for(code, like))]
        for code in codes
    ]
    _keep(inputs, [side for group in chosen for side in group])


def _take_languages(inputs: Inputs) -> None:
    """Those of an upload. Of very many, the ones that are chosen already come first."""
    codes, chosen = corpora.languages_in(inputs["corpus"]), [code for code, _ in _sides(inputs)]
    if len(codes) > _MOST_FROM_AN_UPLOAD:
        codes = sorted(codes, key=lambda code: code not in chosen)[:_MOST_FROM_AN_UPLOAD]
    if len(codes) > 1:
        _choose_languages(inputs, codes)


def draw(inputs: Inputs) -> dict[str, Any]:
    sides = _sides(inputs)
    codes = list(dict.fromkeys(code for code, _ in sides))
    names = {code: code for code in codes} | languages.names()
    left, middle, right = st.columns([5, 2, 2.6], vertical_alignment="bottom")
    with left:
        choose = partial(_choose_languages, inputs)
        inputs.field(
            st.multiselect,
            "languages",
            codes,
            choose,
            "Languages",
            list(names),
            format_func=names.get,
            wrap=True,
        )
    with middle:
        _model_for_all(inputs, sides)
    with right:
        pickers.corpus(inputs)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        levels = {"sentence": "Sentences", "word": "Words"}
        level = inputs.buttons("level", "Compare", levels, help="Words are aligned by SimAlign.")
        inputs.buttons("protocol", "Protocol", pickers.PROTOCOLS, help=GLOSSARY["protocol"])
        nine = list(languages.PAPER_LANGUAGES)
        chosen = set(codes) == set(nine)
        st.button("The paper's nine languages", on_click=choose, args=[nine], disabled=chosen)
        with st.popover("Each language's model"):
            _model_for_each(inputs, sides)
        with st.popover("More options"):
            inputs.number("n", "Sentences", 8, limits.most("sentences"), step=50)
            poolings = {
                k: v.capitalize() for k, v in POOLINGS.items() if (level, k) != ("word", "weighted")
            }
            inputs.select("pooling", "Pooling", poolings, help=GLOSSARY["pooling"])
            rules = choices_of(Cka, "alignment")
            hint = (
                "Argmax links mutual best matches; itermax adds a second round; matching links "
                "every subword."
            )
            if level == "word" or inputs["view"] in ("links", "levels"):
                inputs.select("alignment", "Word alignment", rules, help=hint)
                pickers.aligner(inputs, "aligner")
            inputs.toggle("untrained", "Untrained models too", help=GLOSSARY["untrained"])
            pickers.seed(inputs)
        with st.popover("Upload a corpus"):
            hint = (
                "A CSV, TSV, xlsx or JSON Lines table with a column for each language, or a text "
                "file for each."
            )
            take = partial(_take_languages, inputs)
            uploads.field(
                inputs, "corpus", "Parallel text", hint, several=True, then=take, columns=()
            )
            text.prose(hint, "note")
        opening.offer(inputs, "Goldfish on FLORES", _GOLDFISH | {"corpus": "flores"})
    inputs.tell_changes(_FOLDED_AWAY)
    return inputs.arguments(Cka) | {"sides": sides}


def _model_for_all(inputs: Inputs, sides: list[tuple[str, str]]) -> None:
    """English's Goldfish models stand for those of every language."""
    kinds = {pickers.model_for("eng_Latn", model) for _, model in sides}
    choices = {
        name: label.replace(" English", "")
        for name, label in pickers.model_names("eng_Latn").items()
    }
    mixed = "several"
    current = kinds.pop() if len(kinds) == 1 else mixed
    if current == mixed:
        choices[mixed] = "Several"

    def changed(like: str) -> None:
        if like != mixed:
            _keep(
                inputs,
                list(dict.fromkeys((code, pickers.model_for(code, like)) for code, _ in sides)),
            )

    pickers.model(inputs, "models", current, changed, "Models", choices)


def _model_for_each(inputs: Inputs, sides: list[tuple[str, str]]) -> None:
    def changed(number: int, model: str) -> None:
        _keep(
            inputs, [(code, model if i == number else own) for i, (code, own) in enumerate(sides)]
        )

    def add(code: str | None) -> None:
        if code:
            _keep(
                inputs,
                [
                    *sides,
                    (
                        code,
                        next(
                            (m for m in pickers.model_names(code) if (code, m) not in sides),
                            sides[0][1],
                        ),
                    ),
                ],
            )

    if len(sides) > 40:
        text.prose("With over 40 languages, choose the models for all at once.", "note")
        return
    for number, (code, model) in enumerate(sides):
        pickers.model(
            inputs,
            f"model-{number}",
            model,
            partial(changed, number),
            text.plain(languages.name(code)),
            pickers.model_names(code),
        )
    codes = list(dict.fromkeys(code for code, _ in sides if languages.recognise(code)))
    inputs.field(
        st.selectbox,
        "another",
        None,
        add,
        "Add a second model for",
        codes,
        index=None,
        format_func=languages.name,
    )
