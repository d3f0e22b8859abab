"""The device that everything runs on, and the one way to get to work on it."""

import ctypes
import gc
import logging
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil
import torch

from explorer.errors import ExplorerError, first_line
from explorer.runtime import settings, turns

# With AVX-512, oneDNN's products are up to twice as fast as torch's default. With AVX2 they win
# only for few rows, a GELU in the same kernel slows them by a third, and larger batches pay.
AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
ROWS_TO_READ, ROWS_TO_PATCH = (768, 1536) if AVX512 else (2560, 2560)  # in one batch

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


@contextmanager
def work() -> Iterator[None]:
    """All that touches the device runs inside this: two threads at once crash Apple's GPU."""
    outermost = not turns.is_mine()  # an outer block may still free memory and try again
    with turns.turn():
        try:
            yield
        except memory_errors() as error:
            if not outermost:
                raise
            raise out_of_memory(first_line(error)) from None


def out_of_memory(said: str) -> ExplorerError:
    return ExplorerError(
        f"The device ({describe()}) seems to be out of memory. Choose a smaller model or less "
        f"text, or set EXPLORER_DEVICE=cpu. {said}".strip()
    )


def memory_errors() -> type[RuntimeError]:
    """The errors that mean out of memory. Apple's GPU raises a plain RuntimeError for it."""
    return RuntimeError if current().type == "mps" else torch.OutOfMemoryError


def release_memory() -> None:
    """Return to the system what evicted models held."""
    gc.collect()
    if current().type != "cpu":
        with work():
            getattr(torch, current().type).empty_cache()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def bound_slack() -> None:
    """Batches of varying shapes fragment the heap. Return the unused memory when it adds up."""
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
        gpu = "cuda" if not gpu_problem() and torch.cuda.is_available() else "mps"
        name = gpu if gpu == "cuda" or torch.backends.mps.is_available() else "cpu"
        if name == "cpu" and (problem := gpu_problem()):
            logging.getLogger(__name__).warning(problem)
    elif name.startswith("cuda") and (problem := gpu_problem()):
        raise ExplorerError(problem)
    try:
        with turns.turn():
            return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ExplorerError(
            f"EXPLORER_DEVICE names {name}, which this machine lacks. Unset it, or use cpu."
        ) from error


@cache
def gpu_problem() -> str | None:
    """Why an NVIDIA GPU in this machine cannot be used, with the remedy."""
    if torch.cuda.is_available():
        cause = _kernel_problem()
    elif not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        cause = None
    else:
        cause = (
            _driver_problem()
            if torch.version.cuda
            else "this torch was built without CUDA. To use it,"
        )
    builds = "https://pytorch.org/get-started/locally"
    return (
        cause and f"The GPU cannot be used: {cause} install a build of torch for it from {builds}."
    )


def _kernel_problem() -> str | None:
    try:
        with turns.turn():
            torch.ones(1, device="cuda").add(1).item()
    except torch.OutOfMemoryError:
        pass
    except RuntimeError as error:
        major, minor = torch.cuda.get_device_capability()
        card = f"{torch.cuda.get_device_name()} (compute capability {major}.{minor})"
        return f"torch {torch.__version__} fails on the {card}: {first_line(error)}. To use it,"
    return None


def _driver_problem() -> str | None:
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if "driver" in str(error):  # else this is a cluster's job without a card
            cuda = torch.version.cuda
            return (
                f"NVIDIA's driver is too old for CUDA {cuda}, or not running. Update the driver, or"
            )
    return None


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
