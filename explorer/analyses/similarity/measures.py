"""CKA, its controls and its intervals for every pair of sides and every layer."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from explorer.analyses.common import stats
from explorer.analyses.similarity import controls
from explorer.analyses.similarity.alignment import Links
from explorer.analyses.similarity.comparison import Comparison
from explorer.engine import feature_cka, gram_cka
from explorer.engine.feature_cka import Features
from explorer.models import device
from explorer.models.device import batch_scale
from explorer.runtime import progress

COLUMNS = (
    "matched",
    "shuffled",
    "length_matched",
    "low",
    "high",
    "p",
    "neighbours",
    "neighbours_chance",
    "n",
)
_WORDS_FOR_NEIGHBOURS = 1000
_ENTRIES_AT_ONCE = 100_000_000  # of shuffled kernels that are held at once

# Each of COLUMNS, as [pair, layer]. What was not measured is NaN.
Measures = dict[str, np.ndarray]


def pairs(sides: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(sides), 2))


def _empty(count: int, depth: int) -> Measures:
    return {column: np.full((count, depth + 1), np.nan) for column in COLUMNS}


@device.work()
def of_sentences(comparison: Comparison, matched_only: bool = False) -> Measures:
    sides, n = len(comparison.vectors), len(comparison.rows)
    a, b = np.array(pairs(sides)).T
    unbiased = not comparison.recipe.as_in_paper
    orders = controls.shuffles(n, controls.SENTENCE_SHUFFLES if unbiased else 1, comparison.seed)
    lengths = [vectors.lengths[comparison.rows] for vectors in comparison.vectors]
    swaps = [controls.length_matched(own, comparison.seed) for own in lengths]
    at_once = max(1, _ENTRIES_AT_ONCE * batch_scale() // (sides * n**2 * max(1, sides // 16)))
    result = _empty(len(a), comparison.depth)
    result["n"][:], result["neighbours_chance"][:] = n, gram_cka.neighbour_count(n) / (n - 1)

    def of_pairs(matrices: Tensor) -> np.ndarray:
        return matrices.cpu().numpy()[..., a, b]

    for layer in progress.track(range(comparison.depth + 1), "Comparing layers"):
        kernels, marks = _kernels(comparison, layer)
        matched = result["matched"][:, layer] = of_pairs(gram_cka.cka(kernels, kernels))
        if matched_only:
            continue
        result["neighbours"][:, layer] = of_pairs(gram_cka.mutual_neighbours(marks))
        null = []
        for start in progress.track(range(0, len(orders), at_once), "Shuffling"):
            some = orders[start : start + at_once]
            null.append(of_pairs(gram_cka.shuffled_cka(kernels, some)))
        result["shuffled"][:, layer] = np.concatenate(null).mean(axis=0)
        if unbiased:
            result["p"][:, layer] = stats.rank_p(matched, np.concatenate(null))
            swapped = torch.stack(
                [k[swap][:, swap] for k, swap in zip(kernels, swaps, strict=True)]
            )
            result["length_matched"][:, layer] = of_pairs(gram_cka.cka(kernels, swapped))
            left_out = gram_cka.leave_one_out(gram_cka.contributions(kernels))
            margin = stats.jackknife_margin(of_pairs(left_out))
            result["low"][:, layer], result["high"][:, layer] = interval(matched, margin)
    return _undefined_where_constant(result)


def _kernels(comparison: Comparison, layer: int) -> tuple[Tensor, Tensor]:
    kernels, marks = [], []
    for side in progress.track(range(len(comparison.vectors)), "Comparing sentences"):
        own_layer = comparison.own_layer(side, layer)
        kernel = gram_cka.gram(comparison.states(side, own_layer, comparison.rows))
        kernels.append(gram_cka.normalised(kernel, not comparison.recipe.as_in_paper))
        marks.append(gram_cka.neighbours(kernel))
    return torch.stack(kernels), torch.stack(marks)


@device.work()
def of_words(comparison: Comparison, pair: tuple[int, int], links: Links, detail: str) -> Measures:
    """For one pair. `detail` is "matched", "controls", or "full" for intervals and p-values too."""
    n, unbiased = len(links.sentence), not comparison.recipe.as_in_paper
    tested = detail == "full" and unbiased
    shuffle = controls.shuffles(n, 1, comparison.seed)[0]
    swaps = controls.sentence_shuffles_of_words(links.sentence, comparison.seed) if tested else []
    swap = controls.length_matched_words(links.sentence, comparison.seed)
    result = _empty(1, comparison.depth)
    result["n"][:] = n

    def at(layer: int) -> dict[str, float]:
        x, y = (
            Features(comparison.states(side, comparison.own_layer(side, layer), words))
            for side, words in zip(pair, (links.first, links.second), strict=True)
        )

        hsic = partial(feature_cka.hsic, unbiased=unbiased)
        scale = (hsic(x, x) * hsic(y, y)).sqrt()
        found = {"matched": float(hsic(x, y) / scale)}
        if detail == "matched":
            return found
        found["shuffled"] = float(hsic(x, y.reordered(shuffle)) / scale)
        if unbiased:
            found["length_matched"] = float(hsic(x, y.reordered(swap)) / scale)
        if tested:
            margin = word_margin(x, y, links.sentence)
            found["low"], found["high"] = interval(found["matched"], margin)
            each = progress.track(swaps, "Shuffling")
            null = np.array([float(hsic(x, y.reordered(order)) / scale) for order in each])
            found["p"] = float(stats.rank_p(found["matched"], null))
        if detail == "full":
            some = shuffle[:_WORDS_FOR_NEIGHBOURS]
            marks = torch.stack(
                [gram_cka.neighbours(gram_cka.gram(f.values[some])) for f in (x, y)]
            )
            found["neighbours"] = float(gram_cka.mutual_neighbours(marks)[0, 1])
            found["neighbours_chance"] = gram_cka.neighbour_count(len(some)) / (len(some) - 1)
        return found

    for layer in progress.track(range(comparison.depth + 1), "Comparing layers"):
        for column, value in at(layer).items():
            result[column][0, layer] = value
    return _undefined_where_constant(result)


def interval(cka: Any, margin: Any) -> tuple[Any, Any]:
    """True CKA lies from 0 to 1, so the interval ends there, or at an estimate that is below 0."""
    return np.maximum(cka - margin, np.minimum(cka, 0)), np.minimum(
        cka + margin, np.maximum(cka, 1)
    )


def word_margin(x: Features, y: Features, sentences: np.ndarray) -> float:
    """Half the 95% interval, by leaving out whole sentences."""
    xy, xx, yy = (
        feature_cka.hsic_without_each_group(a, b, sentences) for a, b in ((x, y), (x, x), (y, y))
    )
    return float(stats.jackknife_margin((xy / (xx * yy).sqrt()).cpu().numpy()))


def _undefined_where_constant(result: Measures) -> Measures:
    for column in ("p", "neighbours"):
        result[column][np.isnan(result["matched"])] = np.nan
    return result


@device.work()
def across_layers(comparison: Comparison, pair: tuple[int, int], links: Links | None) -> np.ndarray:
    """[matched or shuffled, layer of a, layer of b]."""
    unbiased = not comparison.recipe.as_in_paper
    units = (links.first, links.second) if links else (comparison.rows, comparison.rows)
    order = controls.shuffles(len(units[0]), 1, comparison.seed)[0]

    def prepared(which: int, layer: int, rows: np.ndarray) -> tuple[Features, Tensor]:
        features = Features(comparison.states(pair[which], layer, rows))
        return features, feature_cka.hsic(features, features, unbiased).sqrt()

    depths = [comparison.vectors[side].depth + 1 for side in pair]
    result, y_scales = np.empty((2, *depths)), {}
    for i in progress.track(range(depths[0]), "Comparing every two layers"):
        x, x_scale = prepared(0, i, units[0])
        for j in progress.track(range(depths[1]), "Comparing with one layer"):
            if j not in y_scales:
                y_scales[j] = prepared(1, j, units[1])[1]
            y = Features(comparison.states(pair[1], j, units[1]))
            for row, other in enumerate((y, y.reordered(order))):
                hsic = feature_cka.hsic(x, other, unbiased)
                result[row, i, j] = float(hsic / (x_scale * y_scales[j]))
    return result


@device.work()
def sentence_agreement(comparison: Comparison, pair: tuple[int, int]) -> np.ndarray:
    """[layer, sentence]: whether a sentence lies alike to all others on both sides, as a cosine."""
    result = []
    for layer in range(comparison.depth + 1):
        parts = gram_cka.contributions(_kernels(comparison.of_sides(pair), layer)[0])
        result.append((parts[:, 0, 1] / (parts[:, 0, 0] * parts[:, 1, 1]).sqrt()).cpu().numpy())
    return np.array(result)
