"""Maps between models: fitting one, and using one that was fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan, Side
from explorer.api.compare import headline
from explorer.api.result import Result
from explorer.data import corpora, languages
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings
from explorer.models import aligners, catalogue, coverage
from explorer.models.files import ModelFiles
from explorer.runtime import cache, limits, settings
from explorer.runtime.downloads import NeedsConsent
from explorer.words import maps as words

if TYPE_CHECKING:
    from explorer.similarity.maps import Map

METHODS = {"procrustes": "Procrustes", "ridge": "ridge"}
_CHANGED = "A model or the corpus has changed since this map was fitted. Fit it again."


@Analysis
def fit_map(
    source: Side,
    target: Side,
    corpus: Name,
    *,
    method: str = "procrustes",
    seed: int = 0,
    n: int = 1000,
    aligner: Name | None = None,
) -> Plan:
    """Fit a map for each layer, from the source's states to the target's, on aligned words.

    `source` and `target` are (language, model). Pass the result to other functions as `map=`. It
    holds the matrices, and so does its saved JSON.
    """
    require_choice("method", method, METHODS)
    require_count("n", n, 8, 10**9)
    codes, names = analysis.unzipped(source, target, corpus=corpus)
    text = corpora.load(corpus, codes)
    rows = text.sample(n, seed)
    limits.require_within("sentences", len(rows))
    models = analysis.locate(*names)
    sampled = {code: [text.columns[code][row] for row in rows] for code in codes}
    aligning, aligner_notes = aligners.choose(aligner, sampled) if len(sampled) > 1 else (None, [])

    def compute() -> Findings:
        from explorer.engine import vectors
        from explorer.similarity import maps
        from explorer.similarity.comparison import Comparison

        texts, recipe = [sampled[code] for code in codes], vectors.Recipe("word", "last")
        notes = coverage.check_sides(zip(models, codes, texts, strict=True))
        with vectors.extracted(list(zip(models, texts, strict=True)), recipe) as sides:
            arrays = maps.fit_layers(Comparison(texts, sides, recipe, 0, aligning), method)
        found = _findings(arrays, models, codes, f"a {METHODS[method]} map fitted on {text.name}")
        found.notes += notes + aligner_notes * (aligning not in models)
        return found

    return Plan(compute, [*models, *filter(None, [aligning])], text.describe())


def _findings(
    arrays: cache.Arrays, models: list[ModelFiles], codes: list[str], description: str
) -> Findings:
    names = [f"{m.label}, {languages.name(code)}" for m, code in zip(models, codes, strict=True)]
    about, scores = cache.from_array(arrays["about"]), arrays["scores"].astype(float)
    chance = 1 / about["held_out_pairs"]
    table = pd.DataFrame(
        {
            "layer": np.arange(len(scores)),
            "source_layer": scores[:, 0].astype(int),
            "retrieval": scores[:, 1],
            "unmapped": scores[:, 2],
            "chance": chance,
        }
    )
    points = arrays["pictures"].astype(float)
    layer, space, word = np.indices(points.shape[:3]).reshape(3, -1)
    picture = pd.DataFrame(
        {
            "layer": layer,
            "space": np.array(["source", "mapped", "target"])[space],
            "word": np.array(about.pop("words"))[word, space // 2],
            "x": points[..., 0].flatten(),
            "y": points[..., 1].flatten(),
        }
    )
    best = int(table["retrieval"].idxmax())
    verdict = words.retrieval(table.loc[best], about["held_out_pairs"])
    caption = (
        f"From {names[0]} to {names[1]}: {description}, one for each layer, on "
        f"{about['fitted_pairs']:,} aligned word pairs of {about['sentences']:,} sentences. "
        "Retrieval is by cosine among the words of held-out sentences. Controls: no map, and "
        "chance."
    )
    scant = about["fitted_pairs"] < 4 * max(model.width for model in models)
    notes = ["This is little text for the models' width: more would give a better map."] * scant
    tables = {"picture": picture, "headline": headline(table["layer"], table["retrieval"], chance)}
    values = about | {"best_layer": best, "source": names[0], "target": names[1]}
    values |= {"models": [model.name for model in models], "description": description}
    kept = {name: arrays[name] for name in ("matrices", "shifts")}
    return Findings(table, verdict.text, caption, tables, values, notes, verdict.passed, kept)


@dataclass(frozen=True)
class MapInUse:
    """A map that was given to an analysis. Only `load` imports torch."""

    key: str
    description: str
    notes: list[str]
    arrays: Callable[[], cache.Arrays]

    def load(self) -> "Map":
        from explorer.similarity.maps import Map

        arrays = self.arrays()
        return Map(self.key, arrays["matrices"], arrays["shifts"])


def between(source: ModelFiles, target: ModelFiles, map: Result | None) -> MapInUse | None:
    """The map between these models, if one is given. Else their widths must match."""
    if map is None:
        if source.width != target.width:
            raise ExplorerError(
                f"The widths differ: {source.label} has {source.width} neurons a layer, and "
                f"{target.label} has {target.width}. Use a fitted map (explorer.fit_map), or "
                "choose models of one width."
            )
        return None
    if not isinstance(map, Result) or map.analysis != "fit_map":
        raise ExplorerError("map must be a result of explorer.fit_map.")
    if not map.arrays:
        return _fitted_again(source, target, map)
    _require_models(source, target, map.values["models"], map)
    shapes = {name: array.shape for name, array in map.arrays.items()}
    layers = target.depth + 1
    if shapes != {
        "matrices": (layers, source.width, target.width),
        "shifts": (layers, target.width),
    }:
        raise ExplorerError("This map's matrices are damaged. Fit it again.")
    return MapInUse(
        cache.digest_arrays(map.arrays), map.values["description"], [], lambda: map.arrays
    )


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


def _fitted_again(source: ModelFiles, target: ModelFiles, map: Result) -> MapInUse:
    """A map saved in format 1 has no matrices. It is fitted as it was then, and says so."""
    precision, lacking = map.provenance["precision"], "This map was saved without its matrices"
    try:
        with settings.using_precision(precision):
            again = fit_map.prepare(**map.settings)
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

    description = f"a {METHODS[map.settings['method']]} map fitted on {again.plan.data['corpus']}"
    return MapInUse(
        again.key, description, [f"{lacking}, so it was fitted again in {precision}."], arrays
    )
