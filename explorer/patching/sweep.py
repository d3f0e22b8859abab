"""The concept sweep: patching the concept of many minimal pairs (appendix C.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from explorer import cache, steps
from explorer.data.pairs import Item, Marked
from explorer.models import device, store
from explorer.models.files import ModelFiles
from explorer.models.loading import Model
from explorer.patching import engine, prompts
from explorer.patching.engine import Text
from explorer.patching.live import Bridge
from explorer.similarity.maps import Map

_ITEMS_PER_STEP = 20

Place = tuple[tuple[int, ...], int]


def conditions(source: ModelFiles, target: ModelFiles, mapped: bool) -> list[str]:
    also = ["unmapped"] if mapped and source.width == target.width else []
    return ["within", "same", "wrong", "shuffled", *also]


def deltas(
    source: ModelFiles, target: ModelFiles, items: Sequence[Item], map: Map | None
) -> Iterator[np.ndarray]:
    """[item, condition, layer] for one run of items after another; NaN for an item left out."""
    size = _ITEMS_PER_STEP * min(10, device.batch_scale())
    groups = [items[start : start + size] for start in range(0, len(items), size)]
    todo = [
        steps.Step(
            cache.key("sweep", source.revision, target.revision, map and map.key, repr(group)),
            partial(_step, source, target, group, map),
        )
        for group in groups
    ]
    return (result["deltas"] for result in steps.run(todo, "Patching the items"))


def _step(
    source_files: ModelFiles, target_files: ModelFiles, items: Sequence[Item], map: Map | None
) -> cache.Arrays:
    source, target = store.get(source_files), store.get(target_files)
    prompts.require_target(target)
    within, across = Bridge(target, target), Bridge(source, target, map)
    names = conditions(source_files, target_files, map is not None)
    routes = [within, across, across, across, replace(across, map=None)][: len(names)]

    # What each condition injects. A state that two conditions share is run once.
    plans = {}
    for number, item in enumerate(items):
        donors = [item.target.acceptable, item.source.acceptable, item.source.unacceptable]
        donors += [item.unrelated, item.source.acceptable]
        places = [_place(route.source, donor) for route, donor in zip(routes, donors, strict=False)]
        scored = _scored(target, item.target.unacceptable)
        if scored and None not in places:
            plans[number] = scored, list(zip(routes, places, strict=True))
    carried = _carried([wanted for _, needs in plans.values() for wanted in needs])

    trials, variants = [], []
    for (text, own), needs in plans.values():
        # A state in place of itself changes nothing, exactly.
        distinct = [need for need in dict.fromkeys(needs) if need != (within, own)] or needs[:1]
        states = torch.stack([carried[need] for need in distinct], dim=1)
        trials.append((text, within.patches(states, own[1])))
        variants.append([distinct.index(need) if need in distinct else -1 for need in needs])
    depth = len(within.layers)
    result = np.full((len(items), len(names), depth), np.nan)
    outcomes = engine.run(target.network, trials)
    for number, chosen, outcome in zip(plans, variants, outcomes, strict=True):
        totals = outcome.logprobs.sum(axis=1)
        changes = (totals[1:] - totals[0]).reshape(-1, depth)
        result[number] = np.vstack([changes, np.zeros(depth)])[chosen]
    return {"deltas": result}


def _carried(
    needs: Sequence[tuple[Bridge, Place | None]],
) -> dict[tuple[Bridge, Place | None], Tensor]:
    found: dict[tuple[Bridge, Place | None], Tensor] = {}
    for route in dict.fromkeys(route for route, _ in needs):
        places = list(dict.fromkeys(place for other, place in needs if other == route and place))
        states = route.carry(route.read(places)).unbind(dim=1)
        found |= {(route, place): state for place, state in zip(places, states, strict=True)}
    return found


def _place(model: Model, sentence: Marked) -> Place | None:
    """The concept's last token, with as much of the sentence as the model sees there."""
    tokens = model.tokenizer.encode(sentence.text)
    position = tokens.last_of(sentence.span)
    if position is None or len(tokens) > model.max_tokens:
        return None
    return tuple(tokens.ids[: position + 1] if model.network.causal else tokens.ids), position


def _scored(model: Model, sentence: Marked) -> tuple[Text, Place] | None:
    """The sentence with all that follows the concept scored. An encoder gets that part masked."""
    place, tokenizer = _place(model, sentence), model.tokenizer
    if place is None:
        return None
    ids, start = tokenizer.encode(sentence.text).ids, place[1] + 1
    rest = ids[start : len(ids) - len(tokenizer.closing)]
    if not rest:
        return None
    if model.network.causal:
        return prompts.branching(ids[:start], {0: rest}).text, place
    assert tokenizer.mask_id is not None
    hidden = ids[:start] + [tokenizer.mask_id] * len(rest) + tokenizer.closing.ids
    return prompts.masked(hidden, start + np.arange(len(rest)), np.array(rest)), place
