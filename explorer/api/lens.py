"""TransformerLens: a bridge for notebooks, and the attention heads' part in a patch."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.patch_setup import Setup
from explorer.api.result import Result
from explorer.data.cues import Word
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.models.files import ModelFiles
from explorer.runtime import cache

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.engine.patching import Patches


def to_lens(model: Name) -> Any:
    """A TransformerBridge around a fresh copy of the model, with its weights unprocessed."""
    return _bridge(analysis.locate(model)[0])


def _bridge(files: ModelFiles) -> Any:
    from explorer.models import device, loading, tokenizer

    module = loading.load_module(files)[0]
    with cache.only_thread_on("transformers"):
        from transformer_lens.model_bridge import TransformerBridge

        words = tokenizer.load_pretrained(files.folder, add_bos_token=True)
        try:
            return TransformerBridge.boot_transformers(
                str(files.folder),
                hf_model=module.to(device.current()),
                tokenizer=words,
                device=device.current(),
            )
        except (ValueError, KeyError, AttributeError, NotImplementedError) as error:
            raise ExplorerError(f"TransformerLens cannot load {files.label}.") from error


_last_bridge = lru_cache(maxsize=1)(_bridge)


@Analysis
def heads(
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
    layer: int = 1,
    cue: Word | Sequence[Word] | None = None,
    control: str = "cue",
    alternatives: Sequence[str] = (),
) -> Plan:
    """How a patch at one layer changes each head's direct contribution to the log-odds."""
    setup = Setup.among(locals())
    require_count("layer", layer, 1, setup.models[1].depth)
    return Plan(lambda: _heads(setup, layer), setup.models, setup.data)


def _heads(setup: Setup, layer: int) -> Findings:
    from explorer.patching.attribution import Attribution

    bridge, question = setup.bridge, setup.question
    if not bridge.target.network.causal:
        raise ExplorerError("The heads view needs a causal target, such as Goldfish or GPT-2.")
    first, *rivals = (ids[0] for ids in question.answers.values())
    if first in rivals:
        raise ExplorerError("The heads view compares first tokens, and two answers share theirs.")

    def patches_for(state: "Tensor") -> "Patches":
        return bridge.patches(bridge.carry(state), question.prompt.position).subset(
            np.array([layer - 1])
        )

    with setup.in_one_go():
        conditions = setup.states
    with cache.only_thread_on("lens"):  # its hooks are state of the model
        lens, ids = _last_bridge(setup.models[1]), question.prompt.tokens.ids
        run = Attribution(lens, bridge.target, ids, [first, *set(rivals)], setup.site)
        changes = {
            name: np.stack([run.change(patches_for(state)) for state in states.split(1, dim=1)])
            for name, states in conditions.items()
        }
    block, head = np.indices(changes["patched"].shape[1:]).reshape(2, -1)
    places = {
        "layer": block + 1,
        "head": head,
        "label": head.astype(str),
        "before": run.before.flatten(),
    }
    frames = [
        pd.DataFrame({"condition": name, **places, "effect": v.mean(axis=0).flatten()})
        for name, v in changes.items()
    ]
    best = frames[0].loc[frames[0]["effect"].idxmax()]
    verdict = setup.test.judge(changes).after(
        f"With the patch at layer {layer}, head {best['head']} of layer {best['layer']} adds most "
        f"to the log-odds of “{next(iter(question.answers))}”: {best['effect']:z.2f} nats."
    )
    axes = {
        "layer": "Layer of the head",
        "row": "Head",
        "value": "Change in direct contribution (nats)",
    }
    what = (
        "Change in each head's direct contribution to the log-odds of the first answer's first "
        f"token, for a patch at layer {layer}."
    )
    return setup.findings(pd.concat(frames, ignore_index=True), verdict, what, axes=axes)
