"""The input that all views of a live patch share, checked and found. Nothing is loaded here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import Result
from explorer.analyses.maps import using
from explorer.analyses.patch import cues, other_words
from explorer.analyses.patch.request import OnePatch
from explorer.data import corpora, languages
from explorer.data import text as writing
from explorer.data.corpora import Corpus
from explorer.errors import ExplorerError, require_count
from explorer.fields import Word
from explorer.models import catalogue


@dataclass(frozen=True)
class Source:
    """One of the source prompts."""

    text: str
    word: Word | None
    named_cue: Sequence[Word]
    language: str | None = None  # of its controls' words
    control_text: Corpus | None = None


class Setup:
    def __init__(self, request: OnePatch[Any]) -> None:
        self.request = request
        texts = _listed(request.source_prompt)
        for role, prompt in (*(("source", t) for t in texts), ("target", request.target_prompt)):
            if not writing.normalise(prompt):
                raise ExplorerError(f"The {role} prompt is empty. Type some text.")
        self.models = planning.locate(request.source_model, request.target_model)
        require_count("span", request.span, 1, self.models[1].depth)
        if request.map is not None and request.site != "residual":
            raise ExplorerError(
                "A map is fitted on the residual stream. Patch there, or use no map."
            )
        self.map = using.between(self.models[0], self.models[1], request.map)

        self.alternatives = list(
            dict.fromkeys(filter(None, map(writing.normalise, request.alternatives)))
        )
        if self.alternatives and request.control != "cue":
            raise ExplorerError('Alternatives take the cue\'s place, so they need control="cue".')
        self.draws = min(request.controls, len(self.alternatives) or request.controls)
        self.sources = [self._with_control_text(source) for source in self._sources(texts)]
        has_words = self.alternatives or all(source.control_text for source in self.sources)
        self.control: str = request.control if has_words else "random"  # its condition's name

    def plan(self, compute: Callable[[], Result]) -> Plan:
        texts = {s.language: s.control_text.describe() for s in self.sources if s.control_text}
        data: dict[str, Any] = {"controls": list(texts.values())} if texts else {}
        return Plan(compute, self.models, data | ({"map": self.map.key} if self.map else {}))

    def cue_of(self, source: Source, read: writing.Span | None = None) -> cues.Cue:
        return cues.find(
            source.text, self.request.target_prompt, source.named_cue, source.word, read
        )

    def _sources(self, texts: list[str]) -> list[Source]:
        """Among several prompts, each takes the words of the cue that it has."""
        words, cue = _listed(self.request.source_word) or [None], _listed(self.request.cue)
        if len(words) not in (1, len(texts)):
            raise ExplorerError("Give one source_word, or one for each source prompt.")
        sources = []
        for text, word in zip(texts, words * (len(texts) // len(words)), strict=True):
            own = [named for named in cue if len(texts) == 1 or writing.has_word(text, named)]
            sources.append(Source(text, word, own or cue))
        return sources

    def _with_control_text(self, source: Source) -> Source:
        request = self.request
        given = request.source_language or catalogue.own_language(self.models[0].name)
        if given is None and request.map is not None:
            given = request.map.settings["source"][0]
        language, wanted = (
            given and languages.find(given).code,
            self.draws and not self.alternatives,
        )
        if request.control == "cue":
            cue = self.cue_of(source)
            language, wanted = other_words.language_for(cue, language), wanted and bool(cue.spans)
        text = corpora.unrelated_text(language) if wanted else None
        return replace(source, language=language, control_text=text)


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, tuple) else [given]
