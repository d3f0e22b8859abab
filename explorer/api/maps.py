"""Maps between models, and the relation test that shows whether they carry meaning."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from explorer import cache, limits
from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan, Side
from explorer.api.compare import headline
from explorer.api.result import Result
from explorer.data import corpora, languages
from explorer.data import relations as relation_facts
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.models.files import ModelFiles

if TYPE_CHECKING:
    from explorer.similarity.maps import Map

METHODS = {"procrustes": "Procrustes", "ridge": "ridge"}
STARTER_TEST_FACTS = 12


@dataclass(frozen=True)
class Fitting:
    """A map by what it is fitted on. A saved result holds no matrices, so this fits them again."""

    models: tuple[ModelFiles, ...]  # source, target, and the aligner unless the texts are one
    texts: tuple[tuple[str, ...], ...]
    method: str
    description: str

    @property
    def key(self) -> str:
        return cache.key("map", [m.revision for m in self.models], self.texts, self.method)

    def load(self) -> "Map":
        from explorer.similarity.maps import Map

        arrays = _fitted(self, self.key)
        return Map(self.key, arrays["matrices"], arrays["shifts"])


@lru_cache(maxsize=2)
def _fitted(fitting: Fitting, key: str) -> cache.Arrays:
    def fit() -> cache.Arrays:
        from explorer.similarity import maps, vectors
        from explorer.similarity.comparison import Comparison

        texts, recipe = [list(side) for side in fitting.texts], vectors.Recipe("word", "last")
        with vectors.extracted(list(zip(fitting.models, texts, strict=False)), recipe) as found:
            aligner = fitting.models[2] if len(fitting.models) > 2 else None
            return maps.fit_layers(Comparison(texts, found, recipe, 0, aligner), fitting.method)

    return cache.remember_arrays(key, fit)


def _fitting(
    source: Side, target: Side, corpus: Name, method: str, seed: int, n: int, aligner: Name
) -> tuple[Fitting, dict[str, Any]]:
    require_choice("method", method, METHODS)
    require_count("n", n, 8, 10**9)
    codes, names = analysis.unzipped(source, target)
    text = corpora.load(corpus, codes)
    rows = text.sample(n, seed)
    limits.require_within("sentences", len(rows))
    models = analysis.locate(*names, *([aligner] if codes[0] != codes[1] else []))
    texts = tuple(tuple(text.columns[code][row] for row in rows) for code in codes)
    description = f"a {METHODS[method]} map fitted on {text.name}"
    return Fitting(tuple(models), texts, method, description), text.describe()


def between(source: ModelFiles, target: ModelFiles, map: Result | None) -> Fitting | None:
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
    fitting, data = _fitting(**map.settings)
    if [model.name for model in fitting.models[:2]] != [source.name, target.name]:
        raise ExplorerError(
            f"This map goes from {fitting.models[0].label} to {fitting.models[1].label}, not from "
            f"{source.label} to {target.label}. Fit one for these models."
        )
    revisions = {model.name: model.revision for model in fitting.models}
    if (revisions, data) != (map.provenance["models"], map.provenance["data"]):
        raise ExplorerError(
            "A model or the corpus has changed since this map was fitted. Fit it again."
        )
    return fitting


@Analysis
def fit_map(
    source: Side,
    target: Side,
    corpus: Name,
    *,
    method: str = "procrustes",
    seed: int = 0,
    n: int = 1000,
    aligner: Name = catalogue.MBERT,
) -> Plan:
    """Fit a map for each layer, from the source's states to the target's, on aligned words.

    `source` and `target` are (language, model). Pass the result to other functions as `map=`.
    """
    fitting, data = _fitting(source, target, corpus, method, seed, n, aligner)
    names = [
        f"{model.label}, {languages.name(side[0])}"
        for model, side in zip(fitting.models, (source, target), strict=False)
    ]
    return Plan(lambda: _map_findings(fitting, names), fitting.models, data)


def _map_findings(fitting: Fitting, names: list[str]) -> Findings:
    arrays = _fitted(fitting, fitting.key)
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
    without = "" if np.isnan(scores[best, 2]) else f"{scores[best, 2]:.1%} without it, and "
    verdict = (
        f"At layer {best}, the map finds the partner of {scores[best, 1]:.1%} of "
        f"{about['held_out_pairs']:,} held-out words, against {without}{chance:.1%} by chance."
    )
    caption = (
        f"From {names[0]} to {names[1]}: {fitting.description}, one for each layer, on "
        f"{about['fitted_pairs']:,} aligned word pairs of {about['sentences']:,} sentences. "
        "Retrieval is by cosine among the words of held-out sentences. Controls: no map, and "
        "chance."
    )
    scant = about["fitted_pairs"] < 4 * max(model.width for model in fitting.models[:2])
    notes = ["This is little text for the models' width: more would give a better map."] * scant
    tables = {"picture": picture, "headline": headline(table["layer"], table["retrieval"], chance)}
    values = about | {"best_layer": best, "source": names[0], "target": names[1]}
    return Findings(table, verdict, caption, tables, values, notes)


@Analysis
def relations(
    source: Side,
    target: Side,
    *,
    facts: Name = "starter",
    test_facts: int | None = None,
    map: Result | None = None,
    seed: int = 0,
) -> Plan:
    """How often a donor's state, in place of a fact's subject, puts the donor's answer first.

    The first `test_facts` facts are scored at the layer that is best for the other facts.
    """
    codes, names = analysis.unzipped(source, target)
    name, found = relation_facts.load(facts, *codes)
    count = test_facts or (STARTER_TEST_FACTS if facts == "starter" else len(found) // 2)
    require_count("test_facts", count, 2, len(found) - 2)
    models = analysis.locate(*names)
    fitting = between(models[0], models[1], map)

    def compute() -> Findings:
        from explorer.patching.relations import run

        table = run(models[0], models[1], found, count, fitting.load() if fitting else None, seed)
        main = "mapped" if fitting else "unmapped"
        first = table.set_index(["facts", "condition", "layer"])["first"].sort_index()
        layer = int(first["other", main].idxmax())
        there = first["test"].xs(layer, level="layer")
        others = ", ".join(
            f"{c} {there[c]:.0%}"
            for c in ("unmapped", "random", "within")
            if c in there and c != main
        )
        verdict = (
            f"At layer {layer}, chosen on the other {len(found) - count} facts, the donor's answer "
            f"ranks first in {there[main]:.0%} of the test facts' {table['pairs'].iloc[0]} pairs "
            f"with {main} states ({others}; chance {table['chance'].iloc[0]:.0%})."
        )
        through = f" through {fitting.description}" if fitting else ""
        caption = (
            f"Relation test on {name}, {len(found)} facts. The subject's state in "
            f"{models[1].label} ({languages.name(codes[1])}) is replaced by a donor's from "
            f"{models[0].label} ({languages.name(codes[0])}){through}. Controls: random "
            f"directions and chance; seed {seed}."
        )
        curve = headline(first["test", main].index, first["test", main], first["test", "random"])
        return Findings(
            table,
            verdict,
            caption,
            {"headline": curve},
            {"layer": layer, "first": float(there[main])},
        )

    return Plan(
        compute,
        models,
        {"facts": name, "sha256": cache.digest(repr(found)), "map": fitting and fitting.key},
    )
