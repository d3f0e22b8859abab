"""One probe and its 50 neurons, against the published procedure."""

import statistics

import torch

import explorer
from benchmarks import harness
from benchmarks.harness import against, timed
from explorer.analyses.neurons import features, splits
from explorer.analyses.neurons.probe import train
from explorer.analyses.neurons.selection import select
from explorer.data import treebanks
from explorer.models import device, files
from tests import reference
from tests.made_up import treebank_text

# Assumed: the authors allow 5,000 and stop early. So selection alone is compared too.
PUBLISHED_STEPS = 2000


def _published_step(weight, bias, phi, states, labels, optimiser):
    """The full batch, with five subsets for the probe's gradient and five for q's."""
    q = torch.distributions.Bernoulli(logits=phi)

    def likelihood(subset):
        return -torch.nn.functional.cross_entropy((states * subset) @ weight.T + bias, labels)

    elbo = sum(map(likelihood, q.sample((5,)))) / 5 + q.entropy().sum()
    elbo = elbo + sum(likelihood(s).detach() * q.log_prob(s).sum() for s in q.sample((5,))) / 5
    optimiser.zero_grad()
    (-elbo).backward()
    optimiser.step()


def probe():
    name, source, on = harness.encoder(), "spa", device.current()
    if harness.OFFLINE:
        source = harness.SCRATCH / "made-up.conllu"
        source.write_text(treebank_text(sentences=3300))
    model = files.locate(name)
    array, words = features.word_vectors(
        model, treebanks.sample(treebanks.find(source)).sentences, model.depth
    )
    vectors, task = torch.as_tensor(array, device=on), splits.make_task(words, "Number", 0)
    (states, labels), dev = (
        (vectors[rows], torch.as_tensor(y, device=on))
        for rows, y in map(task.part, (splits.TRAIN, splits.DEV))
    )
    ours = harness.median_time(
        lambda seed: select(train(vectors, [task], seed)[0], *dev, 50), range(4)
    )
    scores = []
    whole = statistics.median(
        timed(lambda s=seed: scores.append(explorer.probe(source, "Number", name, seed=s).nmi))
        for seed in range(3)
    )
    memory = harness.peak_memory()

    parameters = [
        torch.zeros(shape, device=on, requires_grad=True) for shape in ((2, 768), (2,), (768,))
    ]
    optimiser = torch.optim.Adam(parameters, 0.01)
    step = harness.median_time(
        lambda _: _published_step(*parameters, states, labels, optimiser), range(8)
    )
    with torch.no_grad():
        choosing = sum(range(719, 769)) / 768 * timed(reference.greedy, *parameters[:2], *dev, 1)
    theirs, job = PUBLISHED_STEPS * step + choosing, "Probe and 50 neurons, Spanish Number"
    yield against(
        job,
        ours,
        "published procedure, 2,000 steps (7 steps and 1 neuron timed)",
        theirs,
        100,
        memory,
    )
    yield against(job, ours, "its selection alone, with no training", choosing, None, memory)
    yield against(
        "`explorer.probe`, which adds the control task",
        whole,
        "published procedure",
        theirs,
        100,
        memory,
    )
    row = harness.Row(
        "Spanish Number, NMI on three splits",
        ", ".join(f"{s:.3f}" for s in scores),
        goal="mean 0.70",
        met=statistics.mean(scores) >= 0.7,
    )
    row.memory = memory
    yield row
