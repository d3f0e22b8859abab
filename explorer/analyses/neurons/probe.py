"""The latent-variable probe: a linear softmax that works on any subset of the neurons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from explorer.analyses.neurons.splits import TRAIN, Task
from explorer.runtime import progress

LEARNING_RATE = 0.01
BATCH = 256
EPOCHS = 12
FEWEST_STEPS = 200
_STEPS_PER_ROUND = 20
_AVERAGING = 0.99  # of the weights over steps, which removes most of the minibatches' noise


@dataclass(frozen=True)
class Probe:
    weight: Tensor  # [value, neuron]
    bias: Tensor
    inclusion: Tensor | None = (
        None  # each neuron's probability under q, the distribution over subsets
    )


def elbo_gradients(
    weight: Tensor, bias: Tensor, phi: Tensor, states: Tensor, labels: Tensor, subsets: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """An unbiased estimate of the gradient of equation 3 per word: E_q[log p(label | C)] + H(q).

    Axis 0 runs over independent probes. `subsets` [probe, word, neuron] holds one draw from
    q = Bernoulli(sigmoid(phi)) for each word. The gradient for phi is the score-function
    estimate, with the other words' mean as the baseline.
    """
    words = labels.shape[1]
    seen = states * subsets
    log_p = torch.baddbmm(bias[:, :, None], weight, seen.mT).log_softmax(dim=1)
    likelihood = log_p.gather(1, labels[:, None])
    error = -log_p.exp()
    error.scatter_add_(1, labels[:, None], torch.ones_like(likelihood))
    advantage = (likelihood - likelihood.mean(dim=2, keepdim=True)) / (words - 1)
    inclusion = phi.sigmoid()
    entropy_gradient = -phi * inclusion * (1 - inclusion)
    # The advantages sum to zero, so the score's constant term, -inclusion, drops out.
    return error @ seen / words, error.mean(dim=2), (advantage @ subsets)[:, 0] + entropy_gradient


def train(vectors: Tensor, tasks: Sequence[Task], seed: int) -> list[Probe]:
    """One probe a task. A GPU trains them all at once; on a CPU one already fills the cores."""
    groups = [[task] for task in tasks] if vectors.is_cpu or not tasks else [list(tasks)]
    return [probe for group in groups for probe in train_together(vectors, group, seed)]


def train_together(vectors: Tensor, tasks: Sequence[Task], seed: int) -> list[Probe]:
    """All probes use the same random draws, so each comes out as if it were trained alone."""
    on, width = vectors.device, vectors.shape[1]
    classes = torch.tensor([len(task.values) for task in tasks], device=on)
    words, labels, sizes = _padded([task.part(TRAIN) for task in tasks], on)
    weight = torch.zeros(len(tasks), int(classes.max()), width, device=on)
    bias = torch.where(torch.arange(weight.shape[1], device=on) < classes[:, None], 0.0, -1e4)
    phi = torch.zeros(len(tasks), width, device=on)
    parameters = [weight, bias, phi]
    averages = [parameter.clone() for parameter in parameters]
    optimiser = torch.optim.Adam(parameters, LEARNING_RATE, maximize=True, fused=True)

    # Drawn on the host, so that every device sees the same numbers. A step reads its subsets'
    # noise from a random place in a pool, because drawing it would take longer than the step.
    random = np.random.RandomState(seed)
    pool = torch.as_tensor(random.random_sample(4 * BATCH * width + 1)).float().to(on)
    subsets = torch.empty(len(tasks), BATCH, width, device=on)

    def step(number: int) -> None:
        picks = (torch.as_tensor(random.random_sample(BATCH)) * sizes[:, None]).long().to(on)
        start = random.randint(len(pool) - BATCH * width)
        noise = pool[start : start + BATCH * width].view(BATCH, width)
        torch.lt(noise, phi.sigmoid()[:, None], out=subsets)
        states = vectors.index_select(0, words.gather(1, picks).flatten()).view_as(subsets)
        gradients = elbo_gradients(weight, bias, phi, states, labels.gather(1, picks), subsets)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        optimiser.step()
        for average, parameter in zip(averages, parameters, strict=True):
            average.lerp_(parameter, (1 - _AVERAGING) / (1 - _AVERAGING**number))

    last_round = (sizes * EPOCHS // BATCH).clamp(min=FEWEST_STEPS) // _STEPS_PER_ROUND - 1
    probes = {}
    for done in progress.track(range(int(last_round.max()) + 1), "Training the probe"):
        for number in range(1, _STEPS_PER_ROUND + 1):
            step(done * _STEPS_PER_ROUND + number)
        for t in (last_round == done).nonzero().flatten().tolist():
            count = len(tasks[t].values)
            mean_weight, mean_bias, mean_phi = (average[t].clone() for average in averages)
            probes[t] = Probe(mean_weight[:count], mean_bias[:count], mean_phi.sigmoid())
    return [probes[t] for t in range(len(tasks))]


def _padded(
    parts: list[tuple[np.ndarray, np.ndarray]], on: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    words, labels = (
        torch.nn.utils.rnn.pad_sequence([torch.as_tensor(a) for a in column], batch_first=True)
        for column in zip(*parts, strict=True)
    )
    return words.to(on), labels.to(on), torch.tensor([len(rows) for rows, _ in parts])
