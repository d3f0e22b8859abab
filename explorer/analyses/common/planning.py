"""From a request to its result: the record of the call, and the cache."""

import contextvars
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from explorer import fields
from explorer.analyses.common.request import Request, Side
from explorer.analyses.common.result import Result
from explorer.data import corpora, user_files
from explorer.engine.edit import Edit
from explorer.fields import Name
from explorer.lazy import lazy
from explorer.models import files
from explorer.models.files import ModelFiles
from explorer.runtime import cache, downloads, fingerprint, settings, steps
from explorer.version import __version__

R = TypeVar("R", bound=Result, covariant=True)

_MOST_CACHED_CELLS = 3_000_000
_JSON = "json"  # in the cache, arrays lie beside the rest of a result, where they are quick to read


@dataclass(frozen=True)
class Plan:
    """An analysis whose input has been checked and found. Only `compute` may import torch."""

    compute: Callable[[], Result]
    models: Sequence[ModelFiles] = ()
    data: dict[str, Any] = field(default_factory=dict)  # with fingerprints
    worth_caching: bool = True


@dataclass(frozen=True)
class Prepared(Generic[R]):
    plan: Plan
    provenance: dict[str, Any]

    @lazy
    def key(self) -> str:
        return cache.key("result", self.provenance)

    def run(self) -> R:
        result: Any = self._cached() if self.plan.worth_caching else self._computed()
        return result

    def _cached(self) -> Result:
        with cache.only_thread_on(self.key):
            if stored := cache.read(self.key):
                arrays = cache.unpack(stored)
                return replace(Result.parse(arrays.pop(_JSON).tobytes()), arrays=arrays)
            result = self._computed()
            if result.table.size <= _MOST_CACHED_CELLS:
                text = np.frombuffer(replace(result, arrays={}).to_json(words=False), np.uint8)
                cache.write(self.key, cache.pack({_JSON: text, **result.arrays}))
            return result

    def _computed(self) -> Result:
        # In a context of its own, so that a failed run leaves no stage open.
        result = contextvars.copy_context().run(self.plan.compute)
        result.provenance = self.provenance
        if not steps.on_cluster() and any(m.saved_precision != "float32" for m in self.plan.models):
            from explorer.models import store

            result.notes = [*result.notes, *store.remarks(self.plan.models)]
        result.notes = list(dict.fromkeys(result.notes))
        return result


def prepare(request: Request[R]) -> Prepared[R]:
    plan = request.beside("plan", request.name())(request)
    recorded = recorded_settings(request)
    provenance = {
        "function": request.name(),
        "settings": recorded,
        "models": {model.name: model.revision for model in plan.models},
        "data": plan.data,
        "seed": recorded.get("seed"),
        "precision": settings.precision(),
        "version": __version__,
        "code": fingerprint.CODE,
    }
    return Prepared(plan, provenance)


def recorded_settings(request: Request[Any]) -> dict[str, Any]:
    return {name: _recorded(getattr(request, name)) for name in fields.of(type(request))}


def _recorded(value: Any) -> Any:
    if isinstance(value, Result):
        return value.provenance
    if isinstance(value, Edit):
        return {name: _recorded(part) for name, part in asdict(value).items()}
    if isinstance(value, tuple):
        return [_recorded(item) for item in value]
    if isinstance(value, pd.DataFrame):
        return user_files.keep_frame(value)
    return os.path.abspath(value) if isinstance(value, os.PathLike) else value


def locate(*names: Name) -> list[ModelFiles]:
    return downloads.asking_once(files.locate, names)


def unzipped(*sides: Side, corpus: Name = "") -> tuple[list[str], list[Name]]:
    """The languages of (language, model) pairs, as codes, and their models."""
    return corpora.codes_in(corpus, [named for named, _ in sides]), [model for _, model in sides]
