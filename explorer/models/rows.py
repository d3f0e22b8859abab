"""A batch as one long list of token rows, with no padding, and attention over it.

Who attends to whom is given tile by tile: a few query rows, the rows that they may see, and a
mask. So sentences need no padding, and a patched copy of a token can share its prompt's prefix:

    row      0    1    2    3     4
    token    The  cat  sat  cat'  sat'      rows 3 and 4 are a variant, patched at "cat"
    3 sees   x              x
    4 sees   x              x     x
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
        self,
        ids: np.ndarray,
        positions: np.ndarray,
        tiles: Sequence[Tile],
        device: torch.device,
        key_positions: np.ndarray | None = None,
    ) -> None:
        """With a memory of earlier passes, keys count its rows first, at `key_positions`."""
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
        self.start = int(positions.min())  # how many tokens of each sequence are in the memory
        self._first_rows = queries[:, 0].copy()
        self._places = (
            positions[queries],
            (positions if key_positions is None else key_positions)[keys],
        )
        self._real_queries = np.arange(height) < np.array([[len(tile.queries)] for tile in tiles])
        self._local_masks: dict[int, Tensor] = {}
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

    @classmethod
    def of_last_tokens(cls, texts: np.ndarray, prompt_length: int, device: torch.device) -> "Rows":
        """The last token of each of `texts` [text, token], whose others are in the memory.

        The memory has the prompts one after the other, and then one token of each text at a time.
        """
        count, length = texts.shape
        prompts = np.arange(count * prompt_length).reshape(count, -1)
        later = np.arange(count * prompt_length, texts.size).reshape(-1, count).T
        keys, key_positions = np.hstack([prompts, later]), np.empty(texts.size, dtype=np.int64)
        key_positions[keys] = np.arange(length)
        tiles = [Tile(np.array([n]), own, np.ones((1, length), bool)) for n, own in enumerate(keys)]
        return cls(texts[:, -1].copy(), np.full(count, length - 1), tiles, device, key_positions)

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float | None,
        window: int | None = None,
        cap: float | None = None,
    ) -> Tensor:
        """From [1, head, row, channel], of the rows in the pass, to [1, row, head, channel].

        A token sees only those less than `window` away. `cap` softly bounds the scores (Gemma 2).
        """
        joined = query.shape[2]
        tiles = int(np.searchsorted(self._first_rows, joined))

        def tiled(states: Tensor, rows: Tensor) -> Tensor:
            # A tile may name rows that have not joined yet. No row in the pass sees those.
            rows = rows[:tiles].clamp(max=states.shape[2] - 1)
            picked = states[0].transpose(0, 1).index_select(0, rows.flatten())
            return picked.unflatten(0, rows.shape).transpose(1, 2)

        parts = tiled(query, self._queries), tiled(key, self._keys), tiled(value, self._keys)
        mask = self._mask_within(window)[:tiles]
        if cap:
            mixed = _capped_attention(*parts, mask, scale, cap)
        else:
            grouped = query.shape[1] != key.shape[1]
            mixed = scaled_dot_product_attention(*parts, mask, scale=scale, enable_gqa=grouped)
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, self._slots[:joined])[None]

    def _mask_within(self, window: int | None) -> Tensor:
        if window is None:
            return self._mask
        if window not in self._local_masks:
            queries, keys = self._places
            far = (np.abs(queries[:, :, None] - keys[:, None]) >= window) & self._real_queries[
                ..., None
            ]
            hidden = torch.as_tensor(far[:, None], device=self._mask.device)
            self._local_masks[window] = self._mask.masked_fill(hidden, -torch.inf)
        return self._local_masks[window]


def _capped_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float | None, cap: float
) -> Tensor:
    key, value = (
        part.repeat_interleave(query.shape[1] // part.shape[1], 1) for part in (key, value)
    )
    scores = query @ key.mT * (scale or query.shape[-1] ** -0.5)
    return ((scores / cap).tanh() * cap + mask).softmax(dim=-1) @ value
