"""Live patching."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from explorer import stats
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.compare import headline
from explorer.api.patch_setup import Setup
from explorer.api.result import Result
from explorer.data.cues import Word
from explorer.data.text import counterpart, is_word, normalise
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.figures.patching import CONTROL_NAMES
from explorer.runtime import limits
from explorer.words import patching as words

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.engine.patching import Outcome
    from explorer.patching.live import Answered

_NEXT_TOKENS = 5
_LIKELY, _FAR_LIKELIER = 0.05, 5


@Analysis
def patch(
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
    controls: int = 39,
    map: Result | None = None,
    seed: int = 0,
    site: str = "residual",
    span: int = 1,
    contrast: str | None = None,
    random: int = 0,
    permuted: int = 0,
    cue: Word | Sequence[Word] | None = None,
    control: str = "cue",
    alternatives: Sequence[str] = (),
) -> Plan:
    """Patch the source's state into the target, one layer at a time, and score the answers.

    The first answer is the one that the source should favour. `.p` ranks its largest effect over
    the layers among those of `controls` prompts that have other words in the place of `cue`: your
    `alternatives`, or words of the source language. `control="unrelated"` ranks it among states of
    unrelated sentences instead. `.passed` says whether it beats every control that was run.
    """
    setup = Setup.among(locals())
    require_count("random", random, 0, limits.CONTROLS)
    require_count("permuted", permuted, 0, limits.CONTROLS)
    return Plan(lambda: _patch(setup, contrast, random, permuted), setup.models, setup.data)


def _patch(setup: Setup, contrast: str | None, random: int, permuted: int) -> Findings:
    import torch

    from explorer.patching import live

    with setup.in_one_go() as bridge:
        question, depth = setup.question, len(bridge.layers)
        carried = _conditions(setup, contrast, random, permuted)
        patches = bridge.patches(torch.cat(list(carried.values()), dim=1), question.prompt.position)
        outcome = live.ask(bridge, question, patches, _NEXT_TOKENS, ranked=depth)
    baseline = outcome.logprobs[0]
    ends = np.cumsum([states.shape[1] for states in carried.values()])
    draws = np.split(outcome.logprobs[1:].reshape(ends[-1], depth, -1), ends[:-1])
    # Each is [draw, layer, answer].
    logprobs = {"baseline": np.tile(baseline, (1, depth, 1))}
    logprobs |= zip(carried, draws, strict=True)

    effects = {name: live.effect(values, baseline)[..., 0] for name, values in logprobs.items()}
    own = effects["patched"][0]
    p_values = {
        name: float(stats.rank_p(own.max(), effects[name].max(axis=1)))
        for name in CONTROL_NAMES
        if name in effects
    }
    tables = {"tokens": _tokens(setup), "next_tokens": _next_tokens(setup, outcome)}
    control = np.quantile(effects[setup.kind], 0.95, axis=0) if setup.controls else np.nan
    tables["headline"] = headline(bridge.layers, own, control)
    table, answers = _table(setup, logprobs), list(question.answers)
    test = replace(setup.test, overshadowing=_overshadowing(setup, outcome, int(own.argmax()) + 1))
    return setup.findings(
        table,
        test.judge(effects).after(*words.curve(table, answers[0])),
        "Activation patching, one layer at a time.",
        tables,
        answers=answers,
        best_layer=int(own.argmax()) + 1,
        effect=float(own.max()),
        p=p_values[setup.kind] if setup.controls else None,
        p_values=p_values,
        checks=[check._asdict() for check in test.checks(effects)],
    )


def _conditions(
    setup: Setup, contrast: str | None, random: int, permuted: int
) -> dict[str, "Tensor"]:
    """The states of every condition. All but "unmapped" pass through the map."""
    from explorer.engine import prompts
    from explorer.patching import controls, live

    bridge, states = setup.bridge, dict(setup.states)
    own = states["patched"][:, 0]
    if random and "random" not in states:
        states["random"] = controls.random_directions(own, random, setup.seed)
    if permuted:
        states["permuted"] = controls.permuted_coordinates(own, permuted, setup.seed)
    if contrast and normalise(contrast):
        word = None
        if setup.source_word is not None:
            word = counterpart(setup.source_prompt, setup.source_word, contrast)
            if word is None:
                raise ExplorerError(
                    f"The contrast prompt has no word in the place of “{setup.source_word}”. Make "
                    "it the source prompt with another concept."
                )
        other = prompts.prompt(bridge.source, contrast, word, "contrast")
        setup.notes.extend(prompts.remarks(bridge.source, other, "contrast"))
        states["contrast"] = bridge.read([live.place(other)])
    carried = {name: bridge.carry(values) for name, values in states.items()}
    if bridge.map and bridge.source.network.width == bridge.target.network.width:
        carried["unmapped"] = replace(bridge, map=None).carry(states["patched"])
    return carried


def _table(setup: Setup, logprobs: dict[str, np.ndarray]) -> pd.DataFrame:
    from explorer.patching import live

    every = np.concatenate(list(logprobs.values()))
    run, layer, answer = np.indices(every.shape).reshape(3, -1)
    counts = [len(values) for values in logprobs.values()]
    return pd.DataFrame(
        {
            "condition": np.repeat(list(logprobs), counts)[run],
            "draw": np.concatenate([np.arange(count) for count in counts])[run],
            "layer": layer + 1,
            "source_layer": np.array(setup.bridge.source_layers)[layer],
            "answer": np.array(list(setup.question.answers))[answer],
            "logprob": every.flatten(),
            "share": live.shares(every).flatten(),
            "log_odds": live.log_odds(every).flatten(),
            "effect": live.effect(every, every[0, 0]).flatten(),
        }
    )


def _tokens(setup: Setup) -> pd.DataFrame:
    source, target, asked = setup.bridge.source, setup.bridge.target, setup.question.prompt
    texts = [
        ("source", setup.source.text, source, setup.source.tokens.ids, setup.source.position),
        ("target", asked.text, target, asked.tokens.ids, asked.position),
        *(("answer", answer, target, ids, None) for answer, ids in setup.question.answers.items()),
    ]
    rows = [
        (role, text, model.tokenizer.show(token), token, place == marked)
        for role, text, model, ids, marked in texts
        for place, token in enumerate(ids)
    ]
    return pd.DataFrame(rows, columns=["role", "text", "token", "id", "patched"])


def _next_tokens(setup: Setup, curve: "Outcome") -> pd.DataFrame:
    layer, rank = np.indices(curve.top_ids.shape).reshape(2, -1)
    show = setup.bridge.target.tokenizer.show
    return pd.DataFrame(
        {
            "layer": np.where(layer, layer, np.nan),  # none for the unpatched model
            "rank": rank + 1,
            "token": [show(token) for token in curve.top_ids.flatten().tolist()],
            "probability": np.exp(curve.top_logprobs.flatten()),
        }
    )


def _overshadowing(setup: Setup, curve: "Answered", layer: int) -> str | None:
    """A word that the patch makes far likelier than the first answer, at the tested layer.

    A cue raises its own answer's neighbours too, as Norway does Stockholm.
    """
    token, logprob = int(curve.top_ids[layer, 0]), curve.top_logprobs[layer, 0]
    word = setup.bridge.target.tokenizer.show(token).strip()
    answer = next(iter(setup.question.answers)).casefold()
    other = is_word(word) and not answer.startswith(word.casefold())
    least = max(np.log(_LIKELY), curve.first_token[layer] + np.log(_FAR_LIKELIER))
    return word if other and token not in curve.top_ids[0] and logprob > least else None
