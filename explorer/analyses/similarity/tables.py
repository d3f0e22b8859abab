"""CKA's measures as a result's tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from explorer.analyses.common import stats
from explorer.analyses.common.result import Result, headline
from explorer.analyses.similarity import measures
from explorer.analyses.similarity.comparison import Comparison
from explorer.analyses.similarity.figures import matrix
from explorer.analyses.similarity.measures import Measures
from explorer.analyses.similarity.request import CkaPair
from explorer.analyses.similarity.result import CkaPairResult, CkaResult
from explorer.analyses.similarity.setup import Setup
from explorer.data import languages
from explorer.runtime import progress

Pair = tuple[int, int]
_MOST_FOR_MANTEL = 60


def of_all(setup: Setup) -> Result:
    found = _measured(setup, measures.pairs(len(setup.codes)))
    found.tables |= _syntax(setup, found.table)
    return found


def of_pair(setup: Setup, pair: Pair, across_layers: bool) -> Result:
    found = _measured(setup, [pair])
    with setup.comparison() as comparison:
        links = comparison.links(*pair)[0] if setup.request.level == "word" else None
        rows = setup.text.numbers(setup.rows)
        first, second = (np.array(comparison.texts[side])[comparison.rows] for side in pair)
        found.tables["sentences"] = pd.DataFrame(
            {"row": rows[comparison.rows], "first": first, "second": second}
        )
        if links is None:
            agreement = measures.sentence_agreement(comparison, pair)
            layer, sentence = np.indices(agreement.shape).reshape(2, -1)
            columns = {
                "layer": layer,
                "row": rows[comparison.rows][sentence],
                "agreement": agreement.flatten(),
            }
            found.tables["agreement"] = pd.DataFrame(columns)
        else:
            words = [
                pd.DataFrame(
                    [
                        (rows[s], number, place, w)
                        for s, ws in enumerate(comparison.words[side])
                        for place, w in enumerate(ws)
                    ],
                    columns=["row", "side", "place", "word"],
                )
                for number, side in enumerate(pair)
            ]
            places = [
                words[i]["place"].to_numpy()[ends]
                for i, ends in enumerate((links.first, links.second))
            ]
            found.tables["words"] = pd.concat(words, ignore_index=True)
            found.tables["links"] = pd.DataFrame(
                {"row": rows[links.sentence], "place_a": places[0], "place_b": places[1]}
            )
        if across_layers:
            values = measures.across_layers(comparison, pair, links)
            a, b = np.indices(values.shape[1:]).reshape(2, -1)
            columns = {
                "layer_a": a,
                "layer_b": b,
                "matched": values[0].flatten(),
                "shuffled": values[1].flatten(),
            }
            found.tables["layers"] = pd.DataFrame(columns)
    return found


def _measured(setup: Setup, pairs: list[Pair]) -> Result:
    unread = setup.remarks()
    with setup.comparison() as comparison:
        values, notes = _measure(setup, comparison, pairs, matched_only=False)
    if setup.request.untrained:
        with setup.comparison(untrained=True) as fresh:
            values["untrained"] = _measure(setup, fresh, pairs, matched_only=True)[0]["matched"]
    return _tabled(setup, comparison, pairs, values, notes + unread)


def _measure(
    setup: Setup, comparison: Comparison, pairs: list[Pair], matched_only: bool
) -> tuple[Measures, list[str]]:
    if setup.request.level == "sentence":
        sides = pairs[0] if len(pairs) == 1 else range(len(setup.codes))
        return measures.of_sentences(comparison.of_sides(sides), matched_only), []
    detail = "matched" if matched_only else "full" if len(pairs) == 1 else "controls"
    parts: list[Measures] = []
    lost = fallbacks = 0

    def joined(count: int) -> Measures:
        return {name: np.concatenate([part[name] for part in parts[:count]]) for name in parts[0]}

    def so_far(count: int) -> Result:
        return _tabled(setup, comparison, pairs[:count], joined(count), [], range(len(setup.codes)))

    for pair in progress.track(pairs, "Aligning and comparing pairs"):
        links, without_tokens = comparison.links(*pair)
        lost, fallbacks = (
            lost + without_tokens,
            fallbacks + int(np.isin(links.fallback, comparison.rows).sum()),
        )
        parts.append(measures.of_words(comparison, pair, links, detail))
        if not matched_only:
            progress.preview(partial(so_far, len(parts)))
    notes = [f"{lost:,} links were left out, because a word has no token."] * bool(lost)
    notes += [
        f"{fallbacks:,} sentence pairs could not be aligned, so identical words were linked."
    ] * bool(fallbacks)
    return joined(len(parts)), notes


def _tabled(
    setup: Setup,
    comparison: Comparison,
    pairs: list[Pair],
    values: Measures,
    notes: list[str],
    shown: Sequence[int] = (),
) -> Result:
    pair, layer = np.indices(values["matched"].shape).reshape(2, -1)
    own_layers = np.array(
        [
            [comparison.own_layer(s, k) for k in range(comparison.depth + 1)]
            for s in range(len(setup.codes))
        ]
    )
    a, b = np.array(pairs)[pair].T
    models, labels = [model.name for model in setup.models], setup.labels

    def named(names: Sequence[str], side: np.ndarray) -> pd.api.extensions.ExtensionArray:
        return pd.array(list(names), dtype="str").take(side)

    table = pd.DataFrame(
        {
            "language_a": named(setup.codes, a),
            "model_a": named(models, a),
            "language_b": named(setup.codes, b),
            "model_b": named(models, b),
            "layer": layer,
            **{name: column.flatten() for name, column in values.items()},
            "layer_a": own_layers[a, layer],
            "layer_b": own_layers[b, layer],
            "label_a": named(labels, a),
            "label_b": named(labels, b),
        }
    ).astype({"n": int})
    table.insert(7, "difference", table["matched"] - table["shuffled"])
    notes = [
        f"{n:,} left out in every language: {why}." for why, n in comparison.left_out.items()
    ] + notes
    if table["matched"].isna().any():
        notes.append("Where all of a side's vectors are the same, CKA is undefined and left empty.")
    sides = shown or sorted({side for pair in pairs for side in pair})
    means = table.groupby("layer")[["matched", "shuffled"]].mean()
    by_model: dict[str, list[str]] = {}
    for side in sides:
        by_model.setdefault(setup.models[side].label, []).append(languages.name(setup.codes[side]))
    return (CkaPairResult if isinstance(setup.request, CkaPair) else CkaResult).of(
        table,
        notes,
        headline=headline(means.index, means["matched"], means["shuffled"]),
        labels=[labels[side] for side in sides],
        models=by_model,
        aligner=setup.aligner.label if setup.aligner and setup.aligns(sides) else None,
        measure="CKA (as in the paper)" if setup.request.protocol == "paper" else "CKA (unbiased)",
        n=len(comparison.rows),
    )


def _syntax(setup: Setup, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """URIEL's distances, and a Mantel test against them for each layer."""
    codes = setup.codes
    if len(set(codes)) != len(codes) or len(codes) > _MOST_FOR_MANTEL:
        return {}
    distances = 1 - np.array([[languages.syntactic_similarity(a, b) for a in codes] for b in codes])
    sides = stats.complete_rows(distances)
    if len(sides) < 4:
        return {}
    distances = distances[np.ix_(sides, sides)]
    labels, (a, b) = np.array(setup.labels)[sides], np.triu_indices(len(sides), 1)
    tests = [
        (
            layer,
            *stats.mantel(
                matrix(rows, setup.labels)[np.ix_(sides, sides)], distances, setup.request.seed
            ),
        )
        for layer, rows in table.groupby("layer")
    ]
    return {
        "syntax": pd.DataFrame(
            {"label_a": labels[a], "label_b": labels[b], "distance": distances[a, b]}
        ),
        "mantel": pd.DataFrame(tests, columns=["layer", "rho", "p"]),
    }
