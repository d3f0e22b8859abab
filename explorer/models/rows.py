"""A batch as one long list of token rows, with no padding, and attention over it.

Who attends to whom is given tile by tile: a few query rows, the rows that they may see, and a
mask. So sentences need no padding, and a patched copy of a token can share its prompt's prefix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


@dataclass(frozen=True)
class Tile:
    queries: np.ndarray  # row numbers, rising; each row is a query in exactly one tile
    keys: np.ndarray
    sees: np.ndarray  # [query, key]


def visibility(length: int, causal: bool) -> np.ndarray:
    return np.tri(length, dtype=bool) if causal else np.ones((length, length), dtype=bool)


class Rows:
    """Rows that join the pass at a later layer come last, in the order in which they join."""

    def __init__(
        self, ids: np.ndarray, positions: np.ndarray, tiles: Sequence[Tile], device: torch.device
    ) -> None:
        tiles = sorted(tiles, key=lambda tile: tile.queries[0])
        height = max(len(tile.queries) for tile in tiles)
        width = max(len(tile.keys) for tile in tiles)
        queries = np.zeros((len(tiles), height), dtype=np.int64)
        keys = np.zeros((len(tiles), width), dtype=np.int64)
        mask = np.full((len(tiles), 1, height, width), -np.inf, dtype=np.float32)
        mask[..., 0] = 0  # padding must see something, or its softmax is NaN
        slots = np.empty(len(ids), dtype=np.int64)
        for number, tile in enumerate(tiles):
            count, seen = tile.sees.shape
            queries[number, :count], keys[number, :seen] = tile.queries, tile.keys
            mask[number, 0, :count, :seen] = np.where(tile.sees, 0, -np.inf)
            slots[tile.queries] = number * height + np.arange(count)
        self._first_rows = queries[:, 0].copy()
        self.ids, self.positions, self._queries, self._keys, self._mask, self._slots = (
            torch.as_tensor(array, device=device)
            for array in (ids, positions, queries, keys, mask, slots)
        )

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]], causal: bool, device: torch.device) -> "Rows":
        """Independent sequences, one after the other."""
        lengths = [len(sequence) for sequence in sequences]
        numbers = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
        tiles = [Tile(rows, rows, visibility(len(rows), causal)) for rows in numbers]
        positions = np.concatenate([np.arange(length) for length in lengths])
        return cls(np.concatenate(sequences), positions, tiles, device)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """From [1, head, row, channel], of the rows in the pass, to [1, row, head, channel]."""
        joined = query.shape[2]
        tiles = int(np.searchsorted(self._first_rows, joined))
        queries = self._queries[:tiles].clamp(max=joined - 1)
        keys = self._keys[:tiles].clamp(max=joined - 1)

        def tiled(states: Tensor, rows: Tensor) -> Tensor:
            picked = states[0].transpose(0, 1).index_select(0, rows.flatten())
            return picked.unflatten(0, rows.shape).transpose(1, 2)

        mixed = scaled_dot_product_attention(
            tiled(query, queries),
            tiled(key, keys),
            tiled(value, keys),
            self._mask[:tiles],
            scale=scale,
            enable_gqa=query.shape[1] != key.shape[1],
        )
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, self._slots[:joined])[None]
