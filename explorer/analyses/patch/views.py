"""Where a patch acts, what it makes the target say, and which heads carry it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from explorer.analyses.patch.attribution import Attribution
from explorer.analyses.patch.request import Continuation, Heads, PatchGrid
from explorer.analyses.patch.result import ContinuationResult, HeadsResult, PatchGridResult
from explorer.analyses.patch.run import Run
from explorer.analyses.patch.work import STRENGTHS
from explorer.engine import asking, generation, prompts
from explorer.engine.patching import Patches
from explorer.errors import ExplorerError
from explorer.models import transformer_lens
from explorer.runtime import cache, progress

_ROWS = {"token": "Patched token", "source_layer": "Source layer", "strength": "Strength"}
_MOST_GRID_TOKENS = 64

_last_lens = lru_cache(maxsize=1)(transformer_lens.load)


def patch_grid(request: PatchGrid, run: Run) -> PatchGridResult:
    route, question, over = run.route, run.question, request.over
    ids, position = question.prompt.tokens.ids, question.prompt.position
    if over == "token" and len(ids) > _MOST_GRID_TOKENS:
        raise ExplorerError(f"The token map takes prompts of up to {_MOST_GRID_TOKENS} tokens.")
    source_depth = route.source.network.depth
    if over == "token":
        steps = np.arange(len(ids))
        labels = [
            f"{route.target.tokenizer.show(token).strip()} · {i}" for i, token in enumerate(ids)
        ]
    else:
        steps = np.array(STRENGTHS) if over == "strength" else np.arange(1, source_depth + 1)
        labels = [f"{step:g}" for step in steps]

    def measure(state: Tensor) -> np.ndarray:
        """[log-probability or effect, step, layer] for one state [source layer, 1, channel]."""
        if over == "source_layer":
            patches = route.patches(state[1:, 0].expand(len(route.layers), -1, -1), position)
        else:
            carried = route.carry(state).expand(-1, len(steps), -1)
            patches = (
                route.patches(carried, steps)
                if over == "token"
                else route.patches(carried, position, steps)
            )
        logprobs = asking.ask(route.target, question, patches).logprobs
        both = np.stack([logprobs[1:, 0], asking.effect(logprobs[1:], logprobs[0])[:, 0]])
        return both.reshape(2, len(steps), -1)

    measured = {}
    with run.on_device() as conditions:
        for name, states in conditions.items():
            each = progress.track(states.split(1, dim=1), "Running the patch and its controls")
            measured[name] = np.stack([measure(state) for state in each])
    step, layer = np.indices(measured["patched"].shape[2:]).reshape(2, -1)
    table = pd.concat(
        [
            pd.DataFrame(
                {
                    "condition": name,
                    "layer": layer + 1,
                    over: steps[step],
                    "label": np.array(labels)[step],
                    "logprob": values[:, 0].mean(axis=0).flatten(),
                    "effect": values[:, 1].mean(axis=0).flatten(),
                }
            )
            for name, values in measured.items()
        ],
        ignore_index=True,
    )
    if over == "token":
        table["word"] = np.array(prompts.token_names(question.prompt))[table["token"]]
    return PatchGridResult.of(
        table,
        run.notes,
        **run.entries({name: values[:, 1] for name, values in measured.items()}),
        axes={"layer": "Patched layer", "row": _ROWS[over], "value": "Effect (nats)"},
    )


def continuation(request: Continuation, run: Run) -> ContinuationResult:
    route, asked = run.route, run.question.prompt
    if not route.target.network.causal:
        raise ExplorerError(f"{route.target.label} fills in blanks; it does not continue a text.")
    with run.on_device() as states:
        names = [name for name, values in states.items() for _ in range(values.shape[1])]
        every = route.patches(route.carry(torch.cat(list(states.values()), dim=1)), asked.position)
        chosen = every.subset(np.arange(len(names)) * len(route.layers) + request.layer - 1)
        patches = replace(chosen, variant=chosen.variant + 1)  # the first text has none
        texts = generation.greedy(
            route.target, asked.tokens.ids, patches, 1 + len(names), request.length
        )
    table = pd.DataFrame({"condition": ["baseline", *names], "text": texts})
    return ContinuationResult.of(table, run.notes, **run.entries({}))


def heads(request: Heads, run: Run) -> HeadsResult:
    route, asked = run.route, run.question.prompt
    if not route.target.network.causal:
        raise ExplorerError("The heads view needs a causal target, such as Goldfish or GPT-2.")
    first, *rivals = (ids[0] for ids in run.question.answers.values())
    if first in rivals:
        raise ExplorerError("The heads view compares first tokens, and two answers share theirs.")

    def patches_for(state: Tensor) -> Patches:
        every = route.patches(route.carry(state), asked.position)
        return every.subset(np.array([request.layer - 1]))

    with cache.only_thread_on("lens"):  # its hooks are state of the model
        lens = _last_lens(route.target.files)
        with run.on_device() as conditions:
            parts = Attribution(
                lens, route.target, asked.tokens.ids, [first, *set(rivals)], request.site
            )
            changes = {
                name: np.stack(
                    [
                        parts.change(patches_for(s))
                        for s in progress.track(states.split(1, dim=1), "Running")
                    ]
                )
                for name, states in conditions.items()
            }
    block, head = np.indices(parts.before.shape).reshape(2, -1)
    places = {
        "layer": block + 1,
        "head": head,
        "label": head.astype(str),
        "before": parts.before.flatten(),
    }
    frames = [
        pd.DataFrame({"condition": name, **places, "effect": values.mean(axis=0).flatten()})
        for name, values in changes.items()
    ]
    axes = {
        "layer": "Layer of the head",
        "row": "Head",
        "value": "Change in direct contribution (nats)",
    }
    return HeadsResult.of(
        pd.concat(frames, ignore_index=True), run.notes, **run.entries(changes), axes=axes
    )
