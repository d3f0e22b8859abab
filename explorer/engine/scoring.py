"""From last-layer states to the wanted log-probabilities. The head runs once for each row."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from explorer.models import device
from explorer.models.network import Network

_LOGITS_AT_ONCE = 7_000_000  # small enough for the processor's L3 cache

# The log-probabilities, and the likeliest ids with theirs [ranked row, rank].
Scores = tuple[np.ndarray, np.ndarray, np.ndarray]


class Scorer:
    """Scores ids[i] at rows[i], and finds the `top` likeliest tokens at each of the `ranked` rows.

    Make it before the pass: a copy to a GPU waits for all that the GPU is doing.
    """

    def __init__(
        self, network: Network, rows: np.ndarray, ids: np.ndarray, ranked: np.ndarray, top: int
    ) -> None:
        self._network, self._top = network, top
        distinct = np.unique(rows)
        at_once = max(32, _LOGITS_AT_ONCE * device.batch_scale() // network.vocabulary)
        self._chunks = -(-len(distinct) // at_once)
        self._size = -(-len(distinct) // self._chunks)
        self._rows = torch.as_tensor(distinct, device=network.device).split(self._size)
        self._picks, self._pick_places = self._by_chunk(distinct.searchsorted(rows), ids)
        self._ranked, self._rank_places = self._by_chunk(distinct.searchsorted(ranked))

    @torch.inference_mode()
    def start(self, states: Tensor) -> Callable[[], Scores]:
        """Returns a function that fetches the scores, so a GPU works while we build a batch."""
        picked, best = [], []
        for rows, (row, token), (ranked,) in zip(
            self._rows, self._picks, self._ranked, strict=False
        ):
            logits = self._network.logits(states[rows])
            logprobs = torch.log_softmax(logits, dim=1, out=logits)
            picked.append(logprobs[row, token])
            best.append(logprobs[ranked].topk(self._top))
        top_logprobs, top_ids = (torch.cat(column) for column in zip(*best, strict=True))
        scores = torch.cat(picked)
        return lambda: (
            scores.cpu().numpy()[self._pick_places],
            top_ids.cpu().numpy()[self._rank_places],
            top_logprobs.cpu().numpy()[self._rank_places],
        )

    def _by_chunk(self, rows: np.ndarray, *more: np.ndarray) -> tuple[list[Tensor], np.ndarray]:
        """For each chunk [column, entry], with rows counted within it; and where entries went."""
        chunk, within = np.divmod(rows, self._size)
        order = np.argsort(chunk, kind="stable")
        columns = torch.as_tensor(np.stack([within, *more])[:, order], device=self._network.device)
        counts = np.bincount(chunk, minlength=self._chunks).tolist()
        return list(columns.split(counts, dim=1)), np.argsort(order, kind="stable")
