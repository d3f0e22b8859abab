"""The concept sweep: patching the concept of many minimal pairs (appendix C.2)."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from explorer.data.pairs import Item, Marked
from explorer.engine import patching, prompts
from explorer.engine.patching import Patches, Text
from explorer.engine.routes import Map, Place, Route
from explorer.models import device, store
from explorer.models.files import ModelFiles
from explorer.models.loading import Model
from explorer.models.tokenizer import Tokens
from explorer.runtime import cache, steps

_ITEMS_PER_STEP = 20

Need = tuple[Route, Place]  # a state to inject: its route, and where it is read


def conditions(source: ModelFiles, target: ModelFiles, mapped: bool) -> list[str]:
    also = ["unmapped"] if mapped and source.width == target.width else []
    return ["within", "same", "wrong", "shuffled", *also]


def deltas(
    source: ModelFiles, target: ModelFiles, items: Sequence[Item], map: Map | None
) -> Iterator[np.ndarray]:
    """[item, condition, layer] for one run of items after another; NaN for an item left out."""
    size = _ITEMS_PER_STEP * device.batch_scale()
    groups = [items[start : start + size] for start in range(0, len(items), size)]
    todo = [
        steps.Step(
            cache.key("sweep", source.revision, target.revision, map and map.key, repr(group)),
            functools.partial(_step, source, target, group, map),
        )
        for group in groups
    ]
    return (result["deltas"] for result in steps.run(todo, "Patching the items"))


@device.work()
def _step(
    source_files: ModelFiles, target_files: ModelFiles, items: Sequence[Item], map: Map | None
) -> cache.Arrays:
    source, target = store.get_pair(source_files, target_files)
    prompts.require_target(target)
    within, across = Route(target, target), Route(source, target, map)
    names = conditions(source_files, target_files, map is not None)
    routes = [within, across, across, across, replace(across, map=None)][: len(names)]

    @functools.cache
    def place_in(model: Model, sentence: Marked) -> Place | None:
        return _place(model, model.tokenizer.encode(sentence.text), sentence)

    # What each condition injects. A state that two conditions share is run once.
    plans = {}
    for number, item in enumerate(items):
        donors = [item.target.acceptable, item.source.acceptable, item.source.unacceptable]
        donors += [item.unrelated, item.source.acceptable]
        pairs = zip(routes, donors, strict=False)
        needs = [(route, at) for route, donor in pairs if (at := place_in(route.source, donor))]
        scored = _scored(target, item.target.unacceptable)
        if scored and len(needs) == len(routes):
            plans[number] = scored, needs
    depth = len(within.layers)
    result = np.full((len(items), len(names), depth), np.nan)
    if not plans:
        return {"deltas": result}
    states, first_rows = _carried([need for _, needs in plans.values() for need in needs])

    trials, variants = [], []
    for (text, own), needs in plans.values():
        rows, unchanged = [first_rows[need] for need in needs], first_rows.get((within, own))
        # A state in place of itself changes nothing, exactly.
        distinct = [row for row in dict.fromkeys(rows) if row != unchanged] or rows[:1]
        trials.append((text, _replacements(states, distinct, depth, own[1])))
        variants.append([distinct.index(row) if row in distinct else -1 for row in rows])
    outcomes = patching.run(target.network, trials)
    for number, chosen, outcome in zip(plans, variants, outcomes, strict=True):
        totals = outcome.logprobs.sum(axis=1)
        changes = (totals[1:] - totals[0]).reshape(-1, depth)
        result[number] = np.vstack([changes, np.zeros(depth)])[chosen]
    return {"deltas": result}


def _carried(needs: Sequence[Need]) -> tuple[Tensor, dict[Need, int]]:
    """All states in one table, and each need's first row, from which its layers follow."""
    by_route: dict[Route, dict[Place, None]] = {}
    for route, place in needs:
        by_route.setdefault(route, {})[place] = None
    parts = [route.carry(route.read(list(places))) for route, places in by_route.items()]
    in_order = [(route, place) for route, places in by_route.items() for place in places]
    rows = {need: number * len(parts[0]) for number, need in enumerate(in_order)}
    return torch.cat(parts, dim=1).transpose(0, 1).flatten(0, 1), rows


def _replacements(states: Tensor, first_rows: Sequence[int], depth: int, token: int) -> Patches:
    """A variant for each state and each layer, in that order."""
    variant = np.arange(len(first_rows) * depth)
    return Patches(
        variant=variant,
        site=np.zeros_like(variant),
        layer=variant % depth + 1,
        token=np.full_like(variant, token),
        keep=np.zeros(len(variant)),
        amount=np.ones(len(variant)),
        state=np.repeat(first_rows, depth) + variant % depth,
        states=states,
    )


def _place(model: Model, tokens: Tokens, sentence: Marked) -> Place | None:
    """The concept's last token, with as much of the sentence as the model sees there."""
    position = tokens.last_of(sentence.span)
    if position is None or len(tokens) > model.max_tokens:
        return None
    return tuple(tokens.ids[: position + 1] if model.network.causal else tokens.ids), position


def _scored(model: Model, sentence: Marked) -> tuple[Text, Place] | None:
    """The sentence with all that follows the concept scored. An encoder gets that part masked."""
    tokenizer = model.tokenizer
    tokens = tokenizer.encode(sentence.text)
    if (place := _place(model, tokens, sentence)) is None:
        return None
    ids, start = tokens.ids, place[1] + 1
    rest = ids[start : len(ids) - len(tokenizer.closing)]
    if not rest:
        return None
    if model.network.causal:
        return prompts.branching(ids[:start], {0: rest}).text, place
    assert tokenizer.mask_id is not None
    hidden = ids[:start] + [tokenizer.mask_id] * len(rest) + tokenizer.closing.ids
    return prompts.masked(hidden, start + np.arange(len(rest)), np.array(rest)), place
