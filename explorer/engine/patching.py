"""The one patching engine: many patched variants of many texts, in one forward pass.

A variant copies only the tokens that its patch can reach, and only from the patched layer on. Its
rows attend to the unpatched rows for everything else.

    after layer   rows in the pass
    0             The cat sat
    1             The cat sat | cat' sat'                 a variant patched at "cat", layer 1
    2             The cat sat | cat' sat' | cat" sat"     one patched at layer 2 joins as a copy
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from explorer.engine.scoring import Scorer, Scores
from explorer.models import device, store
from explorer.models.architectures import SITES, Site
from explorer.models.network import Network, Visitor
from explorer.models.rows import Rows, Tile
from explorer.runtime import progress

_ROWS_PER_BATCH = device.ROWS_TO_PATCH
_ROWS_PER_TILE = 32
_FROM_THE_START = -1


@dataclass(frozen=True)
class Text:
    """Tokens, which may branch into several continuations, and the predictions to score."""

    ids: np.ndarray
    positions: np.ndarray
    sees: np.ndarray  # [token, token]
    read_at: np.ndarray  # the tokens whose predictions are scored ...
    read_for: np.ndarray  # ... and the id that each is scored on


@dataclass(frozen=True)
class Patches:
    """Patch i sets h <- keep[i] * h + amount[i] * states[state[i]] at one layer and token."""

    variant: np.ndarray  # 0, 1, ... with none left out; a variant may have several patches
    site: np.ndarray  # an index into SITES
    layer: np.ndarray
    token: np.ndarray
    keep: np.ndarray
    amount: np.ndarray
    state: np.ndarray
    states: Tensor  # [state, channel]; the patches of many texts can share one copy on the device
    kept: Tensor | None = None  # [state, channel]: h is also multiplied by kept[state[i]]

    @classmethod
    def none(cls, network: Network) -> "Patches":
        empty = np.zeros(0, dtype=np.int64)
        states = torch.zeros(0, network.width, device=network.device)
        return cls(empty, empty, empty, empty, empty, empty, empty, states)

    def where(self, chosen: np.ndarray) -> "Patches":
        columns = ("variant", "site", "layer", "token", "keep", "amount", "state")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def subset(self, variants: np.ndarray) -> "Patches":
        """These variants, renumbered in the order given."""
        numbers = np.full(self.count, -1)
        numbers[variants] = np.arange(len(variants))
        chosen = self.where(numbers[self.variant] >= 0)
        return replace(chosen, variant=numbers[chosen.variant])

    @property
    def count(self) -> int:
        return int(self.variant.max(initial=-1)) + 1


@dataclass(frozen=True)
class Outcome:
    """Row 0 is the unpatched text, and row 1 + v is variant v."""

    logprobs: np.ndarray  # [1 + variant, read]
    top_ids: np.ndarray  # [1 + ranked variant, rank], at the first read
    top_logprobs: np.ndarray


@dataclass(frozen=True)
class _Piece:
    """Some variants of one text. Index 0 of each array is the unpatched text."""

    trial: int
    places: np.ndarray  # in the trial's outcome
    text: Text
    patches: Patches
    joins: np.ndarray  # the layer after which each variant's rows enter the pass, rising
    copies: np.ndarray  # [1 + variant, token]: whether it has a row of its own


def run(
    network: Network,
    trials: Sequence[tuple[Text, Patches]],
    top: int = 0,
    ranked: int = 0,
) -> list[Outcome]:
    """The `top` likeliest tokens are found for each text, and for its first `ranked` variants."""
    limit = network.batch_rows(_ROWS_PER_BATCH)
    pieces = [
        piece
        for number, (text, patches) in enumerate(trials)
        for piece in _pieces(network, number, text, patches, limit)
    ]
    costs = [int(piece.copies.sum()) for piece in pieces]
    started = []
    with progress.stage("Patching", len(pieces)) as advance:
        for batch, fetch in store.in_batches(
            lambda batch: (batch, _start(network, batch, top, ranked)), pieces, costs, limit
        ):
            started.append((batch, fetch))
            advance(len(batch))

    outcomes = [
        Outcome(
            np.empty((1 + patches.count, len(text.read_at))),
            np.empty((1 + min(ranked, patches.count), top), dtype=np.int64),
            np.empty((1 + min(ranked, patches.count), top)),
        )
        for text, patches in trials
    ]
    for batch, fetch in started:
        logprobs, top_ids, top_logprobs = fetch()
        for piece in batch:
            whole, places = outcomes[piece.trial], piece.places
            count, first = len(places) * len(piece.text.read_at), places[places <= ranked]
            whole.logprobs[places] = logprobs[:count].reshape(len(places), -1)
            whole.top_ids[first] = top_ids[: len(first)]
            whole.top_logprobs[first] = top_logprobs[: len(first)]
            logprobs = logprobs[count:]
            top_ids, top_logprobs = top_ids[len(first) :], top_logprobs[len(first) :]
    return outcomes


def _pieces(network: Network, trial: int, text: Text, patches: Patches, limit: int) -> list[_Piece]:
    """Finds which rows each variant needs and when, and cuts the variants into pieces."""
    length = len(text.ids)
    joins = np.full(patches.count, _FROM_THE_START)
    copies = np.ones((patches.count, length), dtype=bool)
    if network.shares_rows:
        joins[:] = network.depth
        # A patch inside a block needs its rows before that block.
        np.minimum.at(joins, patches.variant, patches.layer - (patches.site > 0))
        # After the last block no token looks at another.
        final = joins[patches.variant, None] == network.depth
        own = patches.token[:, None] == np.arange(length)
        copies[:] = False
        np.logical_or.at(copies, patches.variant, np.where(final, own, text.sees.T[patches.token]))

    # A batch holds several pieces, so that it can be halved when the GPU runs out of memory.
    size = max(min(limit, 4096) - length, length)
    group = (copies.sum(axis=1).cumsum() - 1) // size
    pieces = []
    for members in np.split(np.arange(patches.count), np.flatnonzero(np.diff(group)) + 1):
        variants = members[np.argsort(joins[members], kind="stable")]
        pieces.append(
            _Piece(
                trial,
                np.append(0, 1 + variants),
                text,
                patches.subset(variants),
                np.append(_FROM_THE_START, joins[variants]),
                np.vstack([np.ones(length, dtype=bool), copies[variants]]),
            )
        )
    return pieces


def _start(
    network: Network, pieces: Sequence[_Piece], top: int, ranked: int
) -> Callable[[], Scores]:
    """Lays out one batch, runs it, and returns a function that fetches its scores.

    Rows are numbered by the layer at which they join, so the pass only ever grows at its end. For
    each piece, `row_of[variant, token]` is the row that stands for that token in that variant:

                      The  cat  sat
        unpatched      0    1    2
        variant 1      0    3    4      "The" has no copy, so it is the unpatched row
    """
    joins = np.concatenate([np.repeat(p.joins, p.copies.sum(axis=1)) for p in pieces])
    order = np.argsort(joins, kind="stable")
    numbers = np.split(np.argsort(order), np.cumsum([p.copies.sum() for p in pieces])[:-1])
    ids, positions, originals, tiles, row_tables = [], [], [], [], []
    for piece, own in zip(pieces, numbers, strict=True):
        variant, token = np.nonzero(piece.copies)
        row_of = np.tile(own[: len(piece.text.ids)], (len(piece.copies), 1))
        row_of[variant, token] = own
        ids.append(piece.text.ids[token])
        positions.append(piece.text.positions[token])
        originals.append(row_of[0, token])
        tiles += _tiles(piece, row_of, variant, token)
        row_tables.append(row_of)

    on = network.device
    rows = Rows(np.concatenate(ids)[order], np.concatenate(positions)[order], tiles, on)
    original = torch.as_tensor(np.concatenate(originals)[order], device=on)
    joined = np.searchsorted(joins[order], np.arange(-1, network.depth + 1), side="right")
    every = [piece.patches for piece in pieces]
    places = [row_of[1 + p.variant, p.token] for p, row_of in zip(every, row_tables, strict=True)]
    write = writer(every, places, on)

    def visit(at: Site, layer: int, states: Tensor) -> Tensor:
        before, after = joined[layer], joined[layer + 1]
        if at == "residual":
            states = states[:before]
            if after > before:
                states = torch.cat([states, states[original[before:after]]])
        return write(at, layer, states)

    reads = [row_of[:, p.text.read_at] for p, row_of in zip(pieces, row_tables, strict=True)]
    wanted = [np.tile(p.text.read_for, len(p.copies)) for p in pieces]
    firsts = [read[p.places <= ranked, 0] for p, read in zip(pieces, reads, strict=True)]
    scorer = Scorer(
        network,
        np.concatenate(reads, axis=None),
        np.concatenate(wanted),
        np.concatenate(firsts),
        top,
    )
    return scorer.start(network.run(rows, visit))


def _tiles(piece: _Piece, row_of: np.ndarray, variant: np.ndarray, token: np.ndarray) -> list[Tile]:
    """Each tile holds whole variants. A row sees its variant's own copy of a token, if any."""
    counts = piece.copies.sum(axis=1)
    group = ((counts.cumsum() - 1) // _ROWS_PER_TILE)[variant]
    tiles = []
    for members in np.split(np.arange(len(variant)), np.flatnonzero(np.diff(group)) + 1):
        mine, my_token = variant[members], token[members]
        keys, first = np.unique(row_of[mine[0] : mine[-1] + 1], return_index=True)
        key_token = first % row_of.shape[1]
        sees = piece.text.sees[my_token][:, key_token] & (row_of[mine][:, key_token] == keys)
        tiles.append(Tile(row_of[mine, my_token], keys, sees))
    return tiles


def writer(every: Sequence[Patches], rows: Sequence[np.ndarray], on: torch.device) -> Visitor:
    """A visitor that makes these patches at these rows. All is sent to the device beforehand."""
    stops = np.concatenate([patches.layer * len(SITES) + patches.site for patches in every])
    tables = {id(patches.states): patches for patches in every}
    starts = dict(
        zip(tables, np.cumsum([0, *(len(p.states) for p in tables.values())]), strict=False)
    )
    numbers = [patches.state + starts[id(patches.states)] for patches in every]
    order = np.argsort(stops, kind="stable")
    where, state = torch.as_tensor(_ordered(order, rows, numbers), device=on)
    factors = _ordered(order, [p.keep for p in every], [p.amount for p in every])
    keep, amount = torch.as_tensor(factors[..., None], dtype=torch.float32, device=on)
    if kept := [patches.kept for patches in tables.values() if patches.kept is not None]:
        keep = keep * torch.cat(kept)[state]
    columns = (where, keep, amount * torch.cat([p.states for p in tables.values()])[state])
    distinct, counts = np.unique(stops, return_counts=True)
    by_stop = zip(*(column.split(counts.tolist()) for column in columns), strict=True)
    writes = dict(zip(distinct.tolist(), by_stop, strict=False))

    def visit(site: Site, layer: int, states: Tensor) -> Tensor:
        if found := writes.get(layer * len(SITES) + SITES.index(site)):
            rows, factor, added = found
            states[rows] = torch.addcmul(added, factor, states[rows])
        return states

    return visit


def _ordered(order: np.ndarray, *columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([np.concatenate(parts)[order] for parts in columns])


def moved(patches: Patches, tokens: np.ndarray) -> Patches:
    """The same patches in a text where token i has become tokens[i]."""
    return replace(patches, token=tokens[patches.token])
