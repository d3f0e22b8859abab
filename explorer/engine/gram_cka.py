"""Linear CKA from Gram matrices, for all pairs of sides at once. For sentences: n is small."""

import numpy as np
import torch
from torch import Tensor

from explorer.models.device import batch_scale

NEIGHBOURS = 10
_ENTRIES_AT_ONCE = 600_000


def gram(features: Tensor) -> Tensor:
    """K = X X^T of the centred features, in float64."""
    centred = features.double() - features.double().mean(dim=-2, keepdim=True)
    return centred @ centred.mT


def u_centred(kernel: Tensor) -> Tensor:
    """The matrix whose inner products give the unbiased HSIC of Song et al. (2012)."""
    n = kernel.shape[-1]
    off_diagonal = 1 - torch.eye(n, dtype=kernel.dtype, device=kernel.device)
    hollow = kernel * off_diagonal
    rows = hollow.sum(dim=-1, keepdim=True) / (n - 2)
    total = rows.sum(dim=-2, keepdim=True) / (n - 1)
    return hollow.sub_(rows).sub_(rows.mT).add_(total).mul_(off_diagonal)


def normalised(kernel: Tensor, unbiased: bool) -> Tensor:
    """Scaled so that the inner product of two is their CKA. Constant features give NaN."""
    centred = u_centred(kernel) if unbiased else kernel
    return centred / centred.norm(dim=(-2, -1), keepdim=True)


def cka(first: Tensor, second: Tensor) -> Tensor:
    """[a, b] between two stacks of normalised kernels."""
    return first.flatten(1) @ second.flatten(1).T


def shuffled_cka(kernels: Tensor, orders: np.ndarray) -> Tensor:
    """[order, a, b], with side b's sentences in each order. The kernels need no centring again."""
    n, on = kernels.shape[1], kernels.device
    i, j = torch.triu_indices(n, n, device=on)
    entries = kernels.flatten(1).T.contiguous()
    left = (entries[i * n + j] * (2 - (i == j).double())[:, None]).T.contiguous()
    results = []
    at_once = max(1, _ENTRIES_AT_ONCE * batch_scale() // left.numel())
    for some in torch.as_tensor(orders, device=on).split(at_once):
        places = (some.T * n).index_select(0, i).add_(some.T.index_select(0, j))
        shuffled = entries.index_select(0, places.flatten()).view(len(i), -1)
        results.append((left @ shuffled).unflatten(1, (len(some), -1)).transpose(0, 1))
    return torch.cat(results)


def contributions(kernels: Tensor) -> Tensor:
    """[sentence, a, b]: each sentence's part of the CKA. They sum to it."""
    by_sentence = kernels.transpose(0, 1)
    return by_sentence @ by_sentence.mT


def leave_one_out(parts: Tensor) -> Tensor:
    """The unbiased CKA without each sentence, exactly, from `contributions`."""
    n = len(parts)
    hsic = parts.sum(dim=0) - parts * (2 * (n - 2) / (n - 3))
    own = hsic.diagonal(dim1=1, dim2=2).sqrt()
    return hsic.div_(own[:, :, None]).div_(own[:, None, :])


def neighbour_count(n: int) -> int:
    return max(1, min(NEIGHBOURS, n // 4))


def neighbours(kernel: Tensor) -> Tensor:
    """[n, n]: 1 where a sentence is among another's nearest, by cosine."""
    cosine = kernel / kernel.diagonal().sqrt()
    nearest = cosine.fill_diagonal_(-torch.inf).topk(neighbour_count(len(kernel))).indices
    return torch.zeros(kernel.shape, device=kernel.device).scatter_(1, nearest, 1.0)


def mutual_neighbours(marks: Tensor) -> Tensor:
    """[a, b]: the share of neighbours that two sides have in common (Huh et al. 2024)."""
    n = marks.shape[1]
    return cka(marks, marks).double() / (n * neighbour_count(n))
