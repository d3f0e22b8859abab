"""The relation test: does a donor's subject make the target give the donor's answer?"""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from explorer.data import text as writing
from explorer.data.relations import Fact
from explorer.engine import asking, patching, prompts, routes
from explorer.engine.prompts import Question
from explorer.engine.routes import Map, Route
from explorer.errors import ExplorerError
from explorer.models import device, store
from explorer.models.files import ModelFiles
from explorer.runtime import cache, steps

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

    names, todo = conditions(source, target, map is not None), []
    for name, (number, chosen) in itertools.product(names, enumerate(donors)):
        fact, own = facts[number], name == "within"
        rivals = np.unique(answer_of[group_of == group_of[number]]).tolist()
        model, through = (
            (target if own else source),
            (map if name in ("mapped", "random") else None),
        )
        prompted = [
            (d.target_prompt, d.target_subject) if own else (d.source_prompt, d.source_subject)
            for d in (facts[donor] for donor in chosen)
        ]
        noise_seed = int(cache.digest(seed, fact.id)[:8], 16) if name == "random" else None
        arguments = (
            (fact.target_prompt, fact.target_subject),
            prompted,
            answers,
            rivals,
            noise_seed,
        )
        key = cache.key(
            "relation", model.revision, target.revision, through and through.key, arguments
        )
        todo.append(steps.Step(key, partial(_step, model, target, through, *arguments)))
    parts = [step["logprobs"] for step in steps.run(todo, "Patching the facts")]
    # [condition, layer, pair, answer]
    logprobs = np.stack(np.split(np.concatenate(parts, axis=1), len(names), axis=1))
    donor = np.concatenate(donors)

    frames = []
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


@device.work()
def _step(
    source: ModelFiles,
    target: ModelFiles,
    map: Map | None,
    recipient: tuple[str, str],
    donors: list[tuple[str, str]],
    answers: list[str],
    rivals: list[int],
    noise_seed: int | None,
) -> cache.Arrays:
    """Log-probabilities [layer, donor, answer]. A fact is here a prompt and its subject."""
    route = Route(*store.get_pair(source, target), map)
    has_place = route.target.network.causal or writing.blanks(recipient[0])
    ending = "" if has_place else f" {prompts.BLANK}"
    try:
        question = prompts.question(route.target, recipient[0] + ending, answers, recipient[1])
        read = [prompts.prompt(route.source, *donor, "source") for donor in donors]
    except ExplorerError as error:
        raise ExplorerError(f"In the fact “{recipient[0]}” or a donor of it: {error}") from None
    states = route.read([routes.place(prompt) for prompt in read])
    if noise_seed is not None:
        states = routes.random_directions(states.mean(dim=1), len(donors), noise_seed)
    patches = route.patches(route.carry(states), question.prompt.position)
    logprobs = _enough_to_rank(route, question, patches, rivals)
    return {"logprobs": logprobs.reshape(len(donors), -1, len(answers)).swapaxes(0, 1)}


def _enough_to_rank(
    route: Route, question: Question, patches: patching.Patches, rivals: list[int]
) -> np.ndarray:
    """[variant, answer]: exact for every answer that can come first, among `rivals` or among all.

    An answer is at most as likely as its first token. So where that token already loses to a
    one-token rival, the rest need not be run, and its log-probability stands in.
    """
    network, prompt = route.target.network, question.prompt.tokens.ids
    if not (network.causal and network.shares_rows):
        return asking.ask(route.target, question, patches).logprobs[1:]
    answers = list(question.answers.values())
    firsts = prompts.branching(prompt, {number: ids[:1] for number, ids in enumerate(answers)})
    scores = patching.run(network, [(firsts.text, patches)])[0].logprobs[1:]
    to_beat = scores[:, [r for r in rivals if len(answers[r]) == 1]].max(axis=1, initial=-np.inf)
    open_cases = {
        number: variants
        for number, ids in enumerate(answers)
        if len(ids) > 1 and len(variants := np.flatnonzero(scores[:, number] >= to_beat))
    }
    trials = [
        (prompts.branching(prompt, {0: answers[n]}).text, patches.subset(v))
        for n, v in open_cases.items()
    ]
    for (number, variants), outcome in zip(
        open_cases.items(), patching.run(network, trials), strict=True
    ):
        scores[variants, number] = outcome.logprobs[1:].sum(axis=1)
    return scores
