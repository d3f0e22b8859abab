"""The neurons that encode a grammatical category, and those that languages share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from explorer.analyses.common.request import Request, Seed, public
from explorer.fields import Count, Name

if TYPE_CHECKING:
    from explorer.analyses.neurons import result  # noqa: F401

Neurons = Annotated[int, Interval(ge=1, le=200)]
Alpha = Annotated[float, Interval(gt=0, lt=1)]


class Probe(Request["result.ProbeResult"]):
    """Find the neurons that tell most about a category."""

    treebank: Name
    """A language, a repository such as UD_Korean-GSD, a CoNLL-U file or a folder of them."""
    category: str
    """Number, Gender, Case, Tense, POS, and so on."""
    model: Name
    """A hub name or a folder."""
    _: KW_ONLY
    k: Neurons = 50
    """How many neurons."""
    layer: Count | None = None
    """0 is the embedding; k is the output of block k. By default the last."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""


class NeuronValues(Request["result.NeuronValuesResult"]):
    """Show the spread of one neuron's values over the words of each class."""

    treebank: Name
    """A language, a repository such as UD_Korean-GSD, a CoNLL-U file or a folder of them."""
    category: str
    """Number, Gender, Case, Tense, POS, and so on."""
    model: Name
    """A hub name or a folder."""
    neuron: Count
    """Its number, from 0."""
    _: KW_ONLY
    layer: Count | None = None
    """0 is the embedding; k is the output of block k. By default the last."""


class Overlap(Request["result.OverlapResult"]):
    """Count the top neurons that each two languages share.

    The atlas answers at once for the last layer of mBERT and XLM-R. Other models and layers are
    probed now.
    """

    model: Name
    """A hub name or a folder."""
    category: str
    """Number, Gender, Case, Tense, POS, and so on."""
    _: KW_ONLY
    languages: Sequence[str] | None = None
    """By default all that the atlas has."""
    k: Neurons = 50
    """How many neurons for each language."""
    alpha: Alpha = 0.05
    """The significance level."""
    treebanks: Sequence[Name] = ()
    """Further treebanks to probe and add as rows."""
    layer: Count | None = None
    """0 is the embedding; k is the output of block k. By default the last."""
    protocol: Literal["default", "paper"] = "default"
    """The null: neurons drawn as often as other categories pick them, or uniformly."""
    against: str | None = None
    """Another category for the columns, as a control: that matrix should have no marks."""


class AtlasSummary(Request["result.AtlasSummaryResult"]):
    """The second paper's Table 1 and its Figures 1, 3, 4 and 5, from the atlas."""

    _: KW_ONLY
    k: Annotated[int, Interval(ge=1, le=50)] = 50
    """How many neurons for each language."""
    alpha: Alpha = 0.05
    """The significance level."""


probe = public(Probe)
neuron_values = public(NeuronValues)
overlap = public(Overlap)
atlas_summary = public(AtlasSummary)
