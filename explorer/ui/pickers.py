"""Choosing languages, models and data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import streamlit as st

from explorer.data import corpora, languages
from explorer.errors import ExplorerError
from explorer.models import catalogue, files
from explorer.runtime import hosting, limits
from explorer.ui import uploads
from explorer.ui.inputs import Inputs

PROTOCOLS = {"default": "Default", "paper": "As in the paper"}


def model_names(language: str | None) -> dict[str, str]:
    """A language's Goldfish models by size, then the others; on a hosted app, the host's."""
    known = language and languages.recognise(language)
    sizes = catalogue.goldfish_sizes(known.code).values() if known else ()
    offered = hosting.models([*sizes, *(entry.name for entry in catalogue.OTHERS)])
    return {name: catalogue.label(name) for name in offered}


def model_for(language: str, like: str) -> str:
    """The same kind of model for another language: Goldfish of the same size, if there is one."""
    entry = catalogue.find(like)
    if entry is None or entry.size is None:
        return like
    offered, sizes = model_names(language), catalogue.goldfish_sizes(language)
    candidates = (sizes.get(entry.size), *sizes.values(), catalogue.XLMR_BASE)
    return next((name for name in candidates if name in offered), like)


def model(
    inputs: Inputs,
    name: str,
    value: str,
    changed: Callable[[str], None],
    label: str,
    choices: Mapping[str, str],
) -> None:
    every = dict(choices)
    if value not in every:
        every[value] = catalogue.label(value) if catalogue.find(value) else value
    free = hosting.is_own_machine()
    inputs.field(
        st.selectbox,
        name,
        value,
        lambda chosen: changed(
            entry.name if (entry := catalogue.find(chosen or "")) else chosen or value
        ),
        label,
        list(every),
        format_func=lambda choice: every.get(choice, choice),
        accept_new_options=free,
        help="Choose one, or type any Hugging Face hub name or folder." if free else None,
    )


def side(inputs: Inputs, role: str) -> tuple[str, str]:
    """A language and its model, side by side. `role` is "source" or "target"."""
    language_key, model_key = f"{role}_language", f"{role}_model"
    if known := languages.recognise(inputs[language_key]):
        inputs.set(**{language_key: known.code})

    def follow() -> None:
        inputs.set(**{model_key: model_for(inputs[language_key], inputs[model_key])})

    def chosen(name: str) -> None:
        """The controls are drawn from the language, so it follows a monolingual model."""
        own = catalogue.own_language(name) or inputs[language_key]
        inputs.set(**{model_key: name, language_key: own})

    left, right = st.columns([2, 3], gap="xsmall")
    with left:
        names = languages.names()
        choices = (
            names
            if inputs[language_key] in names
            else names | {inputs[language_key]: inputs[language_key]}
        )
        language = inputs.select(language_key, f"{role.title()} language", choices, then=follow)
    with right:
        model(
            inputs,
            model_key,
            inputs[model_key],
            chosen,
            f"{role.title()} model",
            model_names(language),
        )
    return language, inputs[model_key]


def keep_sides_among(inputs: Inputs, codes: Sequence[str]) -> None:
    """After an upload: a side whose language it lacks takes one that it has."""
    for role, other in (("source", "target"), ("target", "source")):
        if codes and inputs[f"{role}_language"] not in codes:
            code = next((c for c in codes if c != inputs[f"{other}_language"]), codes[0])
            inputs.set(
                **{
                    f"{role}_language": code,
                    f"{role}_model": model_for(code, inputs[f"{role}_model"]),
                }
            )


def shape(model: str) -> tuple[int, int] | None:
    """A model's depth and width, if its files are here."""
    with suppress(ExplorerError):
        if found := files.at_hand(model):
            return found.depth, found.width
    return None


def data(inputs: Inputs, name: str, label: str, choices: Mapping[str, str], hint: str) -> str:
    every = {**choices, **uploads.earlier(name)}
    every.setdefault(inputs[name], uploads.name_of(inputs[name]))
    free = hosting.is_own_machine()
    return inputs.select(name, label, every, accept_new_options=free, help=hint if free else None)


def corpus(inputs: Inputs, name: str = "corpus", label: str = "Corpus") -> str:
    hint = "Choose one, or type a path or hub:owner/name:config:split for a hub data set."
    return data(inputs, name, label, corpora.NAMES, hint)


def aligner(inputs: Inputs, name: str) -> None:
    entries = {name: catalogue.find(name) for name in hosting.models(catalogue.ENCODERS)}
    offered = [n for n, entry in entries.items() if not entry or entry.name in catalogue.ENCODERS]
    choices = {"": "One that reads every side"} | {n: catalogue.label(n) for n in offered}
    hint = "The encoder that links each word to its translation. Type any hub name or folder."
    data(inputs, name, "Word aligner", choices, hint)


def seed(inputs: Inputs) -> int:
    return inputs.number("seed", "Seed", 0, limits.SEED, help="Seeds all that is drawn at random.")
