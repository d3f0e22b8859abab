"""The device that everything runs on, and its fastest matrix product."""

import ctypes
import gc
import math
import platform
from functools import cache

import psutil
import torch
from torch import Tensor, nn

from explorer.errors import ExplorerError
from explorer.runtime import settings

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
# With AVX-512, oneDNN's products are up to twice as fast as torch's default. With AVX2 they win
# only for few rows, a GELU in the same kernel slows them by a third, and larger batches pay.
AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_FEW_ROWS = 480

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MOST_SLACK = 600_000_000
_least_resident = 0

if _GLIBC:
    # By default glibc hands each batch's freed tensors back to the system, and the next batch
    # pays for the same pages again.
    _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    _GLIBC.mallopt(_M_TOP_PAD, 64 << 20)


def release_memory() -> None:
    """Return to the system what evicted models held."""
    gc.collect()
    torch.cuda.empty_cache()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def bound_slack() -> None:
    """Batches of ever new shapes fragment the heap. Hand its holes back once they add up."""
    global _least_resident
    process = psutil.Process()
    resident = process.memory_info().rss
    if _GLIBC and resident > _least_resident + _MOST_SLACK:
        _GLIBC.malloc_trim(0)
        _least_resident = process.memory_info().rss
    _least_resident = min(_least_resident, resident)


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
        # A CPU without bfloat16 would take a hundred times as long, so it multiplies the rounded
        # numbers in float32.
        native = not weight.is_cpu or (_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported())
        held = dtype if native else torch.float32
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
