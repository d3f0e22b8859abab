"""The patching curve, with all its controls."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from explorer.analyses.common import stats
from explorer.analyses.common.result import headline
from explorer.analyses.patch import controls
from explorer.analyses.patch.figures import CONTROL_NAMES
from explorer.analyses.patch.request import Patch
from explorer.analyses.patch.result import PatchResult
from explorer.analyses.patch.run import Run
from explorer.data import text as writing
from explorer.engine import asking, prompts, routes
from explorer.engine.asking import Answered
from explorer.errors import ExplorerError

_NEXT_TOKENS = 5
_LIKELY, _FAR_LIKELIER = 0.05, 5


def compute(request: Patch, run: Run) -> PatchResult:
    route, question, depth = run.route, run.question, len(run.route.layers)
    with run.on_device() as states:
        carried = _conditions(request, run, states)
        patches = route.patches(torch.cat(list(carried.values()), dim=1), question.prompt.position)
        outcome = asking.ask(route.target, question, patches, _NEXT_TOKENS, ranked=depth)
    baseline = outcome.logprobs[0]
    ends = np.cumsum([states.shape[1] for states in carried.values()])
    draws = np.split(outcome.logprobs[1:].reshape(ends[-1], depth, -1), ends[:-1])
    logprobs = dict(zip(carried, draws, strict=True))  # each [draw, layer, answer]

    effects = {name: asking.effect(values, baseline)[..., 0] for name, values in logprobs.items()}
    own, main = effects["patched"][0], run.setup.control if run.setup.draws else None
    p_values = {
        name: float(stats.rank_p(own.max(), effects[name].max(axis=1)))
        for name in CONTROL_NAMES
        if name in effects
    }
    best_layer = int(own.argmax()) + 1
    return PatchResult.of(
        _table(run, {"baseline": np.tile(baseline, (1, depth, 1))} | logprobs),
        run.notes,
        **run.entries(effects),
        best_layer=best_layer,
        effect=float(own.max()),
        p=p_values[main] if main else None,
        p_values=p_values,
        overshadowing=_overshadowing(run, outcome, best_layer),
        tokens=_tokens(run),
        next_tokens=_next_tokens(run, outcome),
        headline=headline(
            route.layers, own, np.quantile(effects[main], 0.95, axis=0) if main else np.nan
        ),
    )


def _conditions(request: Patch, run: Run, states: dict[str, Tensor]) -> dict[str, Tensor]:
    """The states of every condition. All but "unmapped" pass through the map."""
    route, own, first = run.route, states["patched"][:, 0], run.setup.sources[0]
    if request.random and "random" not in states:
        states["random"] = routes.random_directions(own, request.random, request.seed)
    if request.permuted:
        states["permuted"] = controls.permuted_coordinates(own, request.permuted, request.seed)
    if contrast := writing.normalise_prompt(request.contrast or ""):
        word = None if first.word is None else _counterpart(run, contrast)
        other = prompts.prompt(route.source, contrast, word, "contrast")
        run.notes += prompts.remarks(route.source, other, "contrast")
        states["contrast"] = route.read([routes.place(other)])
    carried = {name: route.carry(values) for name, values in states.items()}
    if route.map and route.source.network.width == route.target.network.width:
        carried["unmapped"] = replace(route, map=None).carry(states["patched"])
    return carried


def _counterpart(run: Run, contrast: str) -> str:
    """Where to read the contrast prompt: at the word, or the token, in the source word's place."""
    given, read = run.setup.sources[0], run.sources[0]
    if writing.token_number(read.text, given.word) is None:
        word = writing.counterpart(given.text, given.word or 0, contrast)
    else:
        ids, own = (
            prompts.prompt(run.route.source, contrast, None, "contrast").tokens.ids,
            read.tokens.ids,
        )
        at, back = read.position, read.position - len(own)
        same_start = ids[:at] == own[:at] and (len(ids) == len(own) or own[at] in ids[at : at + 1])
        word = (
            f"token:{at}" if same_start else f"token:{back}" if ids[back:] == own[back:] else None
        )
    if word is None:
        raise ExplorerError(
            f"The contrast prompt has no word in the place of “{given.word}”. Make it the source "
            "prompt with another concept."
        )
    return word


def _table(run: Run, logprobs: dict[str, np.ndarray]) -> pd.DataFrame:
    every = np.concatenate(list(logprobs.values()))
    draw, layer, answer = np.indices(every.shape).reshape(3, -1)
    counts = [len(values) for values in logprobs.values()]
    return pd.DataFrame(
        {
            "condition": np.repeat(list(logprobs), counts)[draw],
            "draw": np.concatenate([np.arange(count) for count in counts])[draw],
            "layer": layer + 1,
            "source_layer": np.array(run.route.source_layers)[layer],
            "answer": np.array(list(run.question.answers))[answer],
            "logprob": every.flatten(),
            "share": asking.shares(every).flatten(),
            "log_odds": asking.log_odds(every).flatten(),
            "effect": asking.effect(every, every[0, 0]).flatten(),
        }
    )


def _tokens(run: Run) -> pd.DataFrame:
    source, target = run.route.source.tokenizer, run.route.target.tokenizer
    read = [
        *(("source", source, own) for own in run.sources),
        ("target", target, run.question.prompt),
    ]
    rows = [
        (role, own.text, tokenizer.show(token), token, place == own.position, word)
        for role, tokenizer, own in read
        for place, (token, word) in enumerate(
            zip(own.tokens.ids, prompts.token_names(own), strict=True)
        )
    ]
    rows += [
        ("answer", answer, target.show(token), token, False, "")
        for answer, ids in run.question.answers.items()
        for token in ids
    ]
    return pd.DataFrame(rows, columns=["role", "text", "token", "id", "patched", "word"])


def _next_tokens(run: Run, curve: Answered) -> pd.DataFrame:
    layer, rank = np.indices(curve.top_ids.shape).reshape(2, -1)
    show = run.route.target.tokenizer.show
    return pd.DataFrame(
        {
            "layer": np.where(layer, layer, np.nan),  # none for the unpatched model
            "rank": rank + 1,
            "token": [show(token) for token in curve.top_ids.flatten().tolist()],
            "probability": np.exp(curve.top_logprobs.flatten()),
        }
    )


def _overshadowing(run: Run, curve: Answered, layer: int) -> str | None:
    """A word that the patch makes far likelier than the first answer, at the tested layer.

    A cue raises its own answer's neighbours too, as Norway does Stockholm. Between two
    languages the word is often the answer's translation, so this is for prompts in one frame.
    """
    if not run.cues or not all(cue.framed for cue in run.cues):
        return None
    token, logprob = int(curve.top_ids[layer, 0]), curve.top_logprobs[layer, 0]
    word = run.route.target.tokenizer.show(token).strip()
    answer = next(iter(run.question.answers)).casefold()
    other = writing.is_word(word) and not answer.startswith(word.casefold())
    least = max(np.log(_LIKELY), curve.first_token[layer] + np.log(_FAR_LIKELIER))
    return word if other and token not in curve.top_ids[0] and logprob > least else None
