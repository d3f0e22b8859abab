"""The tour's steps: a few sentences, one thing to try, and a live figure."""

from collections.abc import Callable
from dataclasses import dataclass

from explorer.analyses import examples
from explorer.analyses.examples import TOUR
from explorer.analyses.lessons.request import CkaTraps, HiddenStates
from explorer.analyses.maps.request import FitMap
from explorer.analyses.neurons.request import Overlap
from explorer.analyses.patch.request import Patch
from explorer.analyses.similarity.request import Cka
from explorer.data import languages
from explorer.models.catalogue import MBERT
from explorer.ui import figure, neuron_views, running, text
from explorer.ui.inputs import Inputs

DEFAULTS = {
    "step": "states",
    "layer": 0,
    "language": "fra_Latn",
    "n": 200,
    "country": "Italy",
    "mapped": True,
    "category": "Number",
}
_LANGUAGES = {code: languages.name(code) for code in languages.PAPER_LANGUAGES[1:]}


@dataclass(frozen=True)
class Step:
    title: str
    paragraphs: tuple[str, ...]
    task: str
    ask: Callable[[Inputs], object]
    show: Callable[[Inputs], None]


def _states(inputs: Inputs) -> None:
    figure.whole(
        running.now(HiddenStates, "step", **TOUR["hidden_states"] | inputs.pick("layer")),
        "step",
    )


def _matched(inputs: Inputs) -> None:
    sides = [("eng_Latn", MBERT), (inputs["language"], MBERT)]
    figure.whole(running.long(Cka, "step", **TOUR["cka"] | {"sides": sides}), "step", "curves")
    text.prose("The sentences are from the starter corpus, which is model-written.", "note")


def _traps(inputs: Inputs) -> None:
    figure.whole(running.long(CkaTraps, "step", **TOUR["cka_traps"] | inputs.pick("n")), "step")
    text.prose(
        "GPT-2 against DistilGPT2 at the middle layer, on the model-written starter corpus.", "note"
    )


def _patch(inputs: Inputs) -> None:
    word = inputs["country"].strip()
    source = {
        "source_prompt": f"The capital of {word} is the city of",
        "source_word": word,
        "cue": [word],
    }
    if result := running.now(Patch, "step", **TOUR["patch"] | source):
        text.tokens(result.tokens)
        figure.whole(result, "step", "shares")


def _map(inputs: Inputs) -> None:
    fitted = running.long(FitMap, "map", **TOUR["fit_map"]) if inputs["mapped"] else None
    if (fitted or not inputs["mapped"]) and (
        result := running.now(Patch, "step", **examples.ACROSS_MODELS, map=fitted)
    ):
        text.tokens(result.tokens)
        figure.whole(result, "step", "shares")
        text.prose(
            "The map is fitted on the model-written starter corpus. FLORES gives a better one.",
            "note",
        )


def _neurons(inputs: Inputs) -> None:
    figure.whole(running.now(Overlap, "step", **TOUR["overlap"] | inputs.pick("category")), "step")


STEPS = {
    "states": Step(
        "Hidden states",
        (
            "A model cuts text into tokens, and keeps a list of numbers for each: its hidden "
            "state. Each number is a neuron.",
            "At layer 0 a state says only which token stands where. Every later layer mixes in "
            "the words before it.",
        ),
        "move up through the layers, and watch the two rows for “bank” drift apart.",
        lambda inputs: inputs.number("layer", "Layer", 0, 12, slider=True),
        _states,
    ),
    "matched": Step(
        "Matched or shuffled",
        (
            "Give mBERT the same 200 sentences in two languages. If sentences that lie close "
            "together in one also do in the other, CKA is high.",
            "But how high is high? The control pairs the sentences at random. Only the gap "
            "between matched and shuffled can be due to meaning.",
        ),
        "compare English with a distant language. Which layers lose most?",
        lambda inputs: inputs.select("language", "English against", _LANGUAGES),
        _matched,
    ),
    "traps": Step(
        "How CKA fools you",
        (
            "With few sentences and many neurons, the usual CKA is high even for pure noise.",
            "It can also measure mere length: the first token has a huge state, and weighs more in "
            "a short sentence's mean. A shuffled control hides this; a length-matched one shows "
            "it.",
            "So the default here is an unbiased estimator, without special tokens.",
        ),
        "use fewer sentences, and watch the noise score rise.",
        lambda inputs: inputs.number("n", "Sentences", 20, 200, slider=True, step=20),
        _traps,
    ),
    "patch": Step(
        "One patch",
        (
            "Similar is not yet the same. A patch tests cause: GPT-2 reads about France, but at "
            "one layer the state of “France” is replaced by another country's.",
            "Any damage can move an answer. So the control puts 39 other words in the country's "
            "place, and the real one must beat them.",
        ),
        "type a word that has nothing to do with Rome, such as Japan or cheese.",
        lambda inputs: inputs.text("country", "The capital of … is the city of"),
        _patch,
    ),
    "map": Step(
        "The map",
        (
            "Now the state comes from another model and another language: mBERT reads German, "
            "and GPT-2 answers in English.",
            "The two models share no coordinates. A map, fitted on aligned words of translated "
            "sentences, turns one space into the other.",
        ),
        "turn the map off. What is left of the effect?",
        lambda inputs: inputs.toggle("mapped", "Through a fitted map"),
        _map,
    ),
    "neurons": Step(
        "Shared neurons",
        (
            "For each language, a probe picks the 50 of mBERT's 768 neurons that tell most about "
            "a grammatical category.",
            "Two random picks would share 6.5% by chance, and a pair is marked when it shares more "
            "than probes of other categories would. Related languages share far more, "
            "though less than the ceiling: one language against itself on other words.",
        ),
        "change the category. Do the blocks of related languages stay?",
        lambda inputs: inputs.select("category", "Category", neuron_views.category_names(MBERT)),
        _neurons,
    ),
}
