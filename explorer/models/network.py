"""The one forward pass: a transformers model run on rows, with a visitor between its blocks.

The blocks are wrapped once, at load. What a wrapper does is set by a context variable, so a failed
or concurrent pass leaves nothing behind in the model.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.activations import GELUActivation, NewGELUActivation
from transformers.pytorch_utils import Conv1D

from explorer.errors import ExplorerError
from explorer.models.device import FastLinear, batch_scale
from explorer.models.rows import Rows
from explorer.runtime import turns

Site = Literal["residual", "attention", "mlp"]
# Gets (site, layer, states[row, channel]) and returns the states to go on with. At the residual
# site it may return more rows than it got: those join the pass there.
Visitor = Callable[[Site, int, Tensor], Tensor]

_USUAL_SIZE = 12 * 1024**2  # depth times squared width
_ATTENTION = "explorer_rows"
_TESTED_ON_ROWS = {"gpt2", "bert", "xlm-roberta", "llama"}
_WITH_SITES = _TESTED_ON_ROWS | {"roberta", "camembert", "mistral", "qwen2", "qwen3", "gpt_neox"}
_GELUS: dict[type, str] = {GELUActivation: "none", NewGELUActivation: "tanh"}
_LINEAR_THEN_ACTIVATION = {
    "GPT2MLP": ("c_fc", "act"),
    "BertIntermediate": ("dense", "intermediate_act_fn"),
    "XLMRobertaIntermediate": ("dense", "intermediate_act_fn"),
}
_LINEAR = (nn.Linear, Conv1D, FastLinear)


@dataclass
class _Pass:
    rows: Rows
    visit: Visitor
    last_layer: int
    real: Tensor | None  # [sequence, position], when the model runs on a padded batch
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
    if options.get("softcap") or options.get("s_aux") is not None:
        raise NotImplementedError("attention with a soft cap or sinks")
    return running.rows.attend(query, key, value, options.get("scaling")), None


AttentionInterface.register(_ATTENTION, _attend)


class Network:
    """Layer 0 is the embedding; layer k is the output of block k, before any final norm."""

    def __init__(self, module: Any, causal: bool, dtype: torch.dtype) -> None:
        self._module = module.eval().requires_grad_(False)
        self.causal = causal
        self.device: torch.device = module.device
        self.depth: int = module.config.num_hidden_layers
        self.width: int = module.config.hidden_size
        self.vocabulary: int = module.config.vocab_size
        embeddings = getattr(module.base_model, "embeddings", None)
        # RoBERTa numbers its positions from after the padding id.
        self.first_position: int = getattr(embeddings, "padding_idx", -1) + 1
        self.sites: set[Site] = {"residual"}
        self._blocks_return_tuples = False
        self.shares_rows = False  # else each sequence runs whole, in a padded batch

        for layer, block in enumerate(self._find_blocks(), start=1):
            # Weakly, so that an evicted model is freed at once and not by a slow collection.
            own = weakref.WeakMethod(block.forward)
            block.forward = partial(Network._run_block, weakref.proxy(self), layer, own)
        tested = module.config.model_type in _TESTED_ON_ROWS
        self._choose_layout(tested)
        if tested or dtype != torch.float32:
            _use_fast_kernels(self._find_blocks(), dtype)
        if tested:
            _let_go_of_the_file(module)
            _use_fast_kernels(module, torch.float32)  # the head, which is packed only if it is used
        if module.config.model_type in _WITH_SITES:
            self._watch_projections()

    def run(self, rows: Rows, visit: Visitor, last_layer: int | None = None) -> Tensor:
        """The states of all rows at the last layer."""
        if self.shares_rows:
            real = None
            inputs = {
                "input_ids": rows.ids[None],
                "position_ids": rows.positions[None] + self.first_position,
            }
        else:
            sequence = (rows.positions == 0).cumsum(0) - 1
            shape = (int(sequence[-1]) + 1, int(rows.positions.max()) + 1)
            real = torch.zeros(shape, dtype=torch.bool, device=self.device)
            real[sequence, rows.positions] = True
            ids = torch.zeros_like(real, dtype=torch.long).masked_scatter(real, rows.ids)
            inputs = {"input_ids": ids, "attention_mask": real.long()}
        running = _Pass(rows, visit, self.depth if last_layer is None else last_layer, real)
        with self._running(running), suppress(_Finished):
            self._module.base_model(**inputs)
        assert running.result is not None
        return running.result

    def batch_rows(self, usual: int) -> int:
        """Fewer rows for a larger model, so that no batch holds the device for long."""
        smaller = min(1.0, _USUAL_SIZE / (self.depth * self.width**2))
        return max(1, int(usual * smaller)) * batch_scale()

    def logits(self, states: Tensor) -> Tensor:
        """The model's own ending (final norm, head, any scaling) on last-layer states."""
        return self._after_blocks(self._module, states)

    def final_norm(self, states: Tensor) -> Tensor:
        """Last-layer states as transformers reports them."""
        return self._after_blocks(self._module.base_model, states)

    def _after_blocks(self, part: nn.Module, states: Tensor) -> Tensor:
        ids = torch.ones(len(states), 1, dtype=torch.long, device=self.device)
        with self._running(states[:, None]):
            output: Tensor = part(input_ids=ids)[0]
        return output[:, 0]

    @contextmanager
    def _running(self, what: _Pass | Tensor) -> Iterator[None]:
        token = _current.set(what)
        try:
            with turns.turn(), torch.inference_mode():
                yield
        finally:
            _current.reset(token)

    def _run_block(
        self, layer: int, own: Callable[[], Any], hidden: Tensor, *args: Any, **options: Any
    ) -> Any:
        running = _current.get()
        if not isinstance(running, _Pass):
            return (running, None) if self._blocks_return_tuples else running
        turns.give_way()
        if layer == 1:
            hidden = _visit(running, "residual", 0, hidden)
        if self.shares_rows and options.get("position_embeddings") is not None:
            joined = hidden.shape[1]
            options["position_embeddings"] = [p[:, :joined] for p in options["position_embeddings"]]
        output = own()(hidden, *args, **options)
        self._blocks_return_tuples = not isinstance(output, Tensor)
        return _visit_output(running, "residual", layer, output)

    def _find_blocks(self) -> nn.ModuleList:
        for part in self._module.base_model.modules():
            if isinstance(part, nn.ModuleList) and len(part) == self.depth:
                return part
        raise ExplorerError(
            "This model is not a plain stack of blocks, so it has no layers to read."
        )

    def _watch_projections(self) -> None:
        """The attention's and the MLP's output is that of their last linear layer."""

        def hook(site: Site, layer: int, _module: nn.Module, _input: Any, output: Tensor) -> Any:
            running = _current.get()
            assert isinstance(running, _Pass)
            return _visit(running, site, layer, output)

        for layer, block in enumerate(self._find_blocks(), start=1):
            linears = [(n, part) for n, part in block.named_modules() if isinstance(part, _LINEAR)]
            attention = [part for name, part in linears if "att" in name.lower()]
            mlp = [part for name, part in linears if "att" not in name.lower()]
            attention[-1].register_forward_hook(partial(hook, "attention", layer))
            mlp[-1].register_forward_hook(partial(hook, "mlp", layer))
        self.sites |= {"attention", "mlp"}

    def _choose_layout(self, tested: bool) -> None:
        """An untested architecture runs on rows only if that reproduces its own forward pass."""
        config = self._module.config
        stock = config._attn_implementation
        expected = None if tested else self._trial_pass()
        config._attn_implementation, self.shares_rows = _ATTENTION, True
        if expected is None:
            return
        with suppress(Exception):
            if (self._trial_pass() - expected).norm() <= 1e-4 * expected.norm():
                return
        config._attn_implementation, self.shares_rows = stock, False

    def _trial_pass(self) -> Tensor:
        """Three sequences, of which the third joins after a block as a copy of the first."""
        rows = Rows.of([[5, 6, 7], [8, 9, 10, 11], [5, 6, 7]], self.causal, self.device)

        def visit(site: Site, layer: int, states: Tensor) -> Tensor:
            if site != "residual" or not self.shares_rows or layer > 1:
                return states
            return torch.cat([states, states[:3]]) if layer else states[:7]

        return self.logits(self.run(rows, visit))


def _visit_output(running: _Pass, site: Site, layer: int, output: Any) -> Any:
    if isinstance(output, Tensor):
        return _visit(running, site, layer, output)
    return (_visit(running, site, layer, output[0]), *output[1:])


def _visit(running: _Pass, site: Site, layer: int, hidden: Tensor) -> Tensor:
    real = running.real
    states = running.visit(site, layer, hidden[0] if real is None else hidden[real])
    if site == "residual" and layer == running.last_layer:
        running.result = states
        raise _Finished
    return states[None] if real is None else hidden.masked_scatter(real[..., None], states)


def _let_go_of_the_file(module: nn.Module) -> None:
    """While any weight is still mapped from its file, the whole file counts as memory in use."""
    for part in module.modules():
        if isinstance(part, FastLinear):
            part.pack()
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_cpu:
            tensor.data = tensor.data.clone()


def _use_fast_kernels(module: nn.Module, dtype: torch.dtype) -> None:
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if type(child) in (nn.Linear, Conv1D):
                linear: Any = child
                weight = linear.weight.T if isinstance(child, Conv1D) else linear.weight
                setattr(parent, name, FastLinear(weight, linear.bias, dtype))
        if names := _LINEAR_THEN_ACTIVATION.get(type(parent).__name__):
            first, activation = (getattr(parent, name) for name in names)
            if type(activation) in _GELUS:
                first.gelu = _GELUS[type(activation)]
                setattr(parent, names[1], nn.Identity())
