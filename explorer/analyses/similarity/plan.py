"""The plans of CKA comparisons."""

from typing import get_args

import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import Result
from explorer.analyses.similarity.request import Cka, CkaOptions, CkaPair, CkaSizes, Size
from explorer.analyses.similarity.result import CkaSizesResult
from explorer.analyses.similarity.setup import Setup
from explorer.errors import ExplorerError
from explorer.models import catalogue
from explorer.runtime import cache, downloads, progress


def cka(request: Cka) -> Plan:
    setup = Setup(request)

    def compute() -> Result:
        from explorer.analyses.similarity import tables

        return tables.of_all(setup)

    return setup.plan(compute)


def cka_pair(request: CkaPair) -> Plan:
    setup, (first, second) = Setup(request), sorted(request.pair)
    if not first < second < len(request.sides):
        raise ExplorerError("pair must be the numbers of two different sides.")

    def compute() -> Result:
        from explorer.analyses.similarity import tables

        return tables.of_pair(setup, (first, second), request.across_layers)

    return setup.plan(compute)


def cka_sizes(request: CkaSizes) -> Plan:
    sizes = [size for size in get_args(Size) if size in request.sizes]
    sides = [
        [(code, catalogue.goldfish(code, size)) for code in request.languages] for size in sizes
    ]
    models = planning.locate(*(model for group in sides for _, model in group))
    calls = downloads.asking_once(
        lambda group: Cka(group, request.corpus, **request.shared(CkaOptions)).prepare(), sides
    )

    def compute() -> CkaSizesResult:
        results = [call.run() for call in progress.track(calls, "Comparing each size")]
        frames = (
            result.table.assign(
                size=catalogue.GOLDFISH_SIZES[size], training_mb=int(size.removesuffix("mb"))
            )
            for size, result in zip(sizes, results, strict=True)
        )
        table = pd.concat(frames, ignore_index=True)
        last = table[table["layer"] == table.groupby("size")["layer"].transform("max")]
        means = {column: (column, "mean") for column in ("matched", "shuffled", "length_matched")}
        groups = last.groupby(["size", "training_mb"], sort=False)
        return CkaSizesResult.of(
            table,
            [note for result in results for note in result.notes],
            by_size=groups.agg(
                **means, lowest=("matched", "min"), highest=("matched", "max")
            ).reset_index(),
            labels=results[0].labels,
            measure=results[0].measure,
            largest_caption=results[-1].caption,
        )

    data = calls[0].plan.data | {"runs": cache.digest([call.provenance for call in calls])}
    return Plan(compute, models, data)
