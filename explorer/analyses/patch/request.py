"""Live patches: one prompt's state written into a model that reads another."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval, Len

from explorer.analyses.common.request import R, Request, Result, Seed, Table, public
from explorer.engine.edit import Mode, Strength
from explorer.fields import Name, Word
from explorer.models.architectures import Site
from explorer.runtime import limits

if TYPE_CHECKING:
    from explorer.analyses.patch import result  # noqa: F401

Controls = Annotated[int, Interval(ge=0, le=limits.CONTROLS)]
Layer = Annotated[int, Interval(ge=1)]


class PatchOptions(Request[R]):
    _: KW_ONLY
    mode: Mode = "add"
    """Adding gives h + s·x, and replacing (1 − s)·h + s·x."""
    strength: Strength = 1.0
    """s, the patch's multiplier."""
    source_language: str | None = None
    """The language of the controls' words: a code such as fra_Latn, or a name."""
    control: Literal["cue", "unrelated"] = "cue"
    """Other words in the cue's place, or states of unrelated sentences."""
    controls: Controls = 39
    """How many draws of the control. A verdict needs 19."""
    map: Result | None = None
    """A result of fit_map, through which the source's states pass."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""
    site: Site = "residual"
    """The residual stream, or the attention's or the MLP's output."""
    span: Layer = 1
    """How many layers in a row are patched."""


class OnePatch(PatchOptions[R]):
    source_model: Name
    """A hub name or a folder."""
    source_prompt: str | Annotated[Sequence[str], Len(1, limits.SOURCE_PROMPTS)]
    """The text whose state is read. The states of several are averaged."""
    target_model: Name
    """A hub name or a folder."""
    target_prompt: str
    """The text that is patched. An encoder needs ___ in it."""
    answers: Annotated[Sequence[str], Len(2, limits.ANSWERS)]
    """The source should favour the first."""
    _: KW_ONLY
    source_word: Word | Sequence[Word] | None = None
    """Where to read, for all source prompts or for each. word#2 is a word's second occurrence, and
    token:3 the model's token of that number."""
    target_word: Word | None = None
    """Where to patch. By default, as for reading, the blank or else the last token."""
    cue: Word | Sequence[Word] | None = None
    """The words that should carry the answer. By default those that the target lacks."""
    alternatives: Sequence[str] = ()
    """Your own words for the cue's place."""


class Patch(OnePatch["result.PatchResult"]):
    """Patch one prompt into another, layer by layer, and score the answers."""

    _: KW_ONLY
    contrast: str | None = None
    """The source prompt with another concept, as a curve of its own."""
    random: Controls = 0
    """How many random directions, as a further control."""
    permuted: Controls = 0
    """How many permutations of the source's coordinates, as a further control."""


class PatchGrid(OnePatch["result.PatchGridResult"]):
    """Map a patch's effect over the layers and the tokens, source layers or strengths."""

    _: KW_ONLY
    controls: Controls = 5
    over: Literal["token", "source_layer", "strength"] = "token"
    """The map's rows."""


class Continuation(OnePatch["result.ContinuationResult"]):
    """Continue the target without a patch, with it, and with a control."""

    _: KW_ONLY
    controls: Controls = 1
    layer: Layer = 1
    """The patched layer."""
    length: Annotated[int, Interval(ge=1, le=limits.NEW_TOKENS)] = 12
    """How many tokens to write."""


class Heads(OnePatch["result.HeadsResult"]):
    """See how a patch changes each head's direct contribution to the log-odds."""

    _: KW_ONLY
    controls: Controls = 5
    layer: Layer = 1
    """The patched layer."""


class PatchMany(PatchOptions["result.PatchManyResult"]):
    """Patch each row of a table, and give the mean effect by layer, with its interval."""

    source_model: Name
    """A hub name or a folder."""
    target_model: Name
    """A hub name or a folder."""
    prompts: Table
    """Columns: source_prompt, target_prompt, answers (separated by |); and perhaps source_word,
    target_word, cue (likewise) and source_language."""


patch = public(Patch)
patch_grid = public(PatchGrid)
continuation = public(Continuation)
heads = public(Heads)
patch_many = public(PatchMany)
