"""The tour's demonstrations."""

import numpy as np
import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.lessons.request import CkaTraps, HiddenStates
from explorer.analyses.lessons.result import CkaTrapsResult, HiddenStatesResult
from explorer.analyses.similarity import controls
from explorer.analyses.similarity.request import Cka
from explorer.analyses.similarity.setup import Setup
from explorer.engine import primitives
from explorer.errors import require_count

_NEURONS_SHOWN = 24
_TOKENS_SHOWN = 40


def hidden_states(request: HiddenStates) -> Plan:
    (files,) = planning.locate(request.model)
    require_count("layer", request.layer, 0, files.depth)

    def compute() -> HiddenStatesResult:
        from explorer.engine import prompts, states
        from explorer.models import device, store

        model = store.get(files)
        asked = prompts.prompt(model, request.prompt, None, "typed")
        ids, notes = asked.tokens.ids, prompts.remarks(model, asked, "typed")
        typed = np.arange(len(model.tokenizer.opening), len(ids) - len(model.tokenizer.closing))
        places = typed[:_TOKENS_SHOWN]
        with device.work():
            read = states.read(
                model, [states.Reading(ids, np.eye(len(ids))[places])], [request.layer]
            )
            values = read[0, :, :_NEURONS_SHOWN].cpu().double().numpy()
        token, neuron = np.indices(values.shape).reshape(2, -1)
        names = np.array([f"{model.tokenizer.show(ids[i]).strip()} · {i}" for i in places])
        table = pd.DataFrame({"token": names[token], "neuron": neuron, "value": values.flatten()})
        cut = f"Only the first {len(places)} of its {len(typed)} tokens are shown."
        notes += [cut] * (len(typed) > len(places))
        return HiddenStatesResult.of(table, notes, model=files.label, width=files.width)

    return Plan(compute, [files])


def cka_traps(request: CkaTraps) -> Plan:
    seed = request.seed
    paper = Setup(Cka(request.sides, "starter", n=request.n, protocol="paper", seed=seed))
    default = Setup(Cka(request.sides, "starter", n=request.n, seed=seed))

    def compute() -> CkaTrapsResult:
        notes, rows = paper.remarks(), []
        for protocol, setup in (("paper", paper), ("default", default)):
            with setup.comparison() as both:
                layer, count = both.depth // 2, len(both.rows)
                x, y = (both.vectors[s].at(both.own_layer(s, layer), both.rows) for s in (0, 1))
                swap = controls.length_matched(both.vectors[1].lengths[both.rows], seed)
            noise = np.random.default_rng(seed).standard_normal((2, count, request.width))
            cases = {
                "The same sentences": (x, y),
                "Shuffled sentences": (x, y[controls.shuffles(count, 1, seed)[0]]),
                "Wrong ones of equal length": (x, y[swap]),
                "Pure noise": (noise[0], noise[1]),
            }
            for name, (first, second) in cases.items():
                rows.append(
                    (
                        name,
                        protocol,
                        primitives.linear_cka(first, second, unbiased=setup is default),
                    )
                )
        table = pd.DataFrame(rows, columns=["comparison", "protocol", "cka"])
        return CkaTrapsResult.of(
            table, notes, models=[m.label for m in paper.models], layer=layer, n=count
        )

    return paper.plan(compute)
