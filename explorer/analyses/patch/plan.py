"""The plans of a live patch's views."""

from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import Result
from explorer.analyses.patch import many
from explorer.analyses.patch.request import Continuation, Heads, Patch, PatchGrid
from explorer.analyses.patch.setup import Setup
from explorer.errors import ExplorerError, require_count


def patch(request: Patch) -> Plan:
    setup = Setup(request)

    def compute() -> Result:
        from explorer.analyses.patch import curve, run

        return curve.compute(request, run.Run(setup))

    return setup.plan(compute)


def _further_view(request: PatchGrid | Continuation | Heads) -> Plan:
    setup = Setup(request)
    if not isinstance(request, PatchGrid):
        require_count("layer", request.layer, 1, setup.models[1].depth)
    elif request.over == "source_layer" and request.map is not None:
        raise ExplorerError("A map joins each layer to one other. Turn it off to cross the layers.")

    def compute() -> Result:
        from explorer.analyses.patch import run, views

        return getattr(views, request.name())(request, run.Run(setup))

    return setup.plan(compute)


patch_grid = continuation = heads = _further_view
patch_many = many.plan
