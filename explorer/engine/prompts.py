"""Typed prompts and answers as tokens, checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.data import text as writing
from explorer.engine.patching import Text
from explorer.errors import ExplorerError
from explorer.models import coverage
from explorer.models.loading import Model
from explorer.models.rows import visibility
from explorer.models.tokenizer import Tokens
from explorer.runtime import limits

BLANK = "___"


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: Tokens
    position: int  # the token that is read or patched
    blank: int | None  # an encoder's mask token, if it has one
    lead: str  # what comes before the answer: all of the text, or all before its blank
    gap: str | None  # the white space typed before the blank, if there is a blank


@dataclass(frozen=True)
class Part:
    """One text for the engine, which scores some of the answers."""

    text: Text
    answer_of_read: np.ndarray
    tokens: np.ndarray  # where each of the prompt's tokens is in `text`


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    answers: dict[str, list[int]]
    parts: list[Part]


def prompt(model: Model, typed: str, word: str | int | writing.Span | None, role: str) -> Prompt:
    """`word` is where to read or patch. Without it: the blank, or else the last token.

    A causal model cannot see ahead, so its tokens end at the blank.
    """
    text = writing.normalise_prompt(typed)
    if len(text) > limits.PROMPT_CHARACTERS:
        raise _too_long(model, f"The {role} prompt has {len(text):,} characters")
    tokenizer, blanks = model.tokenizer, writing.blanks(text)
    if len(blanks) > 1:
        raise ExplorerError(f"The {role} prompt has {len(blanks)} blanks. Keep one.")
    if (number := writing.token_number(text, word)) is not None:
        return _at_token(prompt(model, typed, None, role), number, role)
    span = word if word is None or isinstance(word, tuple) else writing.find_word(text, word, role)
    start, end = blanks[0] if blanks else (len(text), len(text))
    lead = writing.normalise_prompt(text[:start])
    lead = lead if tokenizer.reads_line_breaks else lead.rstrip()
    tokens, blank = tokenizer.opening + tokenizer.bare(lead), None
    position = len(tokens) - 1
    if blanks and not model.network.causal and tokenizer.mask_id is not None:
        blank = position = len(tokens)
        tokens += Tokens([tokenizer.mask_id], blanks) + tokenizer.continuation(
            text[:end], text[end:]
        )
    elif blanks and (position < len(tokenizer.opening) or (span and span[1] > end)):
        if role == "target" or span is None:
            raise ExplorerError(
                f"{model.label} reads from left to right, so it sees only what comes before the "
                f"{role} prompt's blank. Move the blank to the end, or use an encoder."
            )
        tokens = tokenizer.opening + tokenizer.bare(text)
    tokens += tokenizer.closing
    if position < len(tokenizer.opening) and not blanks:
        raise ExplorerError(f"The {role} prompt is empty. Type some text.")
    if len(tokens) > model.max_tokens:
        raise _too_long(model, f"The {role} prompt has {len(tokens):,} tokens")
    if span is not None:
        last = tokens.last_of(span)
        if last is None:
            raise ExplorerError(
                f"{model.label} has no token for “{text[slice(*span)]}”. Choose another word."
            )
        position = last
    return Prompt(text, tokens, position, blank, lead, text[len(lead) : start] if blanks else None)


def _at_token(asked: Prompt, number: int, role: str) -> Prompt:
    count = len(asked.tokens)
    if not -count <= number < count:
        raise ExplorerError(f"The {role} prompt has no token {number}: its last is {count - 1}.")
    return replace(asked, position=number % count)


def token_names(asked: Prompt) -> list[str]:
    """For each token, the `word` that reads or patches there: a word's name if it ends one."""
    words = writing.word_choices(asked.text).items()
    names = {asked.tokens.last_of(span): name for name, span in words}
    return [names.get(number, f"token:{number}") for number in range(len(asked.tokens))]


def remarks(model: Model, asked: Prompt, role: str) -> list[str]:
    """Notes on text that the model reads as unknown. Too much unknown text is refused."""
    start, end = asked.tokens.spans[asked.position]
    if asked.tokens.ids[asked.position] == model.tokenizer.unknown_id:
        unknown_remarks(model, asked.text[start:end], f"“{asked.text[start:end]}”")
    typed = writing.without_blanks(asked.text)
    notes = unknown_remarks(model, typed, f"the {role} prompt")
    if "\n" in asked.text and not model.tokenizer.reads_line_breaks:
        notes.append(f"{model.label} has no token for a line break, and reads it as a space.")
    unread = typed[max(end for _, end in asked.tokens.spans) :]
    if asked.gap is not None and asked.blank is None and writing.is_word(unread):
        notes.append(
            f"{model.label} reads from left to right, so it does not see “{unread.strip()}” after "
            f"the {role} prompt's blank."
        )
    return notes


def question_remarks(model: Model, asked: Question, role: str) -> list[str]:
    notes = remarks(model, asked.prompt, role)
    return notes + [note for a in asked.answers for note in unknown_remarks(model, a, f"“{a}”")]


def unknown_remarks(model: Model, text: str, what: str) -> list[str]:
    """Counts letters, not tokens: two unknown quotation marks should not bar a short prompt."""
    unknown = coverage.measure(model.tokenizer, [text])
    if unknown.letters > coverage.MOST_UNKNOWN:
        raise coverage.refusal(model.files, [text], "", what, unknown)
    return coverage.remark(model.label, {what: unknown})


def target(model: Model, typed: str, word: str | int | None, role: str = "target") -> Prompt:
    """A prompt that the model is to answer."""
    require_target(model)
    asked = prompt(model, typed, word, role)
    if not model.network.causal and asked.blank is None:
        raise ExplorerError(
            f"{model.label} fills in a blank: put {BLANK} in the {role} prompt where the answer "
            "goes."
        )
    return asked


def question(
    model: Model, typed: str, answers: Sequence[str], word: str | int | None, role: str = "target"
) -> Question:
    asked = target(model, typed, word, role)
    scored = _answer_ids(model, asked, answers)
    ids = list(scored.values())
    longest = len(asked.tokens) + max(map(len, ids)) - 1
    if longest > model.max_tokens:
        raise _too_long(model, f"The {role} prompt and its longest answer have {longest:,} tokens")
    numbers = range(len(ids))
    if asked.blank is not None:
        lengths = dict.fromkeys(map(len, ids))
        parts = [_filled(asked, {a: ids[a] for a in numbers if len(ids[a]) == n}) for n in lengths]
    elif model.network.shares_rows:
        parts = [branching(asked.tokens.ids, dict(enumerate(ids)))]
    else:
        parts = [branching(asked.tokens.ids, {a: ids[a]}) for a in numbers]
    return Question(asked, scored, parts)


def require_target(model: Model) -> None:
    if not model.predicts or (not model.network.causal and model.tokenizer.mask_id is None):
        raise ExplorerError(
            f"{model.label} has no language-model head, so it can only be a source."
        )


def branching(prompt_ids: Sequence[int], answers: dict[int, list[int]]) -> Part:
    """A causal prompt followed by every answer at once, as a tree of tokens."""
    ids, parents = list(prompt_ids), list(range(-1, len(prompt_ids) - 1))
    children: dict[tuple[int, int], int] = {}
    reads = []
    for answer, tokens in answers.items():
        node = len(prompt_ids) - 1
        for count, token in enumerate(tokens, start=1):
            reads.append((node, token, answer))
            if count < len(tokens):  # an answer's last token predicts nothing that is scored
                if (node, token) not in children:
                    children[node, token] = len(ids)
                    ids.append(token)
                    parents.append(node)
                node = children[node, token]
    sees = np.eye(len(ids), dtype=bool)
    for node in range(1, len(ids)):
        sees[node] |= sees[parents[node]]
    read_at, read_for, answer_of_read = np.array(reads).T
    text = Text(np.array(ids), sees.sum(axis=1) - 1, sees, read_at, read_for)
    return Part(text, answer_of_read, np.arange(len(prompt_ids)))


def masked(ids: Sequence[int], read_at: np.ndarray, read_for: np.ndarray) -> Text:
    return Text(np.array(ids), np.arange(len(ids)), visibility(len(ids), False), read_at, read_for)


def _filled(asked: Prompt, answers: dict[int, list[int]]) -> Part:
    """The blank as one mask for each token of these equally long answers."""
    assert asked.blank is not None
    blank, ids = asked.blank, asked.tokens.ids
    wanted = np.array(list(answers.values()))
    count = wanted.shape[1]
    text = masked(
        ids[:blank] + [ids[blank]] * count + ids[blank + 1 :],
        np.tile(blank + np.arange(count), len(answers)),
        wanted.flatten(),
    )
    places = np.arange(len(ids))
    return Part(text, np.repeat(list(answers), count), places + (count - 1) * (places > blank))


def _answer_ids(model: Model, asked: Prompt, answers: Sequence[str]) -> dict[str, list[int]]:
    scored: dict[str, list[int]] = {}
    for answer in map(writing.normalise, answers):
        joint = writing.joint(asked.lead, answer, asked.gap)
        ids = model.tokenizer.continuation(asked.lead, joint + answer).ids if answer else []
        if not ids:
            raise ExplorerError("An answer is empty. Type it, or remove it.")
        if len(ids) > limits.ANSWER_TOKENS:
            raise ExplorerError(
                f"The answer “{answer[:40]}…” has {len(ids):,} tokens; the limit is "
                f"{limits.ANSWER_TOKENS}."
            )
        if twin := next((other for other in scored if scored[other] == ids), None):
            raise ExplorerError(
                f"{model.label} reads the answers “{twin}” and “{answer}” as the same tokens, so "
                "it cannot prefer one. Change or remove one of them."
            )
        scored[answer] = ids
    return scored


def _too_long(model: Model, size: str) -> ExplorerError:
    return ExplorerError(f"{size}, and {model.label} takes {model.max_tokens} tokens. Shorten it.")
