"""States that carry nothing of the source prompt, to patch in its place."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import cachetools
import numpy as np
import torch
from torch import Tensor

from explorer.data import text as writing
from explorer.engine import states
from explorer.engine.prompts import Prompt
from explorer.engine.routes import Place
from explorer.engine.states import Reading
from explorer.errors import ExplorerError
from explorer.models import device
from explorer.models.architectures import Site
from explorer.models.loading import Model
from explorer.runtime import cache

T = TypeVar("T")

_NEAR = 2  # tokens
_guard = threading.Lock()
_recent: cachetools.LRUCache[Any, Tensor] = cachetools.LRUCache(
    100_000_000, getsizeof=lambda state: state.nbytes
)


def _by_model(compute: Callable[[Model, str], T]) -> Callable[[Model, str], T]:
    """Keeps results under the model's revision, so that the model itself can be freed."""
    recent = cachetools.LRUCache[Any, T](20_000)
    return cachetools.cached(recent, lambda model, text: (model.files.revision, text), _guard)(
        compute
    )


def seed_for(prompt: str | Sequence[int], seed: int) -> int:
    """Each prompt gets its own draw: one unlucky draw would otherwise skew every p-value alike."""
    return int(cache.digest(seed, prompt)[:16], 16)


def unrelated(
    model: Model, source: Prompt, sentences: Sequence[str], count: int, seed: int
) -> list[Place]:
    """Each at a word's end in another sentence, near the source's position."""
    random = np.random.default_rng(seed_for(source.tokens.ids, seed))
    following = len(source.tokens) - len(model.tokenizer.closing) - 1 - source.position
    places: list[Place] = []
    near, room = 0, model.max_tokens - len(model.tokenizer.closing)
    for number in random.permutation(len(sentences)):
        ids, every_end = _word_ends(model, sentences[number])
        ends = [end for end in every_end if end < room]
        if ends and source.text not in sentences[number]:
            position = min(ends, key=lambda end: abs(end - source.position))
            places.append((_like_source(model, source, ids, position, following), position))
            near += abs(position - source.position) <= _NEAR
            if near == count:
                break
    if len(places) < count:
        raise ExplorerError(f"There is text for {len(places)} controls only. Ask for fewer.")
    # Sentences that are too short to reach the position come last.
    places.sort(key=lambda place: max(_NEAR, abs(place[1] - source.position)))
    return places[:count]


def permuted_coordinates(source: Tensor, count: int, seed: int) -> Tensor:
    """The source's own numbers in other coordinates: this keeps all but a shared basis."""
    orders = np.tile(np.arange(source.shape[1]), (count, 1))
    orders = np.random.default_rng(seed).permuted(orders, axis=1)
    return source[:, torch.as_tensor(orders, device=source.device)]


@_by_model
def _word_ends(model: Model, sentence: str) -> tuple[list[int], list[int]]:
    tokenizer = model.tokenizer
    tokens = tokenizer.encode(sentence)
    words = writing.words(sentence)
    ends = [(tokens.last_of(word), word) for word in words]
    # A token that runs on past its word, into a full stop perhaps, does not end that word.
    clean = [end for end, word in ends if end is not None and tokens.spans[end][1] <= word[1]]
    return tokens.ids[: len(tokens) - len(tokenizer.closing)], clean


def _like_source(
    model: Model, source: Prompt, ids: list[int], position: int, following: int
) -> tuple[int, ...]:
    """An encoder sees what follows too, so a control ends, and is masked, as the source is."""
    closing = model.tokenizer.closing.ids
    length = position + 1 + (0 if model.network.causal else following)
    kept = ids[: min(length, model.max_tokens - len(closing))]
    if source.position == source.blank:
        kept[position] = source.tokens.ids[source.position]
    return (*kept, *closing)


def embedded(model: Model, words: Sequence[str]) -> np.ndarray:
    """[word, channel]: the mean input embedding of each word's tokens, as it follows a space."""
    pieces = [_pieces(model, word) for word in words]
    counts = np.array([len(own) for own in pieces])
    with device.work(), torch.inference_mode():
        ids = torch.as_tensor(np.concatenate(pieces), device=model.network.device)
        rows = model.network.module.get_input_embeddings()(ids[None])[0].cpu().numpy()
    return np.add.reduceat(rows, counts.cumsum() - counts) / counts[:, None].astype(np.float32)


@_by_model
def _pieces(model: Model, word: str) -> list[int]:
    return model.tokenizer.bare(f" {word}").ids or [0]


def states_at(model: Model, places: Sequence[Place], site: Site) -> Tensor:
    """[layer, place, channel]. Recent ones are kept: prompts draw many of the same controls."""
    version = (model.files.revision, device.current(), device.dtype(), site)
    keys = [(version, place) for place in places]
    with _guard:
        known = {key: _recent[key] for key in keys if key in _recent}
    if missing := [key for key in keys if key not in known]:
        readings = [Reading.at(*key[-1], model.network.causal) for key in missing]
        fresh = states.read(model, readings, site=site).unbind(dim=1)
        known |= {key: state.clone() for key, state in zip(missing, fresh, strict=True)}
        with _guard:
            _recent.update(known)
    return torch.stack([known[key] for key in keys], dim=1)
