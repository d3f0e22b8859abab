"""Settings from the environment, read at each use so that a notebook can change them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import platformdirs

from explorer.errors import ExplorerError, require_choice
from explorer.fields import checked

PACKAGE = Path(__file__).resolve().parent.parent
IN_CHECKOUT = (PACKAGE.parent / "streamlit_app.py").exists()
PRECISIONS = ("float32", "bfloat16")
GB = 10**9

_precision: ContextVar[str | None] = ContextVar("precision", default=None)


def app_folder() -> Path:
    """Where the Streamlit scripts are: a wheel carries them inside the package."""
    return PACKAGE.parent if IN_CHECKOUT else PACKAGE / "app"


def cache_folder() -> Path:
    if named := os.environ.get("EXPLORER_CACHE"):
        return Path(named).expanduser().resolve()
    if IN_CHECKOUT:
        return PACKAGE.parent / "cache"
    return platformdirs.user_cache_path("crosslingual-explorer")


def data_folder() -> Path | None:
    named = os.environ.get("EXPLORER_DATA")
    if not named:
        return None
    folder = Path(named).expanduser().resolve()
    if not folder.is_dir():
        raise ExplorerError(f"EXPLORER_DATA names {named}, which is not a folder.")
    return folder


def device_name() -> str | None:
    return os.environ.get("EXPLORER_DEVICE") or None


def precision() -> str:
    chosen = _precision.get() or os.environ.get("EXPLORER_PRECISION") or "float32"
    require_choice("The precision", chosen, PRECISIONS)
    return chosen


@checked
@contextmanager
def using_precision(name: Literal["float32", "bfloat16"] | None) -> Iterator[None]:
    """Inside this block, models multiply in "float32" or "bfloat16". None changes nothing."""
    token = _precision.set(name or _precision.get())
    try:
        yield
    finally:
        _precision.reset(token)


def cache_budget() -> int:
    return _gigabytes("EXPLORER_CACHE_GB") or 10 * GB


def model_budget() -> int | None:
    return _gigabytes("EXPLORER_MODEL_GB")


def _gigabytes(variable: str) -> int | None:
    text = os.environ.get(variable)
    if not text:
        return None
    try:
        return int(float(text) * GB)
    except (ValueError, OverflowError):
        raise ExplorerError(f"{variable} must be a number of gigabytes, not {text!r}.") from None
