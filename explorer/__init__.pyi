# The public names. Each is imported at first use; one from a request.py is also a command.
from explorer.analyses.common.figure import Figure as Figure
from explorer.analyses.common.result import Result as Result
from explorer.analyses.common.result import load as load
from explorer.analyses.compare.request import compare as compare
from explorer.analyses.lessons.request import cka_traps as cka_traps
from explorer.analyses.lessons.request import hidden_states as hidden_states
from explorer.analyses.maps.request import fit_map as fit_map
from explorer.analyses.neurons.atlas_tools import build_atlas as build_atlas
from explorer.analyses.neurons.atlas_tools import neuron_uses as neuron_uses
from explorer.analyses.neurons.request import atlas_summary as atlas_summary
from explorer.analyses.neurons.request import neuron_values as neuron_values
from explorer.analyses.neurons.request import overlap as overlap
from explorer.analyses.neurons.request import probe as probe
from explorer.analyses.patch.request import continuation as continuation
from explorer.analyses.patch.request import heads as heads
from explorer.analyses.patch.request import patch as patch
from explorer.analyses.patch.request import patch_grid as patch_grid
from explorer.analyses.patch.request import patch_many as patch_many
from explorer.analyses.relations.request import relations as relations
from explorer.analyses.reproduce import reproduce as reproduce
from explorer.analyses.score.request import score as score
from explorer.analyses.similarity.request import cka as cka
from explorer.analyses.similarity.request import cka_pair as cka_pair
from explorer.analyses.similarity.request import cka_sizes as cka_sizes
from explorer.analyses.sweep.request import sweep as sweep
from explorer.analyses.weights.request import compare_weights as compare_weights
from explorer.engine.edit import Edit as Edit
from explorer.engine.primitives import activations as activations
from explorer.engine.primitives import generate as generate
from explorer.engine.primitives import linear_cka as linear_cka
from explorer.errors import ExplorerError as ExplorerError
from explorer.models.transformer_lens import to_lens as to_lens
from explorer.runtime.settings import using_precision as using_precision
from explorer.runtime.steps import cluster as cluster
from explorer.version import __version__ as __version__

_MODULES: dict[str, str]
