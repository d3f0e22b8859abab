"""The answers' log-probabilities under patches, and the measures that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explorer.engine import patching
from explorer.engine.patching import Outcome, Patches
from explorer.engine.prompts import Part, Question
from explorer.errors import ExplorerError
from explorer.models.loading import Model


@dataclass(frozen=True)
class Answered(Outcome):
    """As the engine's outcome, but `logprobs` has one column for each answer."""

    first_token: np.ndarray  # the log-probability of the first answer's first token


def ask(
    model: Model,
    question: Question,
    patches: Patches | Callable[[Part], Patches],
    top: int = 0,
    ranked: int = 0,
) -> Answered:
    """Patches name the prompt's tokens. A function gives those for each text that is run."""
    trials = [
        (part.text, patches(part) if callable(patches) else patching.moved(patches, part.tokens))
        for part in question.parts
    ]
    outcomes = patching.run(model.network, trials, top, ranked)
    logprobs = np.zeros((len(question.answers), len(outcomes[0].logprobs)))
    for part, outcome in zip(question.parts, outcomes, strict=True):
        np.add.at(logprobs, part.answer_of_read, outcome.logprobs.T)
    if not np.isfinite(logprobs).all():
        raise ExplorerError("The patched model's numbers overflowed. Lower the strength.")
    first = outcomes[0]
    return Answered(logprobs.T, first.top_ids, first.top_logprobs, first.logprobs[:, 0])


def log_odds(logprobs: np.ndarray) -> np.ndarray:
    """Of each answer (the last axis) against the others together."""
    others = np.where(np.eye(logprobs.shape[-1], dtype=bool), -np.inf, logprobs[..., None, :])
    return logprobs - np.logaddexp.reduce(others, axis=-1)


def shares(logprobs: np.ndarray) -> np.ndarray:
    return np.exp(logprobs - np.logaddexp.reduce(logprobs, axis=-1, keepdims=True))


def effect(logprobs: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Each answer's smaller gain, of log-probability and of log-odds.

    Log-odds alone would count damage to a rival as a gain.
    """
    return np.minimum(logprobs - baseline, log_odds(logprobs) - log_odds(baseline))
