"""Greedy selection of the most informative neurons (equation 1), and a probe's scores."""

import torch
from torch import Tensor

from explorer.analyses.neurons.probe import Probe


def select(probe: Probe, states: Tensor, labels: Tensor, k: int) -> list[int]:
    """Add, k times, the neuron that most raises the log-likelihood of these words.

    Adding neuron j multiplies each class's odds by exp(state_j * weight_j), which never changes.
    So one batched product of those factors with the running probabilities scores all candidates.
    """
    factors = states[:, None, :] * probe.weight  # [word, value, neuron]
    factors -= factors.amax(dim=1, keepdim=True)
    words = torch.arange(len(labels), device=labels.device)
    own = factors[words, labels].sum(dim=0)
    factors.clamp_(min=-80).exp_()
    logits = probe.bias.expand(len(states), -1).clone()
    totals = torch.empty_like(states)
    chosen: list[int] = []
    for _ in range(k):
        running = logits.softmax(dim=1)
        torch.mul(factors[:, 0], running[:, :1], out=totals)
        for value in range(1, factors.shape[1]):
            totals.addcmul_(factors[:, value], running[:, value, None])
        gains = own - totals.log_().sum(dim=0)
        gains[chosen] = -torch.inf
        best = int(gains.argmax())
        chosen.append(best)
        logits += states[:, best, None] * probe.weight[:, best]
    return chosen


def logits_by_k(probe: Probe, states: Tensor, neurons: Tensor) -> Tensor:
    """[k, value, word] with the first 1, 2, ... of the neurons, and all others zeroed."""
    terms = states.T[neurons, None, :] * probe.weight.T[neurons, :, None]
    return terms.cumsum(dim=0) + probe.bias[:, None]


def logits_with(probe: Probe, states: Tensor, sets: Tensor) -> Tensor:
    """[set, value, word] for each set of neurons [set, k]."""
    kept = torch.zeros(len(sets), states.shape[1], device=states.device).scatter_(1, sets, 1.0)
    return (kept[:, None] * probe.weight) @ states.T + probe.bias[:, None]


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.max(dim=-2).indices == labels).float().mean(dim=-1)


def nmi(logits: Tensor, labels: Tensor) -> Tensor:
    """Normalised mutual information: 1 - cross-entropy / the labels' entropy."""
    words = torch.arange(len(labels), device=labels.device)
    cross_entropy = -logits.log_softmax(dim=-2)[..., labels, words].mean(dim=-1)
    return 1 - cross_entropy / torch.special.entr(labels.bincount() / len(labels)).sum()
