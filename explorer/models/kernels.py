"""The fastest matrix products for this processor, and linear layers that use them."""

import math
import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUActivation, NewGELUActivation
from transformers.pytorch_utils import Conv1D

from explorer.models.device import AVX512

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_FEW_ROWS = 480
_GELUS: dict[type, str] = {GELUActivation: "none", NewGELUActivation: "tanh"}
_WEIGHTS_AT_ONCE = 16_000_000


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T"""
    usable = left.is_cpu and left.dtype == torch.float32 and left.numel() and right.numel()
    if _ONEDNN and AVX512 and usable:
        return _onednn_linear(left.contiguous(), right.contiguous(), None, None)
    return left @ right.T


def _onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None, gelu: str | None) -> Tensor:
    fused: tuple[str, list[float], str] = ("none", [], "") if gelu is None else ("gelu", [], gelu)
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, *fused)


class FastLinear(nn.Module):
    """A linear layer that multiplies in `dtype`, with its weights packed for oneDNN once."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype
        self._packs = _ONEDNN and weight.is_cpu
        held = dtype if _multiplies_natively(weight) else torch.float32
        self.weight = weight.detach().to(dtype).to(held)
        self.bias = None if bias is None else bias.detach().to(dtype).to(held, copy=True)
        self.gelu: str | None = None  # a GELU to apply to the product: "none" (exact) or "tanh"

    def pack(self) -> None:
        if self._packs and not self.weight.is_mkldnn:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 256)

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.to(self._dtype).to(self.weight.dtype)
        self.pack()
        if not self._packs:
            output = nn.functional.linear(rows, self.weight, self.bias)
        elif AVX512:
            return _onednn_linear(rows, self.weight, self.bias, self.gelu).float()
        elif rows.shape[:-1].numel() > _FEW_ROWS:
            output = nn.functional.linear(rows, self.weight.to_dense(), self.bias)
        else:
            output = _onednn_linear(rows, self.weight, self.bias, None)
        return output.float() if self.gelu is None else _gelu(output.float(), self.gelu)


def _gelu(x: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh" and x.is_cpu:  # the same function; torch's tanh is slow on a CPU
        scale = math.sqrt(8 / math.pi)
        return (x * x).mul_(0.044715 * scale).add_(scale).mul_(x).sigmoid_().mul_(x)
    return nn.functional.gelu(x, approximate=approximate)


class CompactLinear(nn.Module):
    """Keeps 16-bit weights as they are, and widens them for each product: the same numbers."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight, requires_grad=False)
        self.bias = None if bias is None else nn.Parameter(bias.float(), requires_grad=False)
        self.narrow = False  # multiply in 16 bits

    def forward(self, rows: Tensor) -> Tensor:
        if self.narrow:
            output = nn.functional.linear(rows.to(self.weight.dtype), self.weight).float()
        else:
            parts = self.weight.split(max(1, _WEIGHTS_AT_ONCE // self.weight.shape[1]))
            output = torch.cat([nn.functional.linear(rows, part.float()) for part in parts], dim=-1)
        return output if self.bias is None else output + self.bias


class CompactEmbedding(nn.Module):
    """The same for embeddings. The model's own class may scale them, so it still runs."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.own, self.weight = embedding, embedding.weight
        embedding.padding_idx = None  # only training uses it, and it may be out of range here

    def forward(self, ids: Tensor) -> Tensor:
        rows, places = (
            self.weight[ids.flatten()].float(),
            torch.arange(ids.numel(), device=ids.device),
        )
        return torch.func.functional_call(
            self.own, {"weight": rows}, places.view_as(ids), tie_weights=False
        )


def keep_compact(module: Any) -> None:
    """Makes a 16-bit model compute in float32, while its large weights stay in 16 bits."""
    embedding = module.get_input_embeddings()
    large = {id(weight) for weight in large_weights(module)}
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point() and id(tensor) not in large:
            tensor.data = tensor.data.float()
    _replace_linears(module, CompactLinear)
    module.set_input_embeddings(CompactEmbedding(embedding))


def large_weights(module: Any) -> list[Tensor]:
    linears = (part.weight for part in module.modules() if type(part) in (nn.Linear, Conv1D))
    return [module.get_input_embeddings().weight, *linears]


def speed_up(block: Any, dtype: torch.dtype, gelu: tuple[str, str] | None = None) -> None:
    """`gelu` names a linear layer, and the activation after it."""
    _replace_linears(block, lambda weight, bias: FastLinear(weight, bias, dtype))
    for part in block.modules():
        if isinstance(part, CompactLinear):
            part.narrow = part.weight.dtype == dtype and _multiplies_natively(part.weight)
    if gelu and isinstance(first := block.get_submodule(gelu[0]), FastLinear):
        first.gelu = _GELUS.get(type(block.get_submodule(gelu[1])))
        if first.gelu:
            block.set_submodule(gelu[1], nn.Identity())


def let_go_of_the_file(module: nn.Module) -> None:
    """While any weight is still mapped from its file, the whole file counts as memory in use."""
    for part in module.modules():
        if isinstance(part, FastLinear):
            part.pack()
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_cpu:
            tensor.data = tensor.data.clone()


def _multiplies_natively(weight: Tensor) -> bool:
    """Whether the device has bfloat16. A CPU that emulates it is a hundred times slower."""
    return not weight.is_cpu or (_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _replace_linears(module: Any, make: Callable[[Tensor, Tensor | None], nn.Module]) -> None:
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if type(child) in (nn.Linear, Conv1D):
                weight = child.weight.T if isinstance(child, Conv1D) else child.weight
                setattr(parent, name, make(weight, child.bias))
