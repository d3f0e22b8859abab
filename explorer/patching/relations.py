"""The relation test: does a donor's subject make the target give the donor's answer?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from explorer import cache, steps
from explorer.data.relations import Fact
from explorer.errors import ExplorerError
from explorer.models import store
from explorer.models.files import ModelFiles
from explorer.patching import controls, live, prompts
from explorer.patching.live import Bridge
from explorer.similarity.maps import Map

_DONORS = {"test": 11, "other": 4}  # for each recipient, from its own group


def conditions(source: ModelFiles, target: ModelFiles, mapped: bool) -> list[str]:
    possible = {"mapped": mapped, "unmapped": source.width == target.width}
    return [c for c in ("within", "mapped", "unmapped", "random") if possible.get(c, True)]


def run(
    source: ModelFiles,
    target: ModelFiles,
    facts: Sequence[Fact],
    test_count: int,
    map: Map | None,
    seed: int,
) -> pd.DataFrame:
    """For each group of facts, condition and layer: the share of pairs whose donor ranks first.

    The first `test_count` facts are the test group; the others are there to choose a layer on.
    """
    answers = list(dict.fromkeys(fact.answer for fact in facts))
    answer_of = np.array([answers.index(fact.answer) for fact in facts])
    group_of = np.where(np.arange(len(facts)) < test_count, "test", "other")
    random, donors = np.random.default_rng(seed), []
    for own, group in zip(answer_of, group_of, strict=True):
        possible = np.flatnonzero((group_of == group) & (answer_of != own))
        if not len(possible):
            raise ExplorerError(f"The {group} facts all have one answer, so none can be a donor.")
        donors.append(random.permutation(possible)[: _DONORS[group]])

    todo = []
    for fact, chosen in zip(facts, donors, strict=True):
        arguments = (fact, [facts[donor] for donor in chosen], answers, seed)
        key = cache.key(
            "relation", source.revision, target.revision, map and map.key, repr(arguments)
        )
        todo.append(steps.Step(key, partial(_step, source, target, map, *arguments)))
    logprobs = np.concatenate(
        [step["logprobs"] for step in steps.run(todo, "Patching the facts")], axis=2
    )
    donor = np.concatenate(donors)

    frames, names = [], conditions(source, target, map is not None)
    for group in ("test", "other", "all"):
        members = (group_of == group) | (group == "all")
        rivals = np.unique(answer_of[members])
        winners = rivals[logprobs[:, :, members[donor]][..., rivals].argmax(axis=-1)]
        first = (winners == answer_of[donor[members[donor]]]).mean(axis=-1)
        index = pd.MultiIndex.from_product(
            [names, range(1, first.shape[1] + 1)], names=["condition", "layer"]
        )
        columns = {"first": first.flatten(), "chance": 1 / len(rivals), "pairs": winners.shape[-1]}
        frames.append(pd.DataFrame({"facts": group, **columns}, index=index).reset_index())
    return pd.concat(frames, ignore_index=True)


def _step(
    source: ModelFiles,
    target: ModelFiles,
    map: Map | None,
    recipient: Fact,
    donors: list[Fact],
    answers: list[str],
    seed: int,
) -> cache.Arrays:
    """Log-probabilities [condition, layer, donor, answer] in one recipient's prompt."""
    across = Bridge(store.get(source), store.get(target), map)
    within = Bridge(across.target, across.target)
    ending = "" if across.target.network.causal else f" {prompts.BLANK}"
    try:
        question = prompts.question(
            across.target, recipient.target_prompt + ending, answers, recipient.target_subject
        )
        own = [
            prompts.prompt(across.target, d.target_prompt + ending, d.target_subject, "target")
            for d in donors
        ]
        theirs = [
            prompts.prompt(across.source, d.source_prompt, d.source_subject, "source")
            for d in donors
        ]
    except ExplorerError as error:
        raise ExplorerError(f"In the fact “{recipient.id}” or one of its donors: {error}") from None
    states = across.read([live.place(prompt) for prompt in theirs])
    noise_seed = int(cache.digest(seed, recipient.id)[:8], 16)
    noise = controls.random_directions(states.mean(dim=1), len(donors), noise_seed)
    make = {
        "within": lambda: within.carry(within.read([live.place(prompt) for prompt in own])),
        "mapped": lambda: across.carry(states),
        "unmapped": lambda: replace(across, map=None).carry(states),
        "random": lambda: across.carry(noise),
    }
    names = conditions(source, target, map is not None)
    carried = torch.cat([make[name]() for name in names], dim=1)
    logprobs = live.ask(
        across, question, across.patches(carried, question.prompt.position)
    ).logprobs
    return {
        "logprobs": logprobs[1:].reshape(len(names), len(donors), -1, len(answers)).swapaxes(1, 2)
    }
