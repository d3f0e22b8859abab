"""The device that everything runs on, and its fastest matrix product."""

import platform
from functools import cache

import psutil
import torch
from torch import Tensor, nn

from explorer import settings
from explorer.errors import ExplorerError

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")  # type: ignore[no-untyped-call]


def current() -> torch.device:
    return _named(settings.device_name())


@cache
def _named(name: str | None) -> torch.device:
    if name is None:
        gpu = "cuda" if torch.cuda.is_available() else "mps"
        name = gpu if gpu == "cuda" or torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ExplorerError(
            f"EXPLORER_DEVICE names {name}, which this machine lacks. Unset it, or use cpu."
        ) from error


def for_float64() -> torch.device:
    """Where statistics run: Apple's GPUs have no float64."""
    return torch.device("cpu") if current().type == "mps" else current()


def dtype() -> torch.dtype:
    """Of the matrix products inside a model's blocks. All else is float32."""
    return {"float32": torch.float32, "bfloat16": torch.bfloat16}[settings.precision()]


def describe() -> str:
    device = current()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU, {torch.get_num_threads()} threads"


def memory() -> int:
    if current().type == "cuda":
        return int(torch.cuda.get_device_properties(current()).total_memory)
    return int(psutil.virtual_memory().total)


def batch_scale() -> int:
    """How many times larger a batch is than on a CPU, whose batches fit its caches."""
    return max(1, min(64, memory() // settings.GB)) if current().type == "cuda" else 1


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T. On some CPUs oneDNN is twice as fast as torch's default, and as exact."""
    if _ONEDNN and left.is_cpu and left.dtype == torch.float32 and left.numel() and right.numel():
        return _onednn_linear(left.contiguous(), right.contiguous(), None)
    return left @ right.T


def _onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return result


class FastLinear(nn.Module):
    """A linear layer that multiplies in `dtype`. For oneDNN its weights are packed once, at first use."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = weight.detach().to(dtype)
        self.bias = None if bias is None else bias.detach().to(dtype)
        self._packs = _ONEDNN and weight.is_cpu
        if self._packs and dtype != torch.float32:
            self._packs = torch.ops.mkldnn._is_mkldnn_bf16_supported()

    def forward(self, rows: Tensor) -> Tensor:
        if self._packs and not self.weight.is_mkldnn:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 256)
        linear = _onednn_linear if self._packs else nn.functional.linear
        return linear(rows.to(self.weight.dtype), self.weight, self.bias).float()
