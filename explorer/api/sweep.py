"""The concept sweep."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explorer.api import analysis, maps
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.compare import headline
from explorer.api.result import Result
from explorer.data import languages
from explorer.data import pairs as minimal_pairs
from explorer.data import text as writing
from explorer.data.pairs import Item
from explorer.errors import require_count
from explorer.figures.findings import Findings
from explorer.models import coverage
from explorer.patching import sweep_statistics
from explorer.runtime import limits
from explorer.words import sweep as wording

_FEW_CONCEPTS = 10


@Analysis
def sweep(
    source_model: Name,
    source_language: str,
    target_model: Name,
    target_language: str,
    pairs: Name,
    *,
    n: int = 5000,
    map: Result | None = None,
    seed: int = 0,
) -> Plan:
    """Replace the concept of each unacceptable sentence, at every layer, under four conditions.

    `pairs` is "xcomps", "starter", or a table with columns id, language, acceptable, unacceptable.
    """
    require_count("n", n, minimal_pairs.FEWEST_ITEMS, 10**9)
    codes = [languages.find(language).code for language in (source_language, target_language)]
    table = minimal_pairs.load(pairs, *codes)
    limits.require_within("sweep items", min(n, len(table.target)))
    source, target = analysis.locate(source_model, target_model)
    fitting = maps.between(source, target, map)

    def caption(count: int) -> str:
        through = f", through {fitting.description}" if fitting else ""
        return (
            f"Concept sweep from {source.label} ({languages.name(codes[0])}) into {target.label} "
            f"({languages.name(codes[1])}){through}, on {count:,} items of {table.name}, seed "
            f"{seed}. The concept's last token is replaced at one layer; the value is the change "
            "in the log-probability of the rest of the sentence. Controls: the wrong and a "
            "shuffled concept. Tests are paired, two-sided, clustered by concept and "
            "Holm-corrected."
        )

    def compute() -> Findings:
        from explorer.models import loading
        from explorer.patching import sweep as engine

        items, left_out = minimal_pairs.sample(table, n, seed)
        sides = (
            (source, codes[0], [text for item in items for text in item.source.texts]),
            (target, codes[1], [text for item in items for text in item.target.texts]),
        )
        notes = coverage.check_sides(sides) + (fitting.notes if fitting else [])
        names = engine.conditions(source, target, fitting is not None)

        def findings(parts: list[np.ndarray]) -> Findings:
            deltas = np.concatenate(parts)
            ran = ~np.isnan(deltas).any(axis=(1, 2))
            failed = left_out + Counter(
                {"a sentence is too long, or its concept or ending has no token": int((~ran).sum())}
            )
            minimal_pairs.require_enough(int(ran.sum()), failed)
            kept = [item for item, good in zip(items, ran, strict=False) if good]
            return _findings(kept, deltas[ran], names, caption(len(kept)), failed)

        parts: list[np.ndarray] = []
        for part in engine.deltas(source, target, items, fitting.load() if fitting else None):
            parts.append(part)
            analysis.preview(partial(findings, list(parts)), "sweep")
        found = findings(parts)
        found.notes += notes
        if source == target and codes[0] == codes[1] and not fitting:
            found.notes.append(
                "Source and target are one, so the same concept is the within curve, and the "
                "wrong concept is the sentence's own."
            )
        found.values["causal_target"] = loading.is_causal(loading.read_config(target))
        return found

    return Plan(compute, (source, target), table.description | {"map": fitting and fitting.key})


def _findings(
    items: Sequence[Item],
    deltas: np.ndarray,
    names: list[str],
    caption: str,
    left_out: Counter[str],
) -> Findings:
    clusters = np.array([item.target.acceptable.head for item in items])
    table = sweep_statistics.by_layer(deltas, names, clusters)
    bands = sweep_statistics.by_band(deltas, names, clusters)
    item, condition, layer = np.indices(deltas.shape).reshape(3, -1)
    ids = np.array([each.id for each in items])
    same, shuffled = (table[table["condition"] == name] for name in ("same", "shuffled"))
    tables = {
        "bands": bands,
        "items": _items(items, deltas, names),
        "deltas": pd.DataFrame(
            {
                "id": ids[item],
                "condition": np.array(names)[condition],
                "layer": layer + 1,
                "delta": deltas.flatten(),
            }
        ),
        "headline": headline(same["layer"], same["mean"], shuffled["mean"]),
    }
    concepts = len(set(clusters))
    notes = minimal_pairs.describe_left_out(left_out)
    if concepts < _FEW_CONCEPTS:
        notes.append(f"The items cover only {concepts} concepts, so the tests have little power.")
    text, passed = wording.of_bands(bands)
    values = {"n": len(items), "concepts": concepts}
    return Findings(table, text, caption, tables, values, notes, passed)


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


def as_patch(result: Result, number: int) -> dict[str, Any]:
    """Arguments for `patch` that repeat row `number` of a sweep's items, as the same concept.

    The first answer is the rest of the sentence, and its rival is the rest of another item's.
    """
    items, given = result.items, result.settings
    item = items.loc[number]
    rests = [
        text[end:].strip()
        for text, end in zip(items["target"], items["target_concept_end"], strict=True)
    ]
    rival = next((rest for rest in rests[number:] + rests if rest != rests[number]), "…")
    words = {}
    for role in ("source", "target"):
        by_end = {span[1]: word for word, span in writing.word_choices(item[role]).items()}
        words[role] = by_end.get(item[f"{role}_concept_end"], "")
    prompt, rest = (
        item["target"][: item["target_concept_end"]],
        item["target"][item["target_concept_end"] :],
    )
    blank = "" if result.causal_target else " " * rest.startswith(" ") + "___"
    return {name: given[name] for name in ("source_model", "source_language", "target_model")} | {
        "source_prompt": item["source"],
        "source_word": words["source"],
        "target_prompt": prompt + blank,
        "target_word": words["target"].split("#")[0],
        "answers": [rests[number], rival],
        "mode": "replace",
    }
