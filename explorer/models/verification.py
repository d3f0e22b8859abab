"""Checking our forward pass against a model's own, so that no architecture is silently wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from explorer.errors import ExplorerError
from explorer.models.architectures import Site
from explorer.models.network import Network
from explorer.models.rows import Rows

_TEXT, _OTHER, _SHORT = [5, 6, 7, 8, 9], [14, 13, 12, 11, 10], [5, 6, 7]
_TOLERANCE = 1e-3


def checked_network(module: Any, causal: bool, label: str) -> Network:
    """On shared rows if that is right, else padded if that is, else refused."""
    with torch.inference_mode():
        text, short = (
            module(input_ids=torch.tensor([ids], device=module.device)).logits[0]
            for ids in (_TEXT, _SHORT)
        )
    # A causal model must not look ahead: we cut its texts after the token that is read.
    short = text[: len(_SHORT)] if causal else short
    network = Network(module, causal)
    for layout in dict.fromkeys([network.shares_rows, False]):
        network.share_rows(layout)
        if _agrees(lambda: _patched_logits(network), torch.cat([short, *[text] * 4])):
            network.remembers = causal and _agrees(lambda: _remembered_logits(network), text[-1:])
            return network
    raise ExplorerError(
        f"{label} is refused: its states between blocks do not give its own output, so readings "
        f"and patches would be wrong. Its architecture is {module.config.model_type}."
    )


def _patched_logits(network: Network) -> Tensor:
    """Of a short text, a text, and three others that get all of that text's states at one layer.

    If a layer's states are all that the next block takes, those three must give the text's logits.
    """
    rows = Rows.of([_SHORT, _TEXT, *[_OTHER] * 3], network.causal, network.device)
    start, length = len(_SHORT), len(_TEXT)

    def visit(site: Site, layer: int, states: Tensor) -> Tensor:
        for number, chosen in enumerate((0, 1, network.depth), start=1):
            if (site, layer) == ("residual", chosen):
                first = start + number * length
                states[first : first + length] = states[start : start + length]
        return states

    return network.logits(network.run(rows, visit))


def _remembered_logits(network: Network) -> Tensor:
    texts, memory, known = np.array([_TEXT]), DynamicCache(), len(_TEXT) - 1
    for rows in (
        Rows.of([_TEXT[:known]], True, network.device),
        Rows.of_last_tokens(texts, known, network.device),
    ):
        states = network.run(rows, lambda site, layer, states: states, memory=memory)
    return network.logits(states)


def _agrees(compute: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        found = compute()
        return bool((found - expected).norm() <= _TOLERANCE * (expected - expected.mean()).norm())
    except torch.OutOfMemoryError:
        raise
    except Exception:  # a model that rejects our input can raise anything
        return False
