"""How much of a text a model can read. What its vocabulary lacks becomes one unknown token."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from explorer.data import languages
from explorer.errors import ExplorerError
from explorer.models import catalogue, files
from explorer.models.files import ModelFiles
from explorer.runtime import cache, hosting

if TYPE_CHECKING:
    from explorer.models.tokenizer import Tokenizer

MOST_UNKNOWN = 0.25
_SENTENCES_FOR_ADVICE = 100


class Unknown(NamedTuple):
    """Two shares, since one unknown token can stand for a whole line of letters."""

    tokens: float
    letters: float

    @property
    def share(self) -> float:
        return max(self)


def measure(tokenizer: "Tokenizer", texts: Sequence[str]) -> Unknown:
    if tokenizer.unknown_id is None:
        return Unknown(0.0, 0.0)
    tokens = unknown = letters = lost = 0
    for text in texts:
        read = tokenizer.bare(text)
        spans = [s for t, s in zip(read.ids, read.spans, strict=True) if t == tokenizer.unknown_id]
        tokens, unknown = tokens + len(read), unknown + len(spans)
        letters += sum(map(str.isalpha, text))
        lost += sum(sum(map(str.isalpha, text[start:end])) for start, end in spans)
    return Unknown(unknown / max(1, tokens), lost / max(1, letters))


def of_corpus(model: ModelFiles, texts: Sequence[str]) -> Unknown:
    """This loads no weights, and when it is cached not even the tokenizer."""

    def compute() -> bytes:
        from explorer.models import loading

        return json.dumps(measure(loading.tokenizer(model), texts)).encode()

    return Unknown(
        *json.loads(cache.remember(cache.key("unknown", model.revision, texts), compute))
    )


def check(model: ModelFiles, texts: Mapping[str, Sequence[str]], role: str = "") -> list[str]:
    """Refuses text that is too unknown to a model, and else gives a note if any of it is.

    `texts` are by their language's code, or by their file's name.
    """
    shares = {}
    for name, own in texts.items():
        what = f"the {languages.name(name)} text" if languages.recognise(name) else name
        shares[what] = of_corpus(model, own)
        if shares[what].share > MOST_UNKNOWN:
            raise refusal(model, own, role, what, shares[what], name)
    return remark(role + model.label, shares)


def remark(reader: str, shares: Mapping[str, Unknown]) -> list[str]:
    parts = [
        f"{f'{unknown.tokens:.1%}' if unknown.tokens >= 0.001 else 'under 0.1%'} in {what}"
        for what, unknown in shares.items()
        if unknown.tokens
    ]
    return [f"{reader} reads some tokens as unknown: {', '.join(parts)}."] if parts else []


def refusal(
    model: ModelFiles,
    texts: Sequence[str],
    role: str,
    what: str,
    unknown: Unknown,
    language: str = "",
) -> ExplorerError:
    part = f"{unknown.tokens:.0%} of its tokens"
    if unknown.tokens <= MOST_UNKNOWN:
        part = f"{unknown.letters:.0%} of its letters"
    # An aligner must read both sides, which a monolingual model does not.
    able = _able_to_read(texts[:_SENTENCES_FOR_ADVICE], None if role else language, model)
    advice = f"{' or '.join(able)} can read it" if able else "Choose a model that knows this script"
    return ExplorerError(
        f"{role}{model.label} cannot read {what}: {part} are unknown to it. {advice}."
    )


def _able_to_read(texts: Sequence[str], language: str | None, other_than: ModelFiles) -> list[str]:
    """A model to suggest for this text, found without downloading anything."""
    at_hand = (
        files.at_hand(name) for name in hosting.models([catalogue.XLMR_BASE, catalogue.MBERT])
    )
    able = [
        model.label
        for model in at_hand
        if model and model != other_than and of_corpus(model, texts).share <= MOST_UNKNOWN
    ]
    if language is None or not hosting.is_own_machine():
        return able[:2]
    goldfish = catalogue.goldfish_sizes(language).values() if languages.recognise(language) else ()
    own = [catalogue.label(name) for name in goldfish if name != other_than.name]
    return able[:1] + own[:1] or [f"{catalogue.label(catalogue.SMOLLM2)}, which reads bytes,"]


def check_sides(sides: Iterable[tuple[ModelFiles, str, Sequence[str]]]) -> list[str]:
    """`check` for sides of (model, language, texts), with one note for each model."""
    by_model: dict[ModelFiles, dict[str, Sequence[str]]] = {}
    for model, language, texts in sides:
        own = by_model.setdefault(model, {})
        own[language] = list(dict.fromkeys([*own.get(language, ()), *texts]))
    return [note for model, texts in by_model.items() for note in check(model, texts)]
