"""Where a patch acts, what it makes the target say, and many patches at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from explorer import cache, limits, progress, stats
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.compare import headline
from explorer.api.patch import patch
from explorer.api.patch_setup import Setup
from explorer.api.result import Result
from explorer.data import user_files, user_tables
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings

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
    largest = [values[:, 1].max() for values in measured.values()]
    verdict = (
        f"The largest effect on “{next(iter(question.answers))}” is {largest[0]:.2f} nats, at "
        f"layer {best['layer']} ({GRIDS[over].lower()}: {best['label']}). "
        f"{against_controls(setup, largest)}"
    )
    axes = {"layer": "Patched layer", "row": GRIDS[over], "value": "Effect (nats)"}
    caption = setup.caption(f"The first answer's effect by layer and {GRIDS[over].lower()}.")
    return Findings(table, verdict, caption, values={"axes": axes}, notes=setup.notes())


def against_controls(setup: Setup, largest: Sequence[float]) -> str:
    if len(largest) == 1:
        return "No control was run."
    comparison = "more" if largest[0] > largest[1] else "no more"
    return (
        f"That is {comparison} than the largest of {setup.controls} {setup.control_name}, "
        f"{largest[1]:.2f}."
    )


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
        if controls:
            verdict += (
                f" Of {controls} {setup.control_name}, {sum(t != texts[0] for t in texts[2:])} "
                "changed it."
            )
        caption = setup.caption(f"Greedy continuation, patched at layer {layer}.")
        return Findings(
            pd.DataFrame({"condition": names, "text": texts}), verdict, caption, notes=setup.notes()
        )

    return Plan(compute, setup.models, setup.data)


@Analysis
def patch_many(
    source_model: Name,
    target_model: Name,
    prompts: Name,
    *,
    mode: str = "add",
    strength: float = 1.0,
    source_language: str | None = None,
    controls: int = 39,
    map: Result | None = None,
    seed: int = 0,
    site: str = "residual",
    span: int = 1,
) -> Plan:
    """`patch` for each row of a table, with the mean and spread of the effects by layer.

    Columns: source_prompt, target_prompt, answers (separated by |), and perhaps source_word and
    target_word.
    """
    shared = {name: value for name, value in locals().items() if name != "prompts"}
    path = user_files.resolve(prompts)
    rows = user_tables.records(
        path, ("source_prompt", "target_prompt", "answers"), ("source_word", "target_word")
    )
    limits.require_within("prompts", len(rows))

    def on_line(row: user_tables.Record, error: ExplorerError) -> ExplorerError:
        return (
            error
            if type(error) is not ExplorerError
            else ExplorerError(f"{path.name}, line {row.line}: {error}")
        )

    calls = []
    for row in rows:
        own: dict[str, Any] = dict(row.cells) | {"answers": row.cells["answers"].split("|")}
        own |= {name: own[name] or None for name in ("source_word", "target_word")}
        try:
            calls.append(patch.prepare(**shared, **own))
        except ExplorerError as error:
            raise on_line(row, error) from None

    def compute() -> Findings:
        results = []
        for row, call in zip(rows, progress.track(calls, "Patching the prompts"), strict=True):
            try:
                results.append(call.run())
            except ExplorerError as error:
                raise on_line(row, error) from None
        return _pooled(path.name, rows, results)

    data = {"prompts": path.name, "sha256": cache.digest([call.key for call in calls])}
    return Plan(compute, calls[0].plan.models, data)


def _pooled(name: str, rows: Sequence[user_tables.Record], results: Sequence[Result]) -> Findings:
    firsts = [
        r.table[r.table["answer"] == r.answers[0]].assign(line=row.line)
        for row, r in zip(rows, results, strict=True)
    ]
    every = pd.concat(firsts).query("condition not in ('baseline', 'unmapped')")
    each = every.groupby(["line", "condition", "layer"], sort=False)["effect"].mean().reset_index()
    table = (
        each.groupby(["condition", "layer"], sort=False)["effect"]
        .agg(["mean", "std"])
        .reset_index()
    )
    summary = pd.DataFrame(
        [
            {
                "line": row.line,
                **row.cells,
                "best_layer": r.best_layer,
                "effect": r.effect,
                "p": np.nan if r.p is None else r.p,
            }
            for row, r in zip(rows, results, strict=True)
        ]
    )
    own, control = (table[(table["condition"] == "patched") == flag] for flag in (True, False))
    best = own.loc[own["mean"].idxmax()]
    verdict = f"The mean effect is largest at layer {best['layer']}: {best['mean']:.2f} nats."
    if len(control):
        beating = int(((summary["p"] <= stats.ALPHA) & (summary["effect"] > 0)).sum())
        verdict += (
            f" {beating} of {len(rows)} prompts beat their control; chance would give "
            f"{stats.ALPHA * len(rows):.1f}."
        )
    curve = headline(own["layer"], own["mean"], control["mean"] if len(control) else np.nan)
    caption = (
        f"Mean and standard deviation over the {len(rows)} prompts of {name}. The first of them: "
        f"{results[0].caption}"
    )
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    return Findings(
        table,
        verdict,
        caption,
        {"prompts": summary, "effects": each, "headline": curve},
        notes=notes,
    )
