"""The patching page's inputs."""

import re
from collections.abc import Mapping
from typing import Any

import streamlit as st

from explorer.analyses import examples
from explorer.analyses.common.verdicts import FEWEST_DRAWS
from explorer.analyses.patch.request import OnePatch, Patch
from explorer.analyses.patch.result import SITE_NAMES
from explorer.data import text as writing
from explorer.runtime import limits
from explorer.ui import mapping, opening, pickers, text
from explorer.ui.inputs import Inputs, defaults_of

_BLANK = {
    **defaults_of(Patch, "map", "source_language"),
    **mapping.DEFAULTS,
    # These are typed as text, or switched on and off.
    **dict.fromkeys(("source_word", "alternatives", "more_sources"), ""),
    **dict.fromkeys(("random", "permuted"), False),
    "layer": 0,
}
_CONTROLS = {"cue": "Other words for the cue", "unrelated": "Unrelated states"}
_FOLDED_AWAY = {
    "more_sources": "more source prompts",
    "control": "unrelated states as the control",
    "alternatives": "your own words for the cue",
    "controls": "the number of controls",
    "contrast": "a contrast prompt",
    "random": "random directions",
    "permuted": "permuted coordinates",
    "site": "the site",
    "span": "layers in a row",
    "seed": "the seed",
}
_MOST_CLICKABLE_WORDS = 60


def values_of(example: Mapping[str, Any]) -> dict[str, Any]:
    return {**_BLANK, **example, "answers": written_answers(example["answers"])}


def written_answers(answers: list[str]) -> str:
    return (" | " if any(re.search(r"[,，、،]", a) for a in answers) else ", ").join(answers)


_PAPER, _FALLBACK, *_OTHERS = map(values_of, examples.PATCHES.values())
DEFAULTS = _PAPER | {"more": "none", "tested": False, "prompts": ""}


def restore() -> Inputs:
    unmapped = [values for values in _OTHERS if not values["mapped"]]
    return Inputs(
        DEFAULTS,
        lambda linked: opening.models(linked, _PAPER, _FALLBACK, *unmapped),
        mapping.IN_VERSION_1 | {"control": "unrelated", "cue": []},
    )


def draw(inputs: Inputs) -> dict[str, Any]:
    """The arguments that all views of a patch take."""
    _example_menu(inputs)
    for role in ("source", "target"):
        pickers.side(inputs, role)
        prompt = inputs.text(f"{role}_prompt", f"{role.title()} prompt", help=_HINTS[role])
        _follow_edits(inputs, role, prompt)
        if role == "source":
            _cue(inputs, prompt)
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
        reach = float(limits.STRENGTH)
        inputs.number(
            "strength", "Strength", -reach, reach, step=0.25, help=text.GLOSSARY["strength"]
        )
    mapping.switch(inputs)
    with st.expander("More options"):
        inputs.widget(st.text_area, "more_sources", "More source prompts", help=_HINTS["sources"])
        inputs.select("control", "Control", _CONTROLS, help=_HINTS["control"])
        inputs.text(
            "alternatives",
            "Your own words for the cue",
            help=f"Separated by commas. A verdict needs {FEWEST_DRAWS}.",
            disabled=inputs["control"] != "cue",
        )
        inputs.number("controls", "Number of controls", 0, limits.CONTROLS)
        inputs.text("contrast", "Contrast prompt", help=text.GLOSSARY["contrast prompt"])
        inputs.toggle("random", "Random directions too", help=text.GLOSSARY["random directions"])
        inputs.toggle(
            "permuted",
            "Permuted coordinates too",
            help=(
                "The source's state with its neurons in another order: this removes what a "
                "shared origin of the weights would give."
            ),
        )
        inputs.select(
            "site",
            "Site",
            SITE_NAMES,
            help=f"Residual stream: {text.GLOSSARY['residual stream']}",
        )
        inputs.number("span", "Layers patched in a row", 1, 64)
        pickers.map_options(inputs)
        pickers.seed(inputs)
    inputs.tell_changes(_FOLDED_AWAY)
    more = [line for line in inputs["more_sources"].split("\n") if line.strip()]
    shared = inputs.arguments(OnePatch) | {
        "source_prompt": [inputs["source_prompt"], *more] if more else inputs["source_prompt"],
        "answers": _listed(inputs["answers"]),
        "alternatives": _listed(inputs["alternatives"]) if inputs["control"] == "cue" else [],
    }
    del shared["controls"]  # each view has its own number
    return shared


def controls(inputs: Inputs) -> dict[str, Any]:
    return {
        "controls": inputs["controls"],
        "contrast": inputs["contrast"].strip() or None,
        "random": FEWEST_DRAWS * inputs["random"],
        "permuted": FEWEST_DRAWS * inputs["permuted"],
    }


_HINTS = {
    "source": "The hidden state is read from this text.",
    "target": "The patch goes into this text. ___ marks the answer's place; an encoder needs it.",
    "cue": (
        "The controls put other words in its place. If you choose none, it is the word that is "
        "read, or else the words that the target prompt lacks."
    ),
    "sources": (
        "One on each line. All are read at the same word, or at their last token or blank, and "
        "their states are averaged."
    ),
    "control": "Unrelated states are easier to beat: a source with the wrong concept can.",
}


def _listed(typed: str) -> list[str]:
    items = typed.split("|") if "|" in typed else re.split(r"[,，、،]", typed)
    return [item.strip() for item in items if item.strip()]


def _cue(inputs: Inputs, prompt: str) -> None:
    words = list(dict.fromkeys([*writing.word_choices(prompt.strip()[:2000]), *inputs["cue"]]))
    label = "Cue: the words that should carry the answer"
    shared: dict[str, Any] = {"help": _HINTS["cue"], "disabled": inputs["control"] != "cue"}
    if len(words) > _MOST_CLICKABLE_WORDS:
        inputs.widget(st.multiselect, "cue", label, words, **shared)
    else:
        shared |= {"selection_mode": "multi", "format_func": text.plain, "wrap": True}
        inputs.widget(st.pills, "cue", label, words, **shared)


def _follow_edits(inputs: Inputs, role: str, prompt: str) -> None:
    """When a chosen word is typed over, the choice moves to the word now in its place."""
    before = st.session_state.get(f"last {role} prompt", prompt)
    st.session_state[f"last {role} prompt"] = prompt

    def followed(word: str) -> str:
        return (
            word
            if writing.has_word(prompt, word)
            else writing.counterpart(before, word, prompt) or ""
        )

    if word := inputs[f"{role}_word"]:
        inputs.set(**{f"{role}_word": followed(word)})
    if role == "source":
        cue = list(dict.fromkeys(map(followed, inputs["cue"])))
        # Keeping only some of the cue's words would go unnoticed.
        inputs.set(cue=cue if all(cue) else [])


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
