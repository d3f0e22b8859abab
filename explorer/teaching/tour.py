"""The tour's steps: a few sentences, one thing to try, and a live figure. None needs a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from explorer.analyses.common.figure import Figure, Series
from explorer.analyses.common.result import Result
from explorer.analyses.neurons import atlas
from explorer.analyses.neurons.request import overlap
from explorer.data.unimorph import CATEGORIES
from explorer.figures import controls
from explorer.figures.controls import Control
from explorer.models.catalogue import MBERT
from explorer.teaching import examples, shipped


@dataclass(frozen=True)
class Step:
    title: str
    paragraphs: tuple[str, ...]
    task: str
    figures: Callable[[], Series]


def _series(link: str, control: Control, at: Callable[[Any], Figure]) -> Series:
    return Series({link: control.named(link)}, lambda state: at(state[link]))


def _states() -> Series:
    layers = controls.layers(examples.LAYERS, 0)
    return _series("layer", layers, lambda layer: shipped.result(f"states-{layer}").figure())


def _matched() -> Series:
    result = shipped.result("cka")
    english, *others = result.labels
    names = {result.codes[label]: label for label in others}
    return _series(
        "language",
        Control("English against", names, "fra_Latn"),
        lambda code: result.figure("curves", pair=[english, names[code]]),
    )


def _traps() -> Series:
    counts = Control("Sentences", {n: str(n) for n in examples.SENTENCES}, 200, "slider")
    return _series("n", counts, lambda n: shipped.result(f"traps-{n}").figure())


def patches(own: Mapping[str, Result] | None = None) -> Series:
    """`own` has the patches with further words in the country's place."""
    results = {name: shipped.result(f"capital-{name.lower()}") for name in examples.COUNTRIES}
    results |= own or {}
    words = Control("The capital of", {word: word for word in results}, examples.COUNTRIES[0])
    return _series("country", words, lambda word: results[word].figure())


def _map() -> Series:
    switch = Control("Map", {"1": "Through a fitted map", "0": "No map"}, "1")
    names = {"1": "mapped", "0": "unmapped"}
    return _series("mapped", switch, lambda code: shipped.result(names[code]).figure())


@cache
def _overlap(category: str) -> Result:
    return overlap(MBERT, category)


def _neurons() -> Series:
    study = atlas.shipped_for(MBERT)
    names = {name: name for name in CATEGORIES if study and len(study.of(name)) > 1}
    return _series("category", Control("Category", names, "Number"), lambda c: _overlap(c).figure())


STEPS = {
    "states": Step(
        "Hidden states",
        (
            "A language model is trained to predict text. This one is GPT-2, a small English model "
            "that reads from left to right. Here it reads “The river bank and the savings bank”.",
            "It cuts the text into tokens: words, or pieces of words. For each token it keeps a "
            "list of numbers, its hidden state. Each place in that list is called a neuron.",
            "The model rewrites the states in twelve steps, its layers. At layer 0 a state says "
            "only which token stands where. Every later layer mixes in the words before it.",
        ),
        "move up through the layers, and watch the two rows for “bank” drift apart.",
        _states,
    ),
    "matched": Step(
        "Matched or shuffled",
        (
            "mBERT is one model that was trained on 104 languages. Give it the same 200 sentences "
            "in two of them. Do sentences whose states lie close together in one language also do "
            "so in the other? CKA is a score for that: 1 if they do exactly, and 0 if not at all.",
            "But how high is high? A control is the same measurement where there should be no "
            "effect. Matched pairs each sentence with its translation; shuffled pairs them at "
            "random; a length-matched swap takes a wrong sentence of the same length.",
            "Only the gap above the controls can be due to meaning. The band is a 95% interval: "
            "how far the score may move with other sentences. These ones are model-written.",
        ),
        "compare English with a distant language. Which layers lose most?",
        _matched,
    ),
    "traps": Step(
        "How CKA fools you",
        (
            "The paper “Do Monolingual Language Models Learn Cross-Lingual Universal Conceptual "
            "Representations?” compares models by the usual CKA. With few sentences and many "
            "neurons, that is high even for pure noise.",
            "It can also measure mere length: the first token has a huge state, and weighs more in "
            "a short sentence's mean. Shuffling hides this; a swap of equal lengths shows it.",
            "So this app's default protocol, its way of measuring, leaves that token out and uses "
            "an unbiased formula, which gives 0 for noise. The bars compare GPT-2 with DistilGPT2, "
            "a smaller model that was taught by it, on model-written sentences.",
        ),
        "use fewer sentences, and watch the noise score rise.",
        _traps,
    ),
    "patch": Step(
        "One patch",
        (
            "Similar is not yet the same. A patch tests cause. GPT-2 reads “The capital of France "
            "is the city of”, but at one layer the state of “France” is replaced by that of "
            "another word. The curves show how “Rome” and “Paris” then divide their probability.",
            "Any damage can move an answer. So the control puts 39 other words in that word's "
            "place, and the real one must beat them. Its effect is in nats: one nat makes an "
            "answer 2.7 times as likely. The verdict's p says how often a control does as well.",
        ),
        "choose a word that has nothing to do with Rome.",
        patches,
    ),
    "map": Step(
        "The map",
        (
            "Now the state comes from another model and another language: mBERT reads “Italien” "
            "in a German sentence, and GPT-2 answers in English.",
            "The two models share no coordinates: neuron 5 means one thing here and another there. "
            "A map turns one's states into the other's. This one is a rotation, fitted on the "
            "words of 200 model-written sentences and their translations.",
        ),
        "turn the map off. What is left of the effect?",
        _map,
    ),
    "neurons": Step(
        "Shared neurons",
        (
            "The paper “Same Neurons, Different Languages” asks whether languages use the same "
            "neurons for a grammatical category, such as number: singular or plural.",
            "A probe is a small classifier that reads the category from hidden states. For each "
            "language it picks the 50 of mBERT's 768 neurons that tell most. A cell shows how "
            "many of them two languages have in common. A † marks a probe that hardly works.",
            "Two random picks would share 6.5% by chance. Probes of different categories give the "
            "floor, and one language against itself on other words the ceiling. A pair is marked "
            "when it shares more than unrelated probes would.",
        ),
        "change the category. Do the blocks of related languages stay?",
        _neurons,
    ),
}
