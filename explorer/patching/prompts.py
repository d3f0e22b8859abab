"""Typed prompts and answers as tokens, checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer import limits
from explorer.data import text as writing
from explorer.errors import ExplorerError
from explorer.models.loading import Model
from explorer.models.rows import visibility
from explorer.models.tokenizer import Tokens
from explorer.patching.engine import Text

BLANK = "___"


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: Tokens
    position: int  # the token that is read or patched
    blank: int | None  # an encoder's mask token, if it has one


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


def prompt(model: Model, typed: str, word: str | int | None, role: str) -> Prompt:
    text = writing.normalise(typed)
    if len(text) > limits.PROMPT_CHARACTERS:
        raise _too_long(model, f"The {role} prompt has {len(text):,} characters")
    tokenizer, blanks = model.tokenizer, _blanks(model, text)
    if len(blanks) > 1:
        raise ExplorerError(f"The {role} prompt has {len(blanks)} blanks. Keep one.")
    if blanks and tokenizer.mask_id is not None:
        start, end = blanks[0]
        left = tokenizer.opening + tokenizer.bare(text[:start].rstrip())
        right = tokenizer.continuation(text[:end], text[end:])
        tokens = left + Tokens([tokenizer.mask_id], [blanks[0]]) + right + tokenizer.closing
        blank = position = len(left)
    else:
        tokens, blank = tokenizer.encode(text), None
        position = len(tokens) - len(tokenizer.closing) - 1
    if position < len(tokenizer.opening):
        raise ExplorerError(f"The {role} prompt is empty. Type some text.")
    if len(tokens) > model.max_tokens:
        raise _too_long(model, f"The {role} prompt has {len(tokens):,} tokens")
    if word is not None:
        try:
            last = tokens.last_of(writing.find_word(text, word))
        except ExplorerError as error:
            raise ExplorerError(str(error).replace("The prompt", f"The {role} prompt", 1)) from None
        if last is None:
            raise ExplorerError(f"{model.label} has no token for “{word}”. Choose another word.")
        position = last
    return Prompt(text, tokens, position, blank)


def question(model: Model, typed: str, answers: Sequence[str], word: str | int | None) -> Question:
    require_target(model)
    asked = prompt(model, typed, word, "target")
    if not model.network.causal and asked.blank is None:
        raise ExplorerError(
            f"{model.label} fills in a blank: put {BLANK} in the target prompt where the answer "
            "goes."
        )
    scored = _answer_ids(model, asked, answers)
    ids = list(scored.values())
    longest = len(asked.tokens) + max(map(len, ids)) - 1
    if longest > model.max_tokens:
        raise _too_long(model, f"The target prompt and its longest answer have {longest:,} tokens")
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
    before, gap = asked.text, None
    if asked.blank is not None:
        typed = asked.text[: asked.tokens.spans[asked.blank][0]]
        before = typed.rstrip()
        gap = "" if typed == before else None  # no space was typed before the blank
    scored: dict[str, list[int]] = {}
    for answer in map(writing.normalise, answers):
        joint = writing.joint(before, answer) if gap is None else gap
        ids = model.tokenizer.continuation(before, joint + answer).ids if answer else []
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


def _blanks(model: Model, text: str) -> list[writing.Span]:
    if model.network.causal:
        return []
    mask = model.tokenizer.mask_text or BLANK
    return [match.span() for match in re.finditer(f"_{{3,}}|{re.escape(mask)}", text)]


def _too_long(model: Model, size: str) -> ExplorerError:
    return ExplorerError(f"{size}, and {model.label} takes {model.max_tokens} tokens. Shorten it.")
