"""The patching page's inputs."""

import re
from collections.abc import Mapping
from typing import Any

import streamlit as st

from explorer.analyses.common.verdicts import FEWEST_DRAWS
from explorer.analyses.patch.request import OnePatch, Patch
from explorer.analyses.patch.result import SITE_NAMES
from explorer.data import text as writing
from explorer.figures.glossary import GLOSSARY
from explorer.runtime import limits
from explorer.teaching import examples
from explorer.ui import mapping, opening, pickers, text
from explorer.ui.inputs import Inputs, defaults_of

_BLANK = {
    **defaults_of(Patch, "map", "source_language"),
    **mapping.DEFAULTS,
    # These are typed as text, or switched on and off.
    **dict.fromkeys(("source_word", "alternatives", "more_sources"), ""),
    **dict.fromkeys(("random", "permuted"), False),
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
_COMMAS = "[,，、،]"


def values_of(example: Mapping[str, Any]) -> dict[str, Any]:
    answers = example["answers"]
    joiner = "\n" if any(re.search(rf"{_COMMAS}|\|", answer) for answer in answers) else ", "
    return {**_BLANK, **example, "answers": joiner.join(answers)}


_EXAMPLES = {name: values_of(example) for name, example in examples.PATCHES.items()}
_FIRST, *_, _PAPER = _EXAMPLES.values()
DEFAULTS = _FIRST | {"layer": 0, "more": "none", "tested": False, "prompts": ""}


def restore() -> Inputs:
    def open_on(linked: Mapping[str, Any]) -> Mapping[str, Any]:
        # An example's words and mode do not suit a link's own prompts or models.
        if linked.keys() & {"source_prompt", "target_prompt", "source_model", "target_model"}:
            bare = _PAPER | _BLANK
            return {**bare, **opening.models(linked, bare)}
        return opening.models(linked, *(own for own in _EXAMPLES.values() if not own["mapped"]))

    lacking = mapping.IN_VERSION_1 | {"control": "unrelated", "cue": []}
    return Inputs(DEFAULTS, open_on, lambda _: lacking)


def draw(inputs: Inputs) -> dict[str, Any]:
    """The arguments that all views of a patch take."""
    for role in ("source", "target"):
        _follow_edits(inputs, role)
    _example_menu(inputs)
    for role in ("source", "target"):
        pickers.side(inputs, role)
        prompt = inputs.prompt(f"{role}_prompt", f"{role.title()} prompt", _HINTS[role])
        if role == "source":
            _cue(inputs, prompt)
    inputs.prompt("answers", "Answers", _HINTS["answers"])
    left, right = st.columns(2, gap="xsmall")
    for column, role, label in ((left, "source", "Read at"), (right, "target", "Patch at")):
        with column:
            words = [
                *writing.word_choices(inputs[f"{role}_prompt"].strip()[:2000]),
                inputs[f"{role}_word"],
            ]
            choices = {"": "last token or blank"} | {word: word for word in words if word}
            inputs.select(f"{role}_word", label, choices, help=_HINTS["word"])
    with left:
        inputs.buttons("mode", "Patch by", {"add": "Adding", "replace": "Replacing"})
    with right:
        reach = float(limits.STRENGTH)
        inputs.number("strength", "Strength", -reach, reach, step=0.25, help=GLOSSARY["strength"])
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
        inputs.text("contrast", "Contrast prompt", help=GLOSSARY["contrast prompt"])
        inputs.toggle("random", "Random directions too", help=GLOSSARY["random directions"])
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
            help=f"Residual stream: {GLOSSARY['residual stream']}",
        )
        inputs.number("span", "Layers patched in a row", 1, 64)
        pickers.seed(inputs)
    inputs.tell_changes(_FOLDED_AWAY)
    opening.offer(inputs, "Run the paper's Goldfish case", _PAPER)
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
    "answers": (
        "2 to 8, separated by commas; or one on each line, and then they may hold commas. The "
        "source should favour the first."
    ),
    "word": "A word's last token is used. For any other token, click it above the chart.",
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
    typed = typed.strip()
    items = re.split("\n" if "\n" in typed else r"\|" if "|" in typed else _COMMAS, typed)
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


def _follow_edits(inputs: Inputs, role: str) -> None:
    """When a chosen word is typed over, the choice moves to the word now in its place.

    A chosen token has only its number, which means nothing in another text or model.
    """
    prompt, model, word = (inputs[f"{role}_{part}"] for part in ("prompt", "model", "word"))
    old, old_model = inputs.notes.get(role, (prompt, model))

    def followed(word: str) -> str:
        return (
            word if writing.has_word(prompt, word) else writing.counterpart(old, word, prompt) or ""
        )

    reread = (old, old_model) != (prompt, model)
    if word and reread:
        inputs.set(**{f"{role}_word": followed(word)})
    if role == "source" and reread:
        cue = list(dict.fromkeys(map(followed, inputs["cue"])))
        # Keeping only some of the cue's words would go unnoticed.
        inputs.set(cue=cue if all(cue) else [])
    inputs.notes[role] = prompt, model


def _example_menu(inputs: Inputs) -> None:
    def choose(name: str | None) -> None:
        if name:
            inputs.set(**_EXAMPLES[name], layer=0)

    def is_shown(example: Mapping[str, Any]) -> bool:
        counted = example.keys() - (() if example["mapped"] else mapping.OPTIONS)
        return all(inputs[name] == example[name] for name in counted)

    offered = [name for name, example in _EXAMPLES.items() if opening.is_offered(example)]
    current = next((name for name in offered if is_shown(_EXAMPLES[name])), None)
    options: dict[str, Any] = {"index": None, "placeholder": "Your own prompts"}
    inputs.field(st.selectbox, "example", current, choose, "Example", offered, **options)
