"""A map that is given to another analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer.analyses.common.result import Result
from explorer.analyses.maps.request import FitMap
from explorer.analyses.maps.result import FitMapResult
from explorer.errors import ExplorerError
from explorer.models import catalogue
from explorer.models.files import ModelFiles
from explorer.runtime import cache, settings
from explorer.runtime.downloads import NeedsConsent

if TYPE_CHECKING:
    from explorer.engine.routes import Map


_CHANGED = "A model or the corpus has changed since this map was fitted. Fit it again."


@dataclass(frozen=True)
class MapInUse:
    """A map that was given to an analysis. Only `load` imports torch."""

    key: str
    description: str
    notes: list[str]
    arrays: Callable[[], cache.Arrays]

    def load(self) -> "Map":
        from explorer.engine.routes import Map

        arrays = self.arrays()
        return Map(self.key, arrays["matrices"], arrays["shifts"])


def between(source: ModelFiles, target: ModelFiles, map: Result | None) -> MapInUse | None:
    """The map between these models, if one is given. Else their widths must match."""
    if map is None:
        if source.width != target.width:
            raise ExplorerError(
                f"The widths differ: {source.label} has {source.width} neurons a layer, and "
                f"{target.label} has {target.width}. Go through a fitted map, or choose "
                "models of one width."
            )
        return None
    if not isinstance(map, FitMapResult):
        raise ExplorerError("map must be a result of explorer.fit_map.")
    if not map.arrays:
        return _fitted_again(source, target, map)
    _require_models(source, target, map.models, map)
    shapes = {name: array.shape for name, array in map.arrays.items()}
    layers = target.depth + 1
    if shapes != {
        "matrices": (layers, source.width, target.width),
        "shifts": (layers, target.width),
    }:
        raise ExplorerError("This map's matrices are damaged. Fit it again.")
    return MapInUse(cache.digest_arrays(map.arrays), map.description, [], lambda: map.arrays)


def _require_models(source: ModelFiles, target: ModelFiles, names: list[str], map: Result) -> None:
    if names != [source.name, target.name]:
        first, second = (catalogue.label(name) for name in names)
        raise ExplorerError(
            f"This map goes from {first} to {second}, not from {source.label} to {target.label}. "
            "Fit one for these models."
        )
    if any(
        map.provenance["models"].get(model.name) != model.revision for model in (source, target)
    ):
        raise ExplorerError(_CHANGED)


def _fitted_again(source: ModelFiles, target: ModelFiles, map: FitMapResult) -> MapInUse:
    """A map saved in format 1 has no matrices. It is fitted as it was then, and says so."""
    precision, lacking = map.provenance["precision"], "This map was saved without its matrices"
    try:
        with settings.using_precision(precision):
            again = FitMap(**map.settings).prepare()
    except NeedsConsent:
        raise
    except ExplorerError as error:
        raise ExplorerError(f"{lacking}, and cannot be fitted again. {error}") from None
    _require_models(source, target, [model.name for model in again.plan.models[:2]], map)
    if any(again.provenance[part] != map.provenance[part] for part in ("models", "data")):
        raise ExplorerError(_CHANGED)

    def arrays() -> cache.Arrays:
        with settings.using_precision(precision):
            return again.run().arrays

    return MapInUse(
        again.key, map.description, [f"{lacking}, so it was fitted again in {precision}."], arrays
    )
