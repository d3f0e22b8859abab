"""Probing a treebank, and many treebanks with one model: what the atlas is built from."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from explorer.analyses.neurons import features, probe, selection
from explorer.analyses.neurons.atlas import Entry, Study
from explorer.analyses.neurons.probe import Probe
from explorer.analyses.neurons.splits import DEV, TEST, TRAIN, Task, make_task
from explorer.data import treebanks
from explorer.data.treebanks import Treebank
from explorer.models import device
from explorer.models.files import ModelFiles
from explorer.runtime import cache, limits, progress, settings, steps

_RANDOM_ORDERS = 10
_RANDOM_SETS = 99

Second = Literal["other split", "control"] | None


def run(
    files: ModelFiles,
    sources: dict[str, Treebank],
    categories: Sequence[str],
    *,
    layer: int,
    k: int,
    seed: int,
    second: Second = "other split",
    transfer: bool = False,
    donors: Sequence[Entry] = (),
) -> Study:
    """Each probe gets a `second` one: on another split, on shuffled labels ("control"), or none.

    With `transfer`, each probe is also tried on the other treebanks' neurons, and on `donors`'.
    """
    described = {name: treebank.describe() for name, treebank in sources.items()}
    keys = {
        name: cache.key(
            "probes", files.revision, about["sha256"], categories, layer, k, seed, second
        )
        for name, about in described.items()
    }
    work = partial(_probe_treebank, files, categories, layer, k, seed, second)
    todo = [steps.Step(keys[name], partial(work, source)) for name, source in sources.items()]
    results = dict(zip(sources, steps.run(todo, f"Probing {files.label}"), strict=True))
    entries: list[Entry] = []
    for name, result in results.items():
        described[name] |= cache.from_array(result["counts"])
        entries += [{"language": name, **entry} for entry in cache.from_array(result["entries"])]

    if transfer:
        every = [*entries, *donors]
        neurons = {
            category: {e["language"]: e["neurons"] for e in every if e["category"] == category}
            for category in categories
        }
        todo = [
            steps.Step(
                cache.key("transfer", keys[name], neurons),
                partial(_transfer, files, source, layer, seed, results[name], neurons),
            )
            for name, source in sources.items()
        ]
        for name, result in zip(sources, steps.run(todo, "Trying others' neurons"), strict=True):
            scores = cache.from_array(result["scores"])
            for entry in entries:
                if entry["language"] == name:
                    entry.update(scores[entry["category"]])
    return Study(
        files.name,
        files.revision,
        settings.precision(),
        layer,
        files.width,
        k,
        seed,
        limits.TREEBANK_WORDS,
        described,
        entries,
    )


def _probe_treebank(
    files: ModelFiles,
    categories: Sequence[str],
    layer: int,
    k: int,
    seed: int,
    second: Second,
    treebank: Treebank,
) -> cache.Arrays:
    sample = treebanks.sample(treebank)
    sentences = sample.sentences
    array, words = features.word_vectors(files, sentences, layer)
    counts = {
        "sentences": len(sentences),
        "words": sum(len(sentence.words) for sentence in sentences),
        "capped": sample.capped,
        "without_tokens": sum(bool(w.labels) for s in sentences for w in s.words) - len(words),
    }
    tasks: dict[tuple[str, str], Task] = {}
    for category in categories:
        if task := make_task(words, category, seed):
            tasks[category, "main"] = task
            if second == "control":
                tasks[category, "control"] = task.with_shuffled_labels(seed)
            elif second and (other := make_task(words, category, (seed + 1) % limits.SEED)):
                tasks[category, "other split"] = other

    return _probed(array, tasks, k, seed, second) | {"counts": cache.as_array(counts)}


@device.work()
def _probed(
    array: np.ndarray, tasks: dict[tuple[str, str], Task], k: int, seed: int, second: Second
) -> cache.Arrays:
    """`tasks` are by category and role: "main", or what the second probe is for."""
    vectors = torch.as_tensor(array, device=device.current())
    entries: dict[str, Entry] = {}
    arrays: cache.Arrays = {}
    probes = probe.train(vectors, list(tasks.values()), seed)
    each = progress.track(probes, "Choosing neurons")
    for ((category, role), task), trained in zip(tasks.items(), each, strict=True):
        neurons = selection.select(trained, *_part(vectors, task, DEV), k)
        test = _part(vectors, task, TEST)
        if role == "other split":
            entries[category]["other_split"] = neurons
        elif role == "control":
            entries[category] |= _curves("control_", trained, *test, [neurons])
            entries[category]["control_neurons"] = neurons
        else:
            orders = _random_sets(_RANDOM_ORDERS, k, vectors.shape[1], seed)
            entries[category] = {
                "category": category,
                "values": task.values,
                "tokens": [int((task.split == split).sum()) for split in (TRAIN, DEV, TEST)],
                "majority": round(float(test[1].bincount().max() / len(test[1])), 4),
                "neurons": neurons,
                **_curves("", trained, *test, [neurons]),
                **_curves("random_", trained, *test, orders),
            }
            if second == "control":
                sets = _random_sets(_RANDOM_SETS, k, vectors.shape[1], seed)
                entries[category]["random_sets"] = _rounded(_nmi_with(trained, *test, sets))
            arrays[f"{category} weight"] = trained.weight.cpu().numpy()
            arrays[f"{category} bias"] = trained.bias.cpu().numpy()
    return arrays | {"entries": cache.as_array(list(entries.values()))}


@device.work()
def _transfer(
    files: ModelFiles,
    treebank: Treebank,
    layer: int,
    seed: int,
    probes: cache.Arrays,
    neurons: dict[str, dict[str, list[int]]],
) -> cache.Arrays:
    array, words = features.word_vectors(files, treebanks.sample(treebank).sentences, layer)
    on = device.current()
    vectors, scores = torch.as_tensor(array, device=on), {}
    for category, donors in neurons.items():
        if not (task := make_task(words, category, seed)):
            continue
        weight, bias = (
            torch.tensor(probes[f"{category} {p}"], device=on) for p in ("weight", "bias")
        )
        states, labels = _part(vectors, task, TEST)
        sets = list(donors.values())
        sets += _random_sets(_RANDOM_SETS, len(sets[0]), vectors.shape[1], seed)
        nmi = _nmi_with(Probe(weight, bias), states, labels, sets)
        theirs, random = nmi.split([len(donors), _RANDOM_SETS])
        scores[category] = {
            "transfer": dict(zip(donors, _rounded(theirs), strict=True)),
            "transfer_random": _rounded(torch.stack([random.mean(), random.quantile(0.95)])),
        }
    return {"scores": cache.as_array(scores)}


def _nmi_with(trained: Probe, states: Tensor, labels: Tensor, sets: list[list[int]]) -> Tensor:
    chosen = torch.tensor(sets, device=states.device)
    return selection.nmi(selection.logits_with(trained, states, chosen), labels)


def _part(vectors: Tensor, task: Task, split: int) -> tuple[Tensor, Tensor]:
    words, labels = (torch.as_tensor(array, device=vectors.device) for array in task.part(split))
    return vectors[words], labels


def _curves(
    prefix: str, trained: Probe, states: Tensor, labels: Tensor, orders: list[list[int]]
) -> dict[str, list[float]]:
    """NMI and accuracy against k, averaged over orders of neurons."""
    nmi, accuracy = [], []
    for order in orders:
        logits = selection.logits_by_k(trained, states, torch.tensor(order, device=states.device))
        nmi.append(selection.nmi(logits, labels))
        accuracy.append(selection.accuracy(logits, labels))
    return {
        f"{prefix}nmi": _rounded(torch.stack(nmi).mean(dim=0)),
        f"{prefix}accuracy": _rounded(torch.stack(accuracy).mean(dim=0)),
    }


def _random_sets(count: int, k: int, width: int, seed: int) -> list[list[int]]:
    random = np.random.RandomState(seed)
    return [random.permutation(width)[:k].tolist() for _ in range(count)]


def _rounded(values: Tensor) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
