"""A change to a model's states."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from explorer.fields import Checked, Count, Word
from explorer.models.architectures import Site
from explorer.runtime import limits

Mode = Literal["add", "replace"]
Strength = Annotated[float, Interval(ge=-limits.STRENGTH, le=limits.STRENGTH)]
EVERY_TOKEN = "*"


@dataclass(frozen=True, repr=False)
class Edit(Checked):
    """Adds `strength * vector` to a state h, or replaces h by `h + strength * (vector - h)`.

    `layer` 0 is the embedding, and layer k the output of block k. `vector` has the model's width;
    with `neurons`, only those coordinates change.

    The edit is made at the last token of `word`: by default at the prompt's last token, or at an
    encoder's blank. `word="*"` is every token, the special ones and the answer's too.
    """

    layer: Count
    vector: Sequence[float]
    _: KW_ONLY
    word: Word | None = None
    mode: Mode = "add"
    strength: Strength = 1.0
    neurons: Sequence[Count] | None = None
    site: Site = "residual"

    def __repr__(self) -> str:
        where = "" if self.word is None else f" at {self.word!r}"
        return f"<Edit: {self.mode} {self.strength:g} x a vector, {self.site} {self.layer}{where}>"
