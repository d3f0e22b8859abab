"""The input that all views of a live patch share: checked first, and loaded only to compute."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from explorer.api import analysis, maps
from explorer.api.analysis import Name
from explorer.api.result import Result
from explorer.data import corpora, cues, languages, other_words
from explorer.data import text as writing
from explorer.data.text import normalise
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings
from explorer.lazy import lazy
from explorer.models import catalogue
from explorer.runtime import cache, limits, turns
from explorer.verdicts import Verdict
from explorer.words.patching import ControlTest

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.engine.prompts import Prompt, Question
    from explorer.patching.live import Bridge

MODES = ("add", "replace")
CONTROLS = {"cue": "Other words for the cue", "unrelated": "Unrelated states"}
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
    cue: cues.Word | list[cues.Word] | None
    control: str
    alternatives: Sequence[str]

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Setup":
        return cls(**{name: arguments[name] for name in cls.__dataclass_fields__})

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        require_choice("control", self.control, CONTROLS)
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
        self._choose_controls()

    def _choose_controls(self) -> None:
        """Sets `kind`, the main control's condition, and the text that it is drawn from."""
        if not isinstance(self.alternatives, list):
            raise ExplorerError("Give the alternatives as a list of words.")
        self.alternatives = list(dict.fromkeys(filter(None, map(normalise, self.alternatives))))
        self.kind, self.control_text = self.control, None
        if self.control == "cue":
            cue = self._cue(None)
            self.language = other_words.language_for(cue, self.language)
            if self.alternatives:
                self.controls = min(self.controls, len(self.alternatives))
                return
        elif self.alternatives:
            raise ExplorerError('Alternatives take the cue\'s place, so they need control="cue".')
        if self.controls and (self.control == "unrelated" or cue.spans):
            self.control_text = corpora.unrelated_text(self.language)
        if self.control_text is None:
            self.kind = "random"

    def _cue(self, read: writing.Span | None) -> cues.Cue:
        named = [] if self.cue is None else self.cue if isinstance(self.cue, list) else [self.cue]
        return cues.find(self.source_prompt, self.target_prompt, named, self.source_word, read)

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
        from explorer.engine import prompts

        return prompts.prompt(self.bridge.source, self.source_prompt, self.source_word, "source")

    @lazy
    def question(self) -> "Question":
        from explorer.engine import prompts

        return prompts.question(
            self.bridge.target, self.target_prompt, self.answers, self.target_word
        )

    @lazy
    def found_cue(self) -> cues.Cue:
        return self._cue(self.source.tokens.spans[self.source.position])

    @lazy
    def control_prompts(self) -> list["Prompt"]:
        """The source prompt with other words for its cue, each read at the same word."""
        from explorer.engine import prompts

        if self.kind != "cue":
            return []
        cue, own, count = self.found_cue, self.alternatives, self.controls
        if own:
            cue = cue.as_phrases()
            fillers = [[own[number]] * len(cue.spans) for number in range(count)]
        else:
            words = other_words.vocabulary(tuple(self._control_sentences))
            typed = " ".join([self.source.text, self.question.prompt.text, *self.question.answers])
            avoided = [typed[slice(*span)] for span in writing.words(typed)]
            # Each prompt gets its own draw: one unlucky draw would otherwise skew every p alike.
            seed = int(cache.digest(self.seed, self.source.text)[:16], 16)
            fillers = other_words.draw(cue, words, count, avoided, seed)
        word = self.source_word
        read = None if word is None else writing.find_word(self.source.text, word)
        return [
            prompts.prompt(self.bridge.source, *cue.replaced(each, read), "control")
            for each in fillers
        ]

    @property
    def _control_sentences(self) -> list[str]:
        assert self.control_text is not None
        return next(iter(self.control_text.columns.values()))

    @lazy
    def states(self) -> dict[str, "Tensor"]:
        """The source's and the main control's, by condition: [source layer, draw, channel]."""
        from explorer.patching import controls, live

        model, count = self.bridge.source, self.controls
        places = [live.place(prompt) for prompt in (self.source, *self.control_prompts)]
        if self.kind == "unrelated":
            places += controls.unrelated(
                model, self.source, self._control_sentences, count, self.seed
            )
        read = controls.states_at(model, places, self.site)
        states = {"patched": read[:, :1]}
        if count and self.kind == "random":
            states["random"] = controls.random_directions(read[:, 0], count, self.seed)
        elif count:
            states[self.kind] = read[:, 1:]
        return states

    @contextmanager
    def in_one_go(self) -> Iterator["Bridge"]:
        """No long job gets in between this block's passes."""
        bridge, _ = self.bridge, self.notes  # text that a model cannot read is refused first
        with turns.keeping_place(turns.Urgency.CONTROLS if self.controls else turns.Urgency.CURVE):
            yield bridge

    @property
    def test(self) -> ControlTest:
        cue = self.found_cue if self.control == "cue" else None
        return ControlTest(self.kind, self.controls, cue)

    @lazy
    def notes(self) -> list[str]:
        from explorer.engine import prompts

        source, target = self.bridge.source, self.bridge.target
        notes = prompts.remarks(source, self.source, "source")
        notes += prompts.remarks(target, self.question.prompt, "target")
        for answer in self.question.answers:
            notes += prompts.unknown_remarks(target, answer, f"“{answer}”")
        if self.control == "cue" and self.controls and not self.found_cue.whole:
            words = " ".join(self.found_cue.words)
            prompts.unknown_remarks(source, words, f"the cue “{words}”")
            read_until = self.source.tokens.spans[self.source.position][1]
            if source.network.causal and self.found_cue.spans[0][0] >= read_until:
                notes.append(
                    f"The cue follows the token that is read: {source.label} cannot see it."
                )
        if self.controls and self.kind == "random":
            why = "The source language is not given"
            if self.language or self.control == "cue":
                why = f"No {languages.name(self.language or 'such')} text is at hand"
            remedy = " Give alternatives for the cue." * (self.control == "cue")
            notes.append(f"{why}, so random directions stand in for the control.{remedy}")
        return list(dict.fromkeys(notes + (self.fitted.notes if self.fitted else [])))

    def findings(
        self,
        table: pd.DataFrame,
        verdict: Verdict,
        what: str,
        tables: dict[str, pd.DataFrame] | None = None,
        **values: Any,
    ) -> Findings:
        """With all that every view says of its control. `what` opens the caption."""
        tables, cue = tables or {}, self.test.cue
        values |= {"cue": None if cue is None or cue.whole else cue.words}
        if prompts := [prompt.text for prompt in self.control_prompts]:
            tables["control_prompts"] = pd.DataFrame({"draw": range(len(prompts)), "text": prompts})
        caption = self._caption(what)
        return Findings(table, verdict.text, caption, tables, values, self.notes, verdict.passed)

    def _caption(self, what: str) -> str:
        source, target = self.models
        action = "added to" if self.mode == "add" else "put in place of"
        through = f", through {self.fitted.description}" if self.fitted else ""
        spanning = f", over {self.span} layers in a row" if self.span > 1 else ""
        control = "none"
        if self.controls:
            origin = f" from {self.control_text.name}" if self.control_text else ""
            origin = " of the same norm" if self.kind == "random" else origin
            control = (
                f"{self.test.name(self.kind)} ({self.controls} draws{origin}, seed {self.seed})"
            )
        return (
            f"{what} The state of {source.label} for “{self.source.text}” is {action} the "
            f"{SITES[self.site]} of {target.label} for “{self.question.prompt.text}” at strength "
            f"{self.strength:g}{through}{spanning}. Answers: {', '.join(self.question.answers)}. "
            f"Control: {control}."
        )
