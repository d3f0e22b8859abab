"""Scoring answers."""

import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.score.request import Score
from explorer.analyses.score.result import ScoreResult


def score(request: Score) -> Plan:
    (files,) = planning.locate(request.model)

    def compute() -> ScoreResult:
        from explorer.engine import asking, editing, prompts
        from explorer.engine.patching import Patches
        from explorer.models import device, store

        model = store.get(files)
        question = prompts.question(model, request.prompt, request.answers, None, "typed")
        notes = prompts.question_remarks(model, question, "typed")

        def patches(part: prompts.Part) -> Patches:
            return editing.patches(
                model, request.edits, request.prompt, part.tokens, len(part.text.ids)
            )

        with device.work():
            logprobs = asking.ask(model, question, patches).logprobs[-1]
        columns = {"logprob": logprobs, "share": asking.shares(logprobs)}
        table = pd.DataFrame({"answer": list(question.answers), **columns})
        return ScoreResult.of(table, notes, model=files.label)

    return Plan(compute, [files])
