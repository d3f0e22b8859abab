"""Where a patch acts, and what it makes the target say."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.patch_setup import Setup
from explorer.api.result import Result
from explorer.data.cues import Word
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings
from explorer.runtime import progress
from explorer.verdicts import Verdict

if TYPE_CHECKING:
    from torch import Tensor

GRIDS = {"token": "Patched token", "source_layer": "Source layer", "strength": "Strength"}
STRENGTHS = (-1, -0.5, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
_MOST_GRID_TOKENS = 64


@Analysis
def patch_grid(
    source_model: Name,
    source_prompt: str,
    target_model: Name,
    target_prompt: str,
    answers: Sequence[str],
    *,
    mode: str = "add",
    strength: float = 1.0,
    source_word: str | int | None = None,
    target_word: str | int | None = None,
    source_language: str | None = None,
    controls: int = 5,
    map: Result | None = None,
    seed: int = 0,
    site: str = "residual",
    span: int = 1,
    over: str = "token",
    cue: Word | Sequence[Word] | None = None,
    control: str = "cue",
    alternatives: Sequence[str] = (),
) -> Plan:
    """The first answer's effect for each target layer and each token, source layer or strength."""
    setup = Setup.among(locals())
    require_choice("over", over, GRIDS)
    if over == "source_layer" and map is not None:
        raise ExplorerError("A map joins each layer to one other. Turn it off to cross the layers.")
    return Plan(lambda: _grid(setup, over), setup.models, setup.data)


def _grid(setup: Setup, over: str) -> Findings:
    from explorer.patching import live

    bridge, question = setup.bridge, setup.question
    ids, position = question.prompt.tokens.ids, question.prompt.position
    if over == "token" and len(ids) > _MOST_GRID_TOKENS:
        raise ExplorerError(f"The token map takes prompts of up to {_MOST_GRID_TOKENS} tokens.")
    source_depth = bridge.source.network.depth
    if over == "token":
        steps = np.arange(len(ids))
        labels = [
            f"{bridge.target.tokenizer.show(token).strip()} · {i}" for i, token in enumerate(ids)
        ]
    else:
        steps = np.array(STRENGTHS) if over == "strength" else np.arange(1, source_depth + 1)
        labels = [f"{step:g}" for step in steps]

    def measure(state: "Tensor") -> np.ndarray:
        """[log-probability or effect, step, layer] for one state [source layer, 1, channel]."""
        if over == "source_layer":
            patches = bridge.patches(state[1:, 0].expand(len(bridge.layers), -1, -1), position)
        else:
            carried = bridge.carry(state).expand(-1, len(steps), -1)
            patches = (
                bridge.patches(carried, steps)
                if over == "token"
                else bridge.patches(carried, position, steps)
            )
        logprobs = live.ask(bridge, question, patches).logprobs
        both = np.stack([logprobs[1:, 0], live.effect(logprobs[1:], logprobs[0])[:, 0]])
        return both.reshape(2, len(steps), -1)

    measured = {}
    with setup.in_one_go():
        for name, states in setup.states.items():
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
    best = table.iloc[int(measured["patched"][0, 1].argmax())]
    verdict = setup.test.judge({name: values[:, 1] for name, values in measured.items()}).after(
        f"The largest effect on “{next(iter(question.answers))}” is {best['effect']:z.2f} nats, at "
        f"layer {best['layer']} ({GRIDS[over].lower()}: {best['label']})."
    )
    axes = {"layer": "Patched layer", "row": GRIDS[over], "value": "Effect (nats)"}
    what = f"The first answer's effect by layer and {GRIDS[over].lower()}."
    return setup.findings(table, verdict, what, axes=axes)


@Analysis
def continuation(
    source_model: Name,
    source_prompt: str,
    target_model: Name,
    target_prompt: str,
    answers: Sequence[str],
    *,
    mode: str = "add",
    strength: float = 1.0,
    source_word: str | int | None = None,
    target_word: str | int | None = None,
    source_language: str | None = None,
    controls: int = 1,
    map: Result | None = None,
    seed: int = 0,
    site: str = "residual",
    span: int = 1,
    layer: int = 1,
    length: int = 12,
    cue: Word | Sequence[Word] | None = None,
    control: str = "cue",
    alternatives: Sequence[str] = (),
) -> Plan:
    """The target's greedy continuation: unpatched, patched at one layer, and with a control."""
    setup = Setup.among(locals())
    require_count("layer", layer, 1, setup.models[1].depth)
    require_count("length", length, 1, 64)

    def compute() -> Findings:
        import torch

        from explorer.patching import live

        with setup.in_one_go() as bridge:
            states = setup.states
            carried = bridge.carry(torch.cat(list(states.values()), dim=1))
            texts = live.continuations(bridge, setup.question.prompt, carried, layer, length)
        names = [
            "baseline",
            *(name for name, values in states.items() for _ in range(values.shape[1])),
        ]
        changed = texts[1] != texts[0]
        verdict = f"The patch {'changes' if changed else 'does not change'} the continuation."
        if others := texts[2:]:
            verdict += (
                f" With {setup.test.name(setup.kind)}, it changes in "
                f"{sum(text != texts[0] for text in others)} of {len(others)} draws"
                f"{f', and in {others.count(texts[1])} to the same text' * changed}. "
                "This is no test."
            )
        table = pd.DataFrame({"condition": names, "text": texts})
        what = f"Greedy continuation, patched at layer {layer}."
        return setup.findings(table, Verdict(verdict, None), what)

    return Plan(compute, setup.models, setup.data)
