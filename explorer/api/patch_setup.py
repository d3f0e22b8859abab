"""The input that all views of a live patch share: checked first, and loaded only to compute."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer import limits, turns
from explorer.api import analysis, maps
from explorer.api.analysis import Name
from explorer.api.result import Result
from explorer.data import corpora, languages
from explorer.data.text import normalise
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.lazy import lazy
from explorer.models import catalogue

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.patching.live import Bridge
    from explorer.patching.prompts import Prompt, Question

MODES = ("add", "replace")
SITES = {"residual": "residual stream", "attention": "attention output", "mlp": "MLP output"}
STRONGEST = 100


@dataclass
class Setup:
    source_model: Name
    source_prompt: str
    target_model: Name
    target_prompt: str
    answers: Sequence[str]
    mode: str
    strength: float
    source_word: str | int | None
    target_word: str | int | None
    source_language: str | None
    controls: int
    map: Result | None
    seed: int
    site: Any
    span: int

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Setup":
        return cls(**{name: arguments[name] for name in cls.__dataclass_fields__})

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        require_choice("site", self.site, SITES)
        require_count("controls", self.controls, 0, limits.CONTROLS)
        strength = self.strength
        if not isinstance(strength, int | float) or not math.fabs(strength) <= STRONGEST:
            raise ExplorerError(f"strength must be a number from -{STRONGEST} to {STRONGEST}.")
        if not isinstance(self.answers, list) or not 2 <= len(self.answers) <= limits.ANSWERS:
            raise ExplorerError(f"Give a list of 2 to {limits.ANSWERS} answers.")
        for role, prompt in (("source", self.source_prompt), ("target", self.target_prompt)):
            if not normalise(prompt):
                raise ExplorerError(f"The {role} prompt is empty. Type some text.")
        self.models = analysis.locate(self.source_model, self.target_model)
        source, target = self.models
        require_count("span", self.span, 1, target.depth)
        if self.map is not None and self.site != "residual":
            raise ExplorerError(
                "A map is fitted on the residual stream. Patch there, or use no map."
            )
        self.fitted = maps.between(source, target, self.map)
        language = self.source_language or catalogue.own_language(source.name)
        if self.map is not None and language is None:
            language = self.map.settings["source"][0]
        self.language = languages.find(language).code if language else None
        self.control_text = corpora.unrelated_text(self.language) if self.controls else None

    @property
    def data(self) -> dict[str, Any]:
        text = {"controls": self.control_text.describe()} if self.control_text else {}
        return text | ({"map": self.fitted.key} if self.fitted else {})

    @lazy
    def bridge(self) -> "Bridge":
        from explorer.models import store
        from explorer.patching.live import Bridge

        source, target = map(store.get, self.models)
        fitted = self.fitted.load() if self.fitted else None
        return Bridge(source, target, fitted, self.mode, self.strength, self.site, self.span)

    @lazy
    def source(self) -> "Prompt":
        from explorer.patching import prompts

        return prompts.prompt(self.bridge.source, self.source_prompt, self.source_word, "source")

    @lazy
    def question(self) -> "Question":
        from explorer.patching import prompts

        return prompts.question(
            self.bridge.target, self.target_prompt, self.answers, self.target_word
        )

    @lazy
    def states(self) -> dict[str, "Tensor"]:
        """The source's and the main control's, by condition: [source layer, draw, channel]."""
        from explorer.patching import controls, live

        model, places = self.bridge.source, [live.place(self.source)]
        if self.control_text:
            sentences = next(iter(self.control_text.columns.values()))
            places += controls.unrelated(model, self.source, sentences, self.controls, self.seed)
        read = controls.states_at(model, places, self.site)
        states = {"patched": read[:, :1]}
        if self.control_text:
            states["unrelated"] = read[:, 1:]
        elif self.controls:
            states["random"] = controls.random_directions(read[:, 0], self.controls, self.seed)
        return states

    @contextmanager
    def in_one_go(self) -> Iterator["Bridge"]:
        """No long job gets in between this block's passes."""
        bridge = self.bridge
        with turns.keeping_place(turns.Urgency.CONTROLS if self.controls else turns.Urgency.CURVE):
            yield bridge

    @property
    def control_name(self) -> str:
        return "unrelated states" if self.control_text else "random directions"

    def notes(self) -> list[str]:
        notes = []
        if self.controls and self.control_text is None:
            why = (
                f"No {languages.name(self.language)} text is at hand"
                if self.language
                else "The source language is not given"
            )
            notes.append(
                f"{why}, so random directions stand in for unrelated states. They are easier to "
                "beat."
            )
        for model, role, ids in (
            (self.bridge.source, "the source prompt", self.source.tokens.ids),
            (self.bridge.target, "the target prompt", self.question.prompt.tokens.ids),
            *((self.bridge.target, f"“{a}”", ids) for a, ids in self.question.answers.items()),
        ):
            if model.tokenizer.unknown_id in ids:
                notes.append(f"{model.label} reads part of {role} as its unknown token.")
        return notes

    def caption(self, what: str) -> str:
        source, target = self.models
        action = "added to" if self.mode == "add" else "put in place of"
        through = f", through {self.fitted.description}" if self.fitted else ""
        spanning = f", over {self.span} layers in a row" if self.span > 1 else ""
        control = "none"
        if self.controls:
            origin = f" from {self.control_text.name}" if self.control_text else " of the same norm"
            control = f"{self.controls} {self.control_name}{origin}, seed {self.seed}"
        return (
            f"{what} The state of {source.label} for “{self.source.text}” is {action} the "
            f"{SITES[self.site]} of {target.label} for “{self.question.prompt.text}” at strength "
            f"{self.strength:g}{through}{spanning}. Answers: {', '.join(self.question.answers)}. "
            f"Control: {control}."
        )
