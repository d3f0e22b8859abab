"""Linear maps from one model's states to another's, one a layer (Zhou et al. 2026)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from explorer.analyses.common.result import headline
from explorer.analyses.maps.result import FitMapResult
from explorer.analyses.similarity.alignment import Links
from explorer.analyses.similarity.comparison import Comparison
from explorer.errors import ExplorerError
from explorer.models import device
from explorer.models.depth import paired_layer
from explorer.models.kernels import product
from explorer.runtime import progress

HELD_OUT_SHARE = 0.1
_MOST_CANDIDATES = 1000
_PICTURED = 60


def procrustes(x: Tensor, y: Tensor) -> Tensor:
    """The rotation that best takes centred x to centred y (Schönemann 1966)."""
    u, _, vt = torch.linalg.svd(product(x.T, y.T).double(), full_matrices=False)
    return u @ vt


def ridge(x: Tensor, y: Tensor) -> Tensor:
    """Least squares, with the penalty that generalised cross-validation prefers (Golub 1979)."""
    x, y = x.double(), y.double()
    variances, axes = torch.linalg.eigh(x.T @ x)
    variances, projected = variances.clamp(min=0), axes.T @ (x.T @ y)
    penalties = variances.mean() * torch.logspace(-6, 1, 15, device=x.device)[:, None]
    shrunk = variances + penalties
    explained = ((variances + 2 * penalties) / shrunk**2) @ projected.square().sum(dim=1)
    free = len(x) - (variances / shrunk).sum(dim=1)
    best = ((y.square().sum() - explained) / free**2).argmin()
    return axes @ (projected / shrunk[best, :, None])


def fit(x: Tensor, y: Tensor, method: str, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Matrix and shift, scaled so that mapped states spread as widely as the target's own."""
    weights = torch.ones(len(x), device=x.device) if weights is None else weights
    x_mean, y_mean = (weights @ values / weights.sum() for values in (x, y))
    x, y = (
        (values - mean).mul_(weights.sqrt()[:, None]) for values, mean in ((x, x_mean), (y, y_mean))
    )
    matrix = {"procrustes": procrustes, "ridge": ridge}[method](x, y).float()
    matrix *= y.norm(dim=1).norm() / product(x, matrix.T).norm(dim=1).norm()
    return matrix, y_mean - x_mean @ matrix


def link_weights(links: Links, target_words: Sequence[str]) -> np.ndarray:
    """Each word counts once however often it occurs, and a link less if its words have others.

    Else articles and prepositions would decide the map, and it is wanted for content words.
    """
    spellings = np.array([target_words[word].casefold() for word in links.second])
    weights = np.ones(len(spellings), dtype=np.float32)
    for values in (spellings, links.first, links.second):
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        weights /= counts[which]
    return weights


def retrieval(queries: Tensor, candidates: Tensor) -> float:
    """How often the nearest candidate, by cosine about the mean, is the query's own partner."""
    a, b = (torch.nn.functional.normalize(v - v.mean(dim=0), dim=1) for v in (queries, candidates))
    nearest = (a @ b.T).argmax(dim=1)
    return float((nearest == torch.arange(len(a), device=a.device)).float().mean())


@device.work()
def fit_layers(comparison: Comparison, method: str) -> FitMapResult:
    """From side 0 to side 1, on linked words, with a tenth of the sentences held out."""
    links, _ = comparison.links(0, 1)
    source, target = comparison.vectors
    # The rows are in random order already.
    held_out = np.isin(
        links.sentence, comparison.rows[: max(2, int(HELD_OUT_SHARE * len(comparison.rows)))]
    )
    train, test = links.where(~held_out), links.where(held_out)
    if len(train.first) < (width := max(source.width, target.width)) or len(test.first) < 3:
        raise ExplorerError(
            f"A map of width {width} needs at least {width:,} linked words to fit on, and this "
            f"text gives {len(train.first):,}. Use more sentences: FLORES gives about 15,000."
        )
    # One link for each word, so that every query has exactly one right answer.
    for column in ("first", "second"):
        test = test.where(np.unique(getattr(test, column), return_index=True)[1])
    test = test.where(np.arange(len(test.first))[:_MOST_CANDIDATES])

    words = [[word for sentence in side for word in sentence] for side in comparison.words]
    weights = torch.as_tensor(link_weights(train, words[1]), device=device.for_float64())
    spaces = {"source": test.first, "mapped": test.first, "target": test.second}
    pictured = [words[name == "target"][n] for name, own in spaces.items() for n in own[:_PICTURED]]
    matrices, shifts, scores, pictures = [], [], [], []
    for layer in progress.track(range(target.depth + 1), "Fitting a map for each layer"):
        own = paired_layer(layer, target.depth, source.depth)
        x, y = comparison.states(0, own, train.first), comparison.states(1, layer, train.second)
        matrix, shift = fit(x, y, method, weights)
        x, y = comparison.states(0, own, test.first), comparison.states(1, layer, test.second)
        mapped = x @ matrix + shift
        unmapped = retrieval(x, y) if source.width == target.width else np.nan
        scores.append((layer, own, retrieval(mapped, y), unmapped, 1 / len(test.first)))
        matrices.append(matrix.cpu().numpy())
        shifts.append(shift.cpu().numpy())
        points = pd.DataFrame(
            _picture(x, mapped, y).flatten(0, 1).cpu().double().numpy(), columns=["x", "y"]
        )
        named = {
            "layer": layer,
            "space": np.repeat(list(spaces), len(pictured) // 3),
            "word": pictured,
        }
        pictures.append(pd.DataFrame(named).join(points))
    table = pd.DataFrame(
        scores, columns=["layer", "source_layer", "retrieval", "unmapped", "chance"]
    )
    scant = len(train.first) < 4 * width
    result = FitMapResult.of(
        table,
        ["This is little text for the models' width: more would give a better map."] * scant,
        picture=pd.concat(pictures, ignore_index=True),
        headline=headline(table["layer"], table["retrieval"], table["chance"]),
        sentences=len(comparison.rows),
        fitted_pairs=len(train.first),
        held_out_pairs=len(test.first),
        best_layer=int(table["retrieval"].idxmax()),
    )
    result.arrays = {"matrices": np.stack(matrices), "shifts": np.stack(shifts)}
    return result


def _picture(source: Tensor, mapped: Tensor, target: Tensor) -> Tensor:
    """[source, mapped or target, word, 2], in the plane in which the target's words spread most."""
    centre = target.mean(dim=0)
    plane = torch.linalg.svd(target - centre, full_matrices=False)[2][:2].T
    # Unmapped states keep their coordinates (cut or padded), at the target's centre and spread.
    plain = torch.nn.functional.pad(source - source.mean(dim=0), (0, len(centre) - source.shape[1]))
    plain *= (target - centre).norm() / plain.norm()
    return torch.stack([plain, mapped - centre, target - centre])[:, :_PICTURED] @ plane
