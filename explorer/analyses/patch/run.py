"""A live patch with its models loaded: its prompts as tokens, and the states to patch in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from explorer.analyses.patch import controls, other_words, work
from explorer.analyses.patch.setup import Setup
from explorer.data import languages
from explorer.data import text as writing
from explorer.engine import prompts, routes
from explorer.engine.prompts import Prompt
from explorer.engine.routes import Route
from explorer.models import device
from explorer.models.tokenizer import NO_SPAN
from explorer.runtime import limits, turns


class Run:
    def __init__(self, setup: Setup) -> None:
        self.setup, request = setup, setup.request
        read = work.Prompts(setup)
        limits.require_within("tokens to run for one patch", read.tokens_to_run(), work.REMEDY)
        self.sources, self.question = read.sources, read.question
        fitted = setup.map.load() if setup.map else None
        self.route = Route(
            read.source,
            read.target,
            fitted,
            request.mode,
            request.strength,
            request.site,
            request.span,
        )
        self.cues = [
            setup.cue_of(given, own.tokens.spans[own.position])
            for given, own in zip(setup.sources, self.sources, strict=True)
            if request.control == "cue"
        ]
        self.notes = self._remarks()
        with_cue_controls = range(len(self.cues)) if setup.control == "cue" and setup.draws else ()
        self.control_prompts = [self._other_cues(number) for number in with_cue_controls]

    @contextmanager
    def on_device(self) -> Iterator[dict[str, Tensor]]:
        """Holds the device, and gives the source's and the main control's states by condition.

        Each is [source layer, draw, channel], and the mean over the source prompts.
        """
        setup, request = self.setup, self.setup.request
        urgency = turns.Urgency.CONTROLS if setup.draws else turns.Urgency.CURVE
        with turns.no_more_urgent_than(urgency), device.work():
            places = [
                place for number in range(len(self.sources)) for place in self._places(number)
            ]
            read = controls.states_at(self.route.source, places, request.site)
            read = read.unflatten(1, (len(self.sources), -1)).mean(dim=1)
            states = {"patched": read[:, :1]}
            if setup.draws and setup.control == "random":
                states["random"] = routes.random_directions(read[:, 0], setup.draws, request.seed)
            elif setup.draws:
                states[setup.control] = read[:, 1:]
            yield states

    def entries(self, effects: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """What every view's result says of the patch. `effects` is [draw, ...] by condition."""
        setup, named = self.setup, self.cues and not any(cue.whole for cue in self.cues)
        entries: dict[str, Any] = {
            "source": self.route.source.label,
            "target": self.route.target.label,
            "answers": list(self.question.answers),
            "through": setup.map and setup.map.description,
            "causal_target": self.route.target.network.causal,
            "control": setup.control,
            "draws": setup.draws,
            "cue": [word for cue in self.cues for word in cue.as_phrases().words]
            if named
            else None,
            "largest": {
                name: e.reshape(len(e), -1).max(axis=1).tolist() for name, e in effects.items()
            },
        }
        if rows := [(n, p.text) for own in self.control_prompts for n, p in enumerate(own)]:
            entries["control_prompts"] = pd.DataFrame(rows, columns=["draw", "text"])
        return entries

    def _places(self, number: int) -> list[routes.Place]:
        """Of one source prompt, and then of its controls."""
        setup, source = self.setup, self.sources[number]
        if setup.control == "unrelated" and (text := setup.sources[number].control_text):
            others = controls.unrelated(
                self.route.source, source, text.sentences, setup.draws, setup.request.seed
            )
            return [routes.place(source), *others]
        other_cues = self.control_prompts[number] if self.control_prompts else ()
        return [routes.place(prompt) for prompt in (source, *other_cues)]

    def _other_cues(self, number: int) -> list[Prompt]:
        """One source prompt with other words for its cue, each read at the same word."""
        setup, given, cue = self.setup, self.setup.sources[number], self.cues[number]
        if given.control_text is None:
            cue = cue.as_phrases()
            fillers = [[word] * len(cue.spans) for word in setup.alternatives[: setup.draws]]
        else:
            words = other_words.vocabulary(tuple(given.control_text.sentences))
            typed = " ".join([cue.prompt, self.question.prompt.text, *self.question.answers])
            avoided = [typed[slice(*span)] for span in writing.words(typed)]
            seed = controls.seed_for(cue.prompt, setup.request.seed)
            embed = partial(controls.embedded, self.route.source)
            fillers = other_words.draw(cue, words, setup.draws, avoided, seed, embed)
        read, special = self._read_in(number)
        replaced = (cue.replaced(each, read) for each in fillers)
        return [
            prompts.prompt(self.route.source, text, special or at, "control")
            for text, at in replaced
        ]

    def _read_in(self, number: int) -> tuple[writing.Span | None, str | None]:
        """What is read of a source prompt: a part of its text, or a token before or after it."""
        word, source = self.setup.sources[number].word, self.sources[number]
        if writing.token_number(source.text, word) is None:
            return (None if word is None else writing.find_word(source.text, word)), None
        if (span := source.tokens.spans[source.position]) != NO_SPAN:
            return span, None
        opens = source.position < len(self.route.source.tokenizer.opening)
        return None, f"token:{source.position - (0 if opens else len(source.tokens))}"

    def _remarks(self) -> list[str]:
        setup, model = self.setup, self.route.source
        notes = [note for read in self.sources for note in prompts.remarks(model, read, "source")]
        notes += prompts.question_remarks(self.route.target, self.question, "target")
        for cue, read in zip(self.cues, self.sources, strict=False):
            if setup.draws and not cue.whole:
                words = " ".join(cue.words)
                prompts.unknown_remarks(model, words, f"the cue “{words}”")
                if model.network.causal and cue.spans[0][0] >= read.tokens.spans[read.position][1]:
                    notes.append(
                        f"The cue follows the token that is read: {model.label} cannot see it."
                    )
        if setup.draws and setup.control == "random":
            language = next(s.language for s in setup.sources if s.control_text is None)
            why = f"No {languages.name(language or 'such')} text is at hand"
            why = why if language or self.cues else "The source language is not given"
            remedy = " Give alternatives for the cue." * bool(self.cues)
            notes.append(f"{why}, so random directions stand in for the control.{remedy}")
        return notes + (setup.map.notes if setup.map else [])
