"""Crosslingual Explorer: see whether language models represent different languages alike."""

import importlib
from typing import TYPE_CHECKING, Any

from explorer.api.commands import COMMANDS
from explorer.errors import ExplorerError
from explorer.version import __version__

if TYPE_CHECKING:
    from explorer.api.atlas import atlas_summary, build_atlas
    from explorer.api.compare import compare
    from explorer.api.lens import heads, to_lens
    from explorer.api.lessons import cka_traps, hidden_states
    from explorer.api.maps import fit_map
    from explorer.api.neurons import neuron_uses, overlap
    from explorer.api.patch import patch
    from explorer.api.patch_many import patch_many
    from explorer.api.patch_views import continuation, patch_grid
    from explorer.api.probes import neuron_values, probe
    from explorer.api.relations import relations
    from explorer.api.reproduce import reproduce
    from explorer.api.result import Result, load
    from explorer.api.similarity import cka, cka_pair, cka_sizes
    from explorer.api.sweep import sweep
    from explorer.api.weights import compare_weights
    from explorer.runtime.settings import using_precision
    from explorer.runtime.steps import cluster

# Each is imported at first use, so that `import explorer` and `--help` are instant.
_MODULES = {name: f"api.{command.module}" for name, command in COMMANDS.items()} | {
    "Result": "api.result",
    "build_atlas": "api.atlas",
    "cluster": "runtime.steps",
    "load": "api.result",
    "neuron_uses": "api.neurons",
    "reproduce": "api.reproduce",
    "to_lens": "api.lens",
    "using_precision": "runtime.settings",
}

__all__ = [
    "ExplorerError", "Result", "__version__", "atlas_summary", "build_atlas", "cka", "cka_pair",
    "cka_sizes", "cka_traps", "cluster", "compare", "compare_weights", "continuation", "fit_map",
    "heads", "hidden_states", "load", "neuron_uses", "neuron_values", "overlap", "patch",
    "patch_grid", "patch_many", "probe", "relations", "reproduce", "sweep", "to_lens",
    "using_precision",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"explorer.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
