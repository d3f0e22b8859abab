"""Linear CKA in feature space, for words: no n x n matrix is ever made."""

import numpy as np
import torch
from torch import Tensor

from explorer.lazy import lazy
from explorer.models.kernels import product

_ROWS_AT_ONCE = 4096


class Features:
    """One side's centred vectors [word, channel]."""

    def __init__(self, vectors: Tensor) -> None:
        self.values = vectors - vectors.mean(dim=0)
        # Centred twice: the rounding error of a large mean would otherwise distort the sums.
        self.values -= self.values.mean(dim=0)
        self.lengths = torch.linalg.vector_norm(self.values, dim=1).double() ** 2  # K's diagonal

    def reordered(self, order: np.ndarray) -> "Features":
        other = object.__new__(Features)
        index = torch.as_tensor(order, device=self.values.device)
        other.values, other.lengths = self.values.index_select(0, index), self.lengths[index]
        return other

    @lazy
    def blocks(self) -> list[Tensor]:
        return [block.T.contiguous() for block in self.values.split(_ROWS_AT_ONCE)]


def covariance(x: Features, y: Features) -> Tensor:
    """X^T Y: float32 products of blocks, summed in float64."""
    pairs = zip(x.blocks, y.blocks, strict=True)
    return torch.stack([product(a, b) for a, b in pairs]).sum(dim=0, dtype=torch.float64)


def hsic(x: Features, y: Features, unbiased: bool) -> Tensor:
    """Up to a factor that depends on n alone."""
    trace = covariance(x, y).square().sum()
    if not unbiased:
        return trace
    diagonal, totals = x.lengths @ y.lengths, x.lengths.sum() * y.lengths.sum()
    return _song(trace - diagonal, totals, diagonal, len(x.lengths))


def _song(trace: Tensor, totals: Tensor, row_sums: Tensor, n: Tensor | int) -> Tensor:
    """Song et al. (2012), equation 5, from tr(KL), 1'K1 1'L1 and 1'KL1 with zero diagonals."""
    return trace + totals / ((n - 1) * (n - 2)) - 2 * row_sums / (n - 2)


def hsic_without_each_group(x: Features, y: Features, groups: np.ndarray) -> Tensor:
    """The unbiased HSIC with one sentence's words left out, for each sentence. `groups` rises."""
    on, cross = x.values.device, covariance(x, y)
    sizes = np.unique(groups, return_counts=True)[1].tolist()
    k, m = x.lengths, y.lengths
    projected = product(x.values, cross.T.float())
    x_by_m, y_by_k = (m.float() @ x.values).double(), (k.float() @ y.values).double()
    whole = cross.square().sum() - k @ m
    terms = []
    for a, b, a_cross, own_k, own_m in zip(
        *(array.split(sizes) for array in (x.values, y.values, projected, k, m)), strict=True
    ):
        a, b = a.double(), b.double()
        # The features are centred, so the remaining words sum to minus this sentence's sum.
        s, t = -a.sum(dim=0), -b.sum(dim=0)
        trace = whole - 2 * (a_cross * b).sum() + ((a @ a.T) * (b @ b.T)).sum() + own_k @ own_m
        totals = (s @ s - k.sum() + own_k.sum()) * (t @ t - m.sum() + own_m.sum())
        row_sums = -a_cross.double().sum(dim=0) @ t - s @ x_by_m - t @ y_by_k + k @ m
        terms.append(torch.stack([trace, totals, row_sums - (a @ s - own_k) @ (b @ t - own_m)]))
    trace, totals, row_sums = torch.stack(terms).T
    return _song(trace, totals, row_sums, len(k) - torch.tensor(sizes, device=on))
