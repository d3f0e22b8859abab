"""Patching one source prompt into one target prompt (the first paper's section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from explorer.engine import patching, prompts, states
from explorer.engine.patching import Outcome, Patches
from explorer.engine.prompts import Prompt, Question
from explorer.engine.states import Reading
from explorer.errors import ExplorerError
from explorer.models.depth import paired_layer
from explorer.models.loading import Model
from explorer.models.network import Site
from explorer.similarity.maps import Map

Place = tuple[tuple[int, ...], int]  # token ids, and a position among them


@dataclass(frozen=True)
class Bridge:
    """How a source's states become patches in a target."""

    source: Model
    target: Model
    map: Map | None = None
    mode: str = "replace"
    strength: float = 1.0
    site: Site = "residual"
    span: int = 1

    def __post_init__(self) -> None:
        for model in (self.source, self.target):
            if self.site not in model.network.sites:
                raise ExplorerError(f"{model.label} can only be patched at the residual stream.")

    @property
    def layers(self) -> np.ndarray:
        return np.arange(1, self.target.network.depth + 1)

    @property
    def source_layers(self) -> list[int]:
        depths = self.target.network.depth, self.source.network.depth
        return [paired_layer(int(layer), *depths) for layer in self.layers]

    def read(self, places: Sequence[Place]) -> Tensor:
        """[source layer, place, channel], for the token at each place."""
        readings = [Reading.at(*place, self.source.network.causal) for place in places]
        return states.read(self.source, readings, site=self.site)

    def carry(self, source_states: Tensor) -> Tensor:
        """From [source layer, n, channel] to [target layer from 1, n, channel]."""
        paired = source_states[self.source_layers]
        return self.map.apply(paired, self.layers) if self.map else paired

    def patches(
        self, carried: Tensor, token: np.ndarray | int, strength: np.ndarray | None = None
    ) -> Patches:
        """A variant for each of n states and each layer, in that order. Arguments are one or n."""
        depth, count = len(self.layers), carried.shape[1]
        state, first, offset = np.indices((count, depth, self.span)).reshape(3, -1)
        inside = first + offset < depth
        state, first, index = state[inside], first[inside], (first + offset)[inside]
        amount = np.broadcast_to(self.strength if strength is None else strength, count)[state]
        return Patches(
            variant=state * depth + first,
            layer=index + 1,
            token=np.broadcast_to(token, count)[state],
            keep=1 - amount if self.mode == "replace" else np.ones_like(amount),
            amount=amount,
            state=index * count + state,
            states=carried.flatten(0, 1),
        )


@dataclass(frozen=True)
class Answered(Outcome):
    """As the engine's outcome, but `logprobs` has one column for each answer."""

    first_token: np.ndarray  # the log-probability of the first answer's first token


def ask(
    bridge: Bridge, question: Question, patches: Patches, top: int = 0, ranked: int = 0
) -> Answered:
    trials = [(part.text, patching.moved(patches, part.tokens)) for part in question.parts]
    outcomes = patching.run(bridge.target.network, trials, bridge.site, top, ranked)
    logprobs = np.zeros((len(question.answers), 1 + patches.count))
    for part, outcome in zip(question.parts, outcomes, strict=True):
        np.add.at(logprobs, part.answer_of_read, outcome.logprobs.T)
    if not np.isfinite(logprobs).all():
        raise ExplorerError("The patched model's numbers overflowed. Lower the strength.")
    first = outcomes[0]
    return Answered(logprobs.T, first.top_ids, first.top_logprobs, first.logprobs[:, 0])


def place(prompt: Prompt) -> Place:
    return tuple(prompt.tokens.ids), prompt.position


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


def continuations(
    bridge: Bridge, target: Prompt, carried: Tensor, layer: int, length: int
) -> list[str]:
    """The greedy continuation without a patch, and then with each state at this layer."""
    model, count = bridge.target, carried.shape[1]
    if not model.network.causal:
        raise ExplorerError(f"{model.label} fills in blanks; it does not continue a text.")
    every = bridge.patches(carried, target.position)
    variants = [[], *([state * len(bridge.layers) + layer - 1] for state in range(count))]
    patches = [every.subset(np.array(variant, dtype=np.int64)) for variant in variants]
    texts = [list(target.tokens.ids) for _ in patches]
    for _ in range(min(length, model.max_tokens - len(target.tokens) + 1)):
        trials = [
            (prompts.branching(t, {0: [0]}).text, p) for t, p in zip(texts, patches, strict=True)
        ]
        for text, outcome in zip(
            texts, patching.run(model.network, trials, bridge.site, 1, 1), strict=True
        ):
            text.append(int(outcome.top_ids[-1, 0]))
    start, end = len(target.tokens), model.tokenizer.end_id
    new = [text[start:] for text in texts]
    return [model.tokenizer.decode(ids[: ids.index(end)] if end in ids else ids) for ids in new]
