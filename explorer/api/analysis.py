"""What every public analysis has in common: its record of the call, and its cache."""

import contextvars
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, ParamSpec

import numpy as np

from explorer.api.result import Result
from explorer.data import corpora
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.lazy import lazy
from explorer.models import files
from explorer.models.files import ModelFiles
from explorer.runtime import cache, downloads, fingerprint, limits, progress, settings
from explorer.version import __version__

P = ParamSpec("P")
Name = str | os.PathLike[str]
Side = tuple[str, Name]

_MOST_CACHED_CELLS = 3_000_000
_JSON = "json"  # in the cache, arrays lie beside the rest of a result, where they are quick to read


@dataclass(frozen=True)
class Plan:
    """An analysis whose input has been checked and found. Only `compute` may import torch."""

    compute: Callable[[], Findings]
    models: Sequence[ModelFiles] = ()
    data: dict[str, Any] = field(default_factory=dict)  # with fingerprints
    worth_caching: bool = True


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    provenance: dict[str, Any]

    @lazy
    def key(self) -> str:
        return cache.key("result", self.provenance)

    def run(self) -> Result:
        if not self.plan.worth_caching:
            return self.finish(self.plan.compute())
        with cache.only_thread_on(self.key):
            if stored := cache.read(self.key):
                arrays = cache.unpack(stored)
                return replace(Result.from_json(arrays.pop(_JSON).tobytes()), arrays=arrays)
            # In a context of its own, so that a failed run leaves no stage open.
            result = self.finish(contextvars.copy_context().run(self.plan.compute))
            if result.table.size <= _MOST_CACHED_CELLS:
                text = np.frombuffer(replace(result, arrays={}).to_json(), dtype=np.uint8)
                cache.write(self.key, cache.pack({_JSON: text, **result.arrays}))
            return result

    def finish(self, found: Findings) -> Result:
        return Result(**vars(found), provenance=self.provenance)


class Analysis(Generic[P]):
    """Makes a function that returns a Plan into one that returns its Result."""

    def __init__(self, plan: Callable[P, Plan]) -> None:
        self._plan = plan
        self._signature = inspect.signature(plan)
        functools.update_wrapper(self, plan)
        self.__signature__ = self._signature.replace(return_annotation=Result)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Result:
        return self.prepare(*args, **kwargs).run()

    def prepare(self, *args: P.args, **kwargs: P.kwargs) -> Prepared:
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        given = {name: _plain(value) for name, value in call.arguments.items()}
        if "seed" in given:
            require_count("seed", given["seed"], 0, limits.SEED)
        plan = self._plan(**given)  # type: ignore[call-arg]
        provenance = {
            "function": self._plan.__name__,
            "settings": {name: _recorded(value) for name, value in given.items()},
            "models": {model.name: model.revision for model in plan.models},
            "data": plan.data,
            "seed": given.get("seed"),
            "precision": settings.precision(),
            "version": __version__,
            "code": fingerprint.CODE,
        }
        return Prepared(plan, provenance)


def _plain(value: Any) -> Any:
    """numpy's numbers and any kind of sequence as Python's own."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict):
        return [_plain(item) for item in value]
    return value


def _recorded(value: Any) -> Any:
    if isinstance(value, Result):
        return value.provenance
    if isinstance(value, list):
        return [_recorded(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.path.abspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise ExplorerError(
        f"A {type(value).__name__} is not a setting. Give a name, a path or a number."
    )


def locate(*names: Name) -> list[ModelFiles]:
    for name in names:
        if not isinstance(name, str | os.PathLike):
            raise ExplorerError(f"A model is a hub name or a folder, not a {type(name).__name__}.")
    return downloads.asking_once(files.locate, names)


def unzipped(*sides: Side, corpus: Name = "") -> tuple[list[str], list[Name]]:
    """The languages of (language, model) pairs, as codes, and their models."""
    for side in sides:
        if not isinstance(side, list | tuple) or len(side) != 2:
            raise ExplorerError(f"Expected a (language, model) pair, not {side!r}.")
    return corpora.codes_in(corpus, [named for named, _ in sides]), [model for _, model in sides]


def preview(build: Callable[[], Findings], analysis: str) -> None:
    """Offer the findings so far to whoever watches the run."""
    progress.preview(lambda: Result(**vars(build()), provenance={"function": analysis}))
