"""Reading hidden states: weighted sums of a sequence's tokens, at chosen layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from explorer.data.text import Span
from explorer.models import device, store
from explorer.models.architectures import Site
from explorer.models.loading import Model
from explorer.models.rows import Rows
from explorer.models.tokenizer import Tokens
from explorer.runtime import progress

_ROWS_PER_BATCH = device.ROWS_TO_READ


@dataclass(frozen=True)
class Reading:
    ids: Sequence[int]
    weights: np.ndarray  # [vector, token]

    @classmethod
    def at(cls, ids: Sequence[int], position: int, causal: bool) -> "Reading":
        """One token's state. A causal model need not see what follows it."""
        ids = ids[: position + 1] if causal else ids
        return cls(ids, np.eye(1, len(ids), position))


def read(
    model: Model,
    readings: Sequence[Reading],
    layers: Sequence[int] | None = None,
    *,
    site: Site = "residual",
    final_norm: bool = False,
) -> Tensor:
    """[layer, vector, channel] in float32, with the vectors in the order of the readings."""
    network = model.network
    wanted = list(range(network.depth + 1) if layers is None else layers)
    starts = np.cumsum([0, *(len(reading.weights) for reading in readings)])
    result = torch.zeros(len(wanted), starts[-1], network.width, device=network.device)

    def run(batch: Sequence[int]) -> int:
        rows = Rows.of([readings[i].ids for i in batch], network.causal, network.device)
        tokens, offsets, weights = _bags([readings[i] for i in batch], network.device)
        places = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in batch])
        vectors = torch.as_tensor(places, device=network.device)

        def visit(at: Site, layer: int, states: Tensor) -> Tensor:
            if at == site and layer in wanted:
                normed = final_norm and layer == network.depth
                values = network.final_norm(states) if normed else states
                result[wanted.index(layer), vectors] = embedding_bag(
                    tokens, values, offsets, mode="sum", per_sample_weights=weights
                )
            return states

        network.run(rows, visit, max(wanted))
        return len(rows.ids)

    useful = [i for i, reading in enumerate(readings) if len(reading.weights)]
    order = sorted(useful, key=lambda i: -len(readings[i].ids))
    lengths = [len(readings[i].ids) for i in order]
    limit = network.batch_rows(_ROWS_PER_BATCH)
    with progress.stage(f"Running {model.label}", sum(lengths), "token") as advance:
        for done in store.in_batches(run, order, lengths, limit):
            advance(done)
    return result


def word_reading(
    model: Model, tokens: Tokens, words: Sequence[Span], last: bool = False
) -> tuple[Reading, np.ndarray]:
    """The mean (or last) token of each word, and which words have one.

    A text that is too long for the model has none: it is never cut.
    """
    inside = tokens.within(words) & (len(tokens) <= model.max_tokens)
    found = inside.any(axis=1)
    inside = inside[found]
    if last:
        inside &= inside.cumsum(axis=1) == inside.sum(axis=1, keepdims=True)
    return Reading(tokens.ids, inside / inside.sum(axis=1, keepdims=True)), found


def _bags(readings: Sequence[Reading], on: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The readings' weights in the sparse form that `embedding_bag` takes."""
    tokens, counts, weights, first_row = [], [], [], 0
    for reading in readings:
        vector, token = np.nonzero(reading.weights)
        tokens.append(token + first_row)
        counts.append(np.count_nonzero(reading.weights, axis=1))
        weights.append(reading.weights[vector, token])
        first_row += len(reading.ids)
    sizes = np.concatenate(counts)
    return (
        torch.as_tensor(np.concatenate(tokens), device=on),
        torch.as_tensor(np.cumsum(sizes) - sizes, device=on),
        torch.as_tensor(np.concatenate(weights), dtype=torch.float32, device=on),
    )
