"""The one forward pass: a transformers model run on rows, with a visitor between its blocks.

    ids -> embedding -> visit(0) -> block 1 -> visit(1) -> ... -> block n -> visit(n)

The blocks are wrapped once, at load. What a wrapper does is set by a context variable, so a failed
or concurrent pass leaves nothing behind in the model.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, Cache

from explorer.errors import ExplorerError
from explorer.models import architectures, device
from explorer.models.architectures import SITES, Site
from explorer.models.rows import Rows
from explorer.runtime import turns

# Gets (site, layer, states[row, channel]) and returns the states to go on with. At the residual
# site it may return more rows than it got: those join the pass there.
Visitor = Callable[[Site, int, Tensor], Tensor]

_USUAL_SIZE = 12 * 1024**2  # depth times squared width
_ATTENTION = "explorer_rows"


@dataclass
class _Pass:
    rows: Rows
    visit: Visitor
    last_layer: int
    real: Tensor | None  # [sequence, position], when the model runs on a padded batch
    window: int | None = None  # of the block that is running
    result: Tensor | None = None


class _Finished(Exception):
    """Leaves the model's forward once the last wanted layer is done."""


# A tensor here means: skip the blocks, and give these states to what follows them.
_current: ContextVar[_Pass | Tensor | None] = ContextVar("forward_pass", default=None)


def _attend(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    running = _current.get()
    assert isinstance(running, _Pass)
    scale, cap = options.get("scaling"), options.get("softcap")
    return running.rows.attend(query, key, value, scale, running.window, cap), None


AttentionInterface.register(_ATTENTION, _attend)


class Network:
    """Layer 0 is the embedding; layer k is the output of block k, before any final norm."""

    def __init__(self, module: Any, causal: bool) -> None:
        self.module = module.eval().requires_grad_(False)
        self.architecture = architectures.of(module.config)
        config = module.config.get_text_config()
        self.causal = causal
        self.device: torch.device = module.device
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.vocabulary: int = config.vocab_size
        embeddings = getattr(module.base_model, "embeddings", None)
        # RoBERTa numbers its positions from after the padding id.
        self.first_position: int = getattr(embeddings, "padding_idx", -1) + 1
        self.sites = SITES if self.architecture.attention else SITES[:1]
        self.remembers = causal  # whether `run` can take a memory
        self.blocks = self._find_blocks()
        self._windows = self.architecture.windows(config)
        self._own_attention = module.config._attn_implementation
        self._blocks_return_tuples = False
        self.share_rows(self.architecture.shares_rows)
        for layer, block in enumerate(self.blocks, start=1):
            # Weakly, so that an evicted model is freed at once and not by a slow collection.
            own = weakref.WeakMethod(block.forward)
            block.forward = partial(Network._run_block, weakref.proxy(self), layer, own)

    def share_rows(self, wanted: bool) -> None:
        """Without it, each sequence runs whole in a padded batch, with its own attention."""
        self.shares_rows = wanted
        self.module.config._attn_implementation = _ATTENTION if wanted else self._own_attention

    def watch_sites(self) -> None:
        """Call this last: a hook is lost when its module is exchanged for a faster one."""
        for site in self.sites[1:]:
            for layer, block in enumerate(self.blocks, start=1):
                part = block.get_submodule(getattr(self.architecture, site))
                part.register_forward_hook(partial(_visit_site, site, layer))

    def run(
        self, rows: Rows, visit: Visitor, last_layer: int | None = None, memory: Cache | None = None
    ) -> Tensor:
        """The states of all rows at the last layer.

        `memory` holds the keys and values of earlier passes, and gets those of this one.
        """
        inputs, real = self._inputs(rows)
        if memory is not None:
            inputs |= {"past_key_values": memory, "use_cache": True}
        running = _Pass(rows, visit, self.depth if last_layer is None else last_layer, real)
        with _running(running), suppress(_Finished):
            self.module.base_model(**inputs)
        assert running.result is not None
        return running.result

    def batch_rows(self, usual: int) -> int:
        """Fewer rows for a larger model, so that no batch holds the device for long."""
        smaller = min(1.0, _USUAL_SIZE / (self.depth * self.width**2))
        return max(1, int(usual * smaller)) * device.batch_scale()

    def logits(self, states: Tensor) -> Tensor:
        """The model's own ending (final norm, head, any scaling) on last-layer states."""
        turns.give_way()  # a batch's head takes as long as several of its blocks
        return self._after_blocks(self.module, states)

    def final_norm(self, states: Tensor) -> Tensor:
        """Last-layer states as transformers reports them."""
        return self._after_blocks(self.module.base_model, states)

    def _inputs(self, rows: Rows) -> tuple[dict[str, Any], Tensor | None]:
        if self.shares_rows:
            positions = rows.positions[None] + self.first_position
            return {"input_ids": rows.ids[None], "position_ids": positions}, None
        column = rows.positions - rows.start
        sequence = (column == 0).cumsum(0) - 1
        shape = (int(sequence[-1]) + 1, int(column.max()) + 1)
        real = torch.zeros(shape, dtype=torch.bool, device=self.device)
        real[sequence, column] = True
        ids = torch.zeros_like(real, dtype=torch.long).masked_scatter(real, rows.ids)
        mask = nn.functional.pad(real.long(), (rows.start, 0), value=1)
        return {"input_ids": ids, "attention_mask": mask}, real

    def _after_blocks(self, part: nn.Module, states: Tensor) -> Tensor:
        ids = torch.ones(len(states), 1, dtype=torch.long, device=self.device)
        with _running(states[:, None]):
            output: Tensor = part(input_ids=ids)[0]
        return output[:, 0]

    def _run_block(
        self, layer: int, own: Callable[[], Any], hidden: Tensor, *args: Any, **options: Any
    ) -> Any:
        running = _current.get()
        if not isinstance(running, _Pass):
            return (running, None) if self._blocks_return_tuples else running
        turns.give_way()
        running.window = self._windows[layer - 1]
        if layer == 1:
            hidden = _visit(running, "residual", 0, hidden)
        if self.shares_rows and options.get("position_embeddings") is not None:
            joined = hidden.shape[1]  # the rest of the rows join after a later block
            options["position_embeddings"] = [p[:, :joined] for p in options["position_embeddings"]]
        output = own()(hidden, *args, **options)
        self._blocks_return_tuples = not isinstance(output, Tensor)
        if isinstance(output, Tensor):
            return _visit(running, "residual", layer, output)
        return (_visit(running, "residual", layer, output[0]), *output[1:])

    def _find_blocks(self) -> nn.ModuleList:
        if self.architecture.blocks:
            return self.module.base_model.get_submodule(self.architecture.blocks)
        for part in self.module.base_model.modules():
            if isinstance(part, nn.ModuleList) and len(part) == self.depth:
                return part
        raise ExplorerError(
            "This model is not a plain stack of blocks, so it has no layers to read."
        )


@contextmanager
def _running(what: _Pass | Tensor) -> Iterator[None]:
    token = _current.set(what)
    try:
        with torch.inference_mode():
            yield
    finally:
        _current.reset(token)


def _visit_site(site: Site, layer: int, _module: nn.Module, _input: Any, output: Tensor) -> Tensor:
    running = _current.get()
    assert isinstance(running, _Pass)
    return _visit(running, site, layer, output)


def _visit(running: _Pass, site: Site, layer: int, hidden: Tensor) -> Tensor:
    real = running.real
    states = running.visit(site, layer, hidden[0] if real is None else hidden[real])
    if site == "residual" and layer == running.last_layer:
        running.result = states
        raise _Finished
    return states[None] if real is None else hidden.masked_scatter(real[..., None], states)
