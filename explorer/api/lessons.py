"""Two small demonstrations for the tour."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan, Side
from explorer.api.cka_setup import Setup
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings

_NEURONS_SHOWN = 24
_TOKENS_SHOWN = 40


@Analysis
def hidden_states(model: Name, prompt: str, *, layer: int = 0) -> Plan:
    """The first few neurons of each token's state at one layer."""
    (files,) = analysis.locate(model)
    require_count("layer", layer, 0, files.depth)

    def compute() -> Findings:
        from explorer.engine import prompts, states
        from explorer.models import store

        loaded = store.get(files)
        asked = prompts.prompt(loaded, prompt, None, "typed")
        ids = asked.tokens.ids
        typed = np.arange(len(loaded.tokenizer.opening), len(ids) - len(loaded.tokenizer.closing))
        places = typed[:_TOKENS_SHOWN]
        reading = states.Reading(ids, np.eye(len(ids))[places])
        values = (
            states.read(loaded, [reading], [layer])[0, :, :_NEURONS_SHOWN].cpu().double().numpy()
        )
        token, neuron = np.indices(values.shape).reshape(2, -1)
        names = np.array([f"{loaded.tokenizer.show(ids[i]).strip()} · {i}" for i in places])
        table = pd.DataFrame({"token": names[token], "neuron": neuron, "value": values.flatten()})
        verdict = (
            f"Each token is {files.width} numbers at every layer. These are the first "
            f"{values.shape[1]} at layer {layer}."
        )
        caption = f"Hidden states of {files.label} at layer {layer} for “{asked.text}”."
        notes = prompts.remarks(loaded, asked, "typed")
        if len(typed) > len(places):
            notes.append(f"Only the first {len(places)} of its {len(typed)} tokens are shown.")
            caption += f" {notes[-1]}"
        return Findings(table, verdict, caption, notes=notes)

    return Plan(compute, [files])


@Analysis
def cka_traps(sides: Sequence[Side], *, n: int = 200, width: int = 768, seed: int = 0) -> Plan:
    """What each protocol gives for noise, and for wrong sentences of the right length."""
    if len(sides) != 2:
        raise ExplorerError("Give two sides.")
    require_count("width", width, 2, 8192)
    setups = {
        protocol: Setup(
            sides,
            "starter",
            "sentence",
            n,
            "mean",
            protocol,
            seed,
            "argmax",
            None,
            False,
        )
        for protocol in ("paper", "default")
    }

    def compute() -> Findings:
        import torch

        from explorer.engine import gram_cka
        from explorer.similarity import controls

        rows = []
        for protocol, setup in setups.items():
            with setup.comparison() as comparison:
                layer, count = comparison.depth // 2, len(comparison.rows)
                x, y = (
                    comparison.states(s, comparison.own_layer(s, layer), comparison.rows)
                    for s in (0, 1)
                )
                swap = controls.length_matched(comparison.vectors[1].lengths[comparison.rows], seed)
            noise = torch.as_tensor(np.random.default_rng(seed).standard_normal((2, count, width)))
            cases = {
                "The same sentences": (x, y),
                "Shuffled sentences": (x, y[controls.shuffles(count, 1, seed)[0]]),
                "Wrong ones of equal length": (x, y[swap]),
                "Pure noise": tuple(noise),
            }
            for name, features in cases.items():
                a, b = (
                    gram_cka.normalised(gram_cka.gram(f), protocol == "default") for f in features
                )
                rows.append((name, protocol, float((a * b).sum())))
        table = pd.DataFrame(rows, columns=["comparison", "protocol", "cka"])
        (_, _, length, noisy), (_, _, fair_length, fair_noise) = (
            table["cka"].to_numpy().reshape(2, 4)
        )
        verdict = (
            f"The paper's protocol gives {noisy:.2f} for pure noise and {length:.2f} for wrong "
            f"sentences of equal length. The default gives {fair_noise:z.2f} and "
            f"{fair_length:z.2f}."
        )
        names = " and ".join(model.label for model in setups["paper"].models)
        caption = (
            f"Linear CKA of {names} at layer {layer}, on {count} sentences of the starter corpus "
            f"(model-written), and of two {count} × {width} noise matrices; seed {seed}."
        )
        return Findings(table, verdict, caption)

    return Plan(compute, setups["paper"].models, setups["paper"].data)
