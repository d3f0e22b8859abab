"""Greedy continuation. Each step runs only the newest token, on the memory of those before it."""

from collections.abc import Sequence

import numpy as np
from transformers import DynamicCache

from explorer.engine import patching, prompts
from explorer.engine.patching import Patches
from explorer.engine.prompts import Prompt
from explorer.errors import ExplorerError
from explorer.models.loading import Model
from explorer.models.rows import Rows
from explorer.runtime import progress


def greedy(
    model: Model, ids: Sequence[int], patches: Patches, count: int, length: int
) -> list[str]:
    """`count` continuations of one prompt. Number v gets the patches of variant v.

    A patch may name a token beyond the prompt, and is made when that token has been written.
    """
    network, end = model.network, model.tokenizer.end_id
    memory = DynamicCache() if network.remembers else None
    texts = np.tile(ids, (count, 1))
    for step in progress.track(range(min(length, model.max_tokens - len(ids) + 1)), "Writing"):
        if step and memory is not None:
            rows = Rows.of_last_tokens(texts, len(ids), network.device)
        else:
            rows = Rows.of(texts.tolist(), True, network.device)
        new = texts.shape[1] - rows.start
        due = patches.where((rows.start <= patches.token) & (patches.token < texts.shape[1]))
        write = patching.writer([due], [due.variant * new + due.token - rows.start], network.device)
        logits = network.logits(network.run(rows, write, memory=memory)[new - 1 :: new])
        if not logits.isfinite().any(dim=1).all():
            raise ExplorerError("The patched model's numbers overflowed. Lower the strength.")
        texts = np.column_stack([texts, logits.argmax(dim=1).cpu().numpy()])
        if (texts[:, len(ids) :] == end).any(axis=1).all():
            break
    written = texts[:, len(ids) :]
    ended = (written == end).cumsum(axis=1) > 0
    return [
        model.tokenizer.decode(own[~over].tolist())
        for own, over in zip(written, ended, strict=True)
    ]


def filled(model: Model, asked: Prompt, patches: Patches) -> str:
    """An encoder's likeliest token for its blank."""
    ids = asked.tokens.ids
    text = prompts.masked(ids, np.array([asked.blank]), np.array([0]))
    (outcome,) = patching.run(
        model.network, [(text, patches.where(patches.token < len(ids)))], 1, 1
    )
    return model.tokenizer.decode(outcome.top_ids[-1].tolist()).strip()
