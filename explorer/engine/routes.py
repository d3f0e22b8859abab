"""How a source model's states become patches in a target (the first paper's section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from explorer.engine import states
from explorer.engine.patching import Patches
from explorer.engine.prompts import Prompt
from explorer.engine.states import Reading
from explorer.models.architectures import SITES, Site
from explorer.models.depth import paired_layer
from explorer.models.loading import Model

Place = tuple[tuple[int, ...], int]  # token ids, and a position among them


@dataclass(frozen=True, eq=False)
class Map:
    """Indexed by the target's layer; each takes the source's layer at the same relative depth."""

    key: str
    matrices: np.ndarray  # [layer, source channel, target channel]
    shifts: np.ndarray

    def apply(self, states: Tensor, layers: Sequence[int] | np.ndarray) -> Tensor:
        """`states` is [layer, n, source channel]."""
        matrices, shifts = (
            torch.as_tensor(a, device=states.device) for a in (self.matrices, self.shifts)
        )
        return torch.stack(
            [s @ matrices[k] + shifts[k] for s, k in zip(states, layers, strict=True)]
        )


@dataclass(frozen=True)
class Route:
    source: Model
    target: Model
    map: Map | None = None
    mode: str = "replace"
    strength: float = 1.0
    site: Site = "residual"
    span: int = 1

    def __post_init__(self) -> None:
        self.source.require_site(self.site)
        self.target.require_site(self.site)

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
            site=np.full_like(state, SITES.index(self.site)),
            layer=index + 1,
            token=np.broadcast_to(token, count)[state],
            keep=1 - amount if self.mode == "replace" else np.ones_like(amount),
            amount=amount,
            state=index * count + state,
            states=carried.flatten(0, 1),
        )


def place(prompt: Prompt) -> Place:
    return tuple(prompt.tokens.ids), prompt.position


def random_directions(source: Tensor, count: int, seed: int) -> Tensor:
    """[layer, control, channel], as long as the source's state [layer, channel] at each layer."""
    noise = np.random.default_rng(seed).standard_normal((count, source.shape[1]), dtype=np.float32)
    directions = torch.nn.functional.normalize(torch.as_tensor(noise, device=source.device), dim=1)
    return source.norm(dim=1)[:, None, None] * directions
