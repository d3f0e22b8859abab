"""The patching page's inputs."""

import re
from collections.abc import Mapping
from typing import Any

import streamlit as st

from explorer import limits
from explorer.api import examples, patch_setup
from explorer.data import text as writing
from explorer.ui import mapping, opening, pickers, text
from explorer.ui.inputs import Inputs

_BLANK = mapping.DEFAULTS | {
    "source_word": "",
    "target_word": "",
    "mode": "add",
    "strength": 1.0,
    "contrast": "",
    "site": "residual",
    "span": 1,
    "controls": 39,
    "random": False,
    "permuted": False,
    "seed": 0,
    "layer": 0,
}
_EXTRA_CONTROLS = 19


def values_of(example: Mapping[str, Any]) -> dict[str, Any]:
    return {**_BLANK, **example, "answers": written_answers(example["answers"])}


def written_answers(answers: list[str]) -> str:
    return (" | " if any(re.search(r"[,，、،]", a) for a in answers) else ", ").join(answers)


_PAPER, _FALLBACK, *_OTHERS = map(values_of, examples.PATCHES.values())
DEFAULTS = _PAPER | {"more": "none", "prompts": ""}


def restore() -> Inputs:
    unmapped = [values for values in _OTHERS if not values["mapped"]]
    return Inputs(DEFAULTS, lambda linked: opening.models(linked, _PAPER, _FALLBACK, *unmapped))


def draw(inputs: Inputs) -> dict[str, Any]:
    """The arguments that all views of a patch take."""
    _example_menu(inputs)
    for role in ("source", "target"):
        pickers.side(inputs, role)
        prompt = inputs.text(f"{role}_prompt", f"{role.title()} prompt", help=_HINTS[role])
        _drop_vanished_word(inputs, role, prompt)
    inputs.text(
        "answers",
        "Answers",
        help=(
            "2 to 8, separated by commas (or by | if they hold commas). The source should favour "
            "the first."
        ),
    )
    left, right = st.columns(2, gap="xsmall")
    for column, role, label in ((left, "source", "Read at"), (right, "target", "Patch at")):
        with column:
            words = [
                *writing.word_choices(inputs[f"{role}_prompt"].strip()[:2000]),
                inputs[f"{role}_word"],
            ]
            choices = {"": "last token or blank"} | {word: word for word in words if word}
            inputs.select(f"{role}_word", label, choices, help="A word's last token is used.")
    with left:
        inputs.buttons("mode", "Patch by", {"add": "Adding", "replace": "Replacing"})
    with right:
        reach = float(patch_setup.STRONGEST)
        inputs.number(
            "strength", "Strength", -reach, reach, step=0.25, help=text.GLOSSARY["strength"]
        )
    mapping.switch(inputs)
    with st.expander("More options"):
        inputs.text("contrast", "Contrast prompt", help=text.GLOSSARY["contrast prompt"])
        inputs.select(
            "site",
            "Site",
            patch_setup.SITES,
            help=f"Residual stream: {text.GLOSSARY['residual stream']}",
        )
        inputs.number("span", "Layers patched in a row", 1, 64)
        inputs.number(
            "controls",
            "Unrelated states",
            0,
            limits.CONTROLS,
            help=text.GLOSSARY["unrelated states"],
        )
        inputs.toggle("random", "Random directions too", help=text.GLOSSARY["random directions"])
        inputs.toggle(
            "permuted",
            "Permuted coordinates too",
            help=(
                "The source's state with its neurons in another order: this removes what a "
                "shared origin of the weights would give."
            ),
        )
        pickers.map_options(inputs)
        pickers.seed(inputs)
    typed = inputs["answers"]
    answers = typed.split("|") if "|" in typed else re.split(r"[,，、،]", typed)
    names = (
        "source_model source_prompt target_model target_prompt mode strength source_language "
        "seed site span"
    )
    return inputs.pick(*names.split()) | {
        "answers": [answer.strip() for answer in answers if answer.strip()],
        "source_word": inputs["source_word"] or None,
        "target_word": inputs["target_word"] or None,
    }


def controls(inputs: Inputs) -> dict[str, Any]:
    return {
        "controls": inputs["controls"],
        "contrast": inputs["contrast"].strip() or None,
        "random": _EXTRA_CONTROLS * inputs["random"],
        "permuted": _EXTRA_CONTROLS * inputs["permuted"],
    }


_HINTS = {
    "source": "The hidden state is read from this text.",
    "target": "The patch goes into this text. For an encoder, put ___ where the answer goes.",
}


def _drop_vanished_word(inputs: Inputs, role: str, prompt: str) -> None:
    """When the chosen word is typed over, the choice moves to the word now in its place."""
    word, before = inputs[f"{role}_word"], st.session_state.get(f"last {role} prompt", prompt)
    st.session_state[f"last {role} prompt"] = prompt
    if word and word.rsplit("#", 1)[0] not in prompt:
        inputs.set(**{f"{role}_word": writing.counterpart(before, word, prompt) or ""})


def _example_menu(inputs: Inputs) -> None:
    def choose(name: str | None) -> None:
        if name:
            inputs.set(**values_of(examples.PATCHES[name]))
            st.session_state["needs a corpus"] = inputs["mapped"]

    if st.session_state.pop("needs a corpus", False):
        inputs.set(**mapping.corpus_that_can_be_had())
    shown = ("source_model", "source_prompt", "target_model", "target_prompt")
    current = next(
        (name for name, e in examples.PATCHES.items() if all(e[k] == inputs[k] for k in shown)),
        None,
    )
    inputs.field(
        st.selectbox,
        "example",
        current,
        choose,
        "Example",
        list(examples.PATCHES),
        index=None,
        placeholder="Your own prompts",
    )
