"""The plan of a sweep, and its tables."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import headline
from explorer.analyses.maps import using
from explorer.analyses.sweep import statistics
from explorer.analyses.sweep.request import Sweep
from explorer.analyses.sweep.result import SweepResult
from explorer.data import languages, pairs, user_files
from explorer.data.pairs import Item
from explorer.models import coverage
from explorer.runtime import limits, progress

_FEW_CONCEPTS = 10


def sweep(request: Sweep) -> Plan:
    codes = [
        languages.find(name).code for name in (request.source_language, request.target_language)
    ]
    table = pairs.load(user_files.named(request.pairs), *codes)
    limits.require_within("sweep items", min(request.n, len(table.target)))
    source, target = models = planning.locate(request.source_model, request.target_model)
    fitted = using.between(source, target, request.map)

    def compute() -> SweepResult:
        from explorer.analyses.sweep import deltas
        from explorer.models import loading

        items, left_out = pairs.sample(table, request.n, request.seed)
        texts = (
            [t for item in items for t in item.source.texts],
            [t for item in items for t in item.target.texts],
        )
        notes = coverage.check_sides(zip(models, codes, texts, strict=True))
        if source == target and codes[0] == codes[1] and not fitted:
            notes.append(
                "Source and target are one, so the same concept is the within curve, and the "
                "wrong concept is the sentence's own."
            )
        names, parts = deltas.conditions(source, target, fitted is not None), []
        for part in deltas.deltas(source, target, items, fitted.load() if fitted else None):
            parts.append(part)
            progress.preview(partial(_summarised, items, list(parts), names, left_out))
        result = _summarised(items, parts, names, left_out)
        result.notes += notes + (fitted.notes if fitted else [])
        result.values |= {
            "sides": [
                f"{m.label} ({languages.name(c)})" for m, c in zip(models, codes, strict=True)
            ],
            "through": fitted and fitted.description,
            "causal_target": loading.is_causal(loading.read_config(target)),
        }
        return result

    return Plan(compute, models, table.description | {"map": fitted and fitted.key})


def _summarised(
    items: Sequence[Item], parts: list[np.ndarray], names: list[str], left_out: Counter[str]
) -> SweepResult:
    """Of the first items, as many as `parts` has deltas for."""
    deltas = np.concatenate(parts)
    ran = ~np.isnan(deltas).any(axis=(1, 2))
    failed = {"a sentence is too long, or its concept or ending has no token": int((~ran).sum())}
    left_out = left_out + Counter(failed)
    pairs.require_enough(int(ran.sum()), left_out)
    items, deltas = list(itertools.compress(items, ran)), deltas[ran]

    clusters = np.array([item.target.acceptable.head for item in items])
    table = statistics.by_layer(deltas, names, clusters)
    same, shuffled = (table[table["condition"] == name] for name in ("same", "shuffled"))
    item, condition, layer = np.indices(deltas.shape).reshape(3, -1)
    ids = np.array([each.id for each in items])
    each = {"id": ids[item], "condition": np.array(names)[condition], "layer": layer + 1}
    concepts, notes = len(set(clusters)), pairs.describe_left_out(left_out)
    if concepts < _FEW_CONCEPTS:
        notes.append(f"The items cover only {concepts} concepts, so the tests have little power.")
    return SweepResult.of(
        table,
        notes,
        bands=statistics.by_band(deltas, names, clusters),
        items=_items(items, deltas, names),
        deltas=pd.DataFrame(each | {"delta": deltas.flatten()}),
        headline=headline(same["layer"], same["mean"], shuffled["mean"]),
        n=len(items),
        concepts=concepts,
    )


def _items(items: Sequence[Item], deltas: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Each item's change averaged over the layers, largest first for the same concept."""
    rows = pd.DataFrame(
        {
            "id": item.id,
            "source": item.source.acceptable.text,
            "source_concept_end": item.source.acceptable.span[1],
            "target": item.target.unacceptable.text,
            "target_concept_end": item.target.unacceptable.span[1],
        }
        for item in items
    )
    rows[names] = deltas.mean(axis=2)
    return rows.sort_values("same", ascending=False, ignore_index=True)
