"""A user's edits as the engine's patches."""

from collections.abc import Sequence

import numpy as np
import torch

from explorer.engine import prompts
from explorer.engine.edit import EVERY_TOKEN, Edit
from explorer.engine.patching import Patches
from explorer.errors import ExplorerError, require_count
from explorer.models.architectures import SITES
from explorer.models.loading import Model


def patches(
    model: Model, edits: Sequence[Edit], prompt: str, places: np.ndarray, length: int
) -> Patches:
    """One variant with all the edits, in a text of `length` tokens with the prompt's at `places`.

    Each edit is h <- keep * h + add. Two at one state are merged into one such step, in order.
    """
    steps: dict[tuple[int, int, int], tuple[np.ndarray, np.ndarray]] = {}
    for edit in edits:
        keep, add = _step(model, edit)
        if edit.word == EVERY_TOKEN:
            tokens = list(range(length))
        else:
            tokens = [places[prompts.prompt(model, prompt, edit.word, "typed").position]]
        for token in tokens:
            at = (SITES.index(edit.site), edit.layer, token)
            earlier_keep, earlier_add = steps.get(at, (1, 0))
            steps[at] = keep * earlier_keep, keep * earlier_add + add
    if not steps:
        return Patches.none(model.network)
    site, layer, token = np.array(list(steps)).T
    kept, states = torch.as_tensor(
        np.stack(list(steps.values()), axis=1), device=model.network.device
    )
    ones = np.ones(len(steps))
    return Patches(0 * layer, site, layer, token, ones, ones, np.arange(len(steps)), states, kept)


def _step(model: Model, edit: Edit) -> tuple[np.ndarray, np.ndarray]:
    width, within_block = model.network.width, edit.site != "residual"
    model.require_site(edit.site)
    require_count("An edit's layer", edit.layer, int(within_block), model.network.depth)
    if len(edit.vector) != width:
        raise ExplorerError(
            f"An edit's vector has {len(edit.vector)} numbers, and {model.label} has {width}."
        )
    require_count("An edit's neuron", max(edit.neurons or [0]), 0, width - 1)
    strengths = np.zeros(width, dtype=np.float32)
    strengths[slice(None) if edit.neurons is None else list(edit.neurons)] = edit.strength
    return 1 - strengths * (edit.mode == "replace"), strengths * np.array(
        edit.vector, dtype=np.float32
    )
