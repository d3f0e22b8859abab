"""Vectors out, edits in: the parts from which users build their own analyses."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval, Len
from numpy.typing import ArrayLike

from explorer.data import text as writing
from explorer.engine.edit import Edit
from explorer.errors import ExplorerError, require_count
from explorer.fields import Count, Name, checked
from explorer.models import coverage, files
from explorer.models.architectures import Site
from explorer.runtime import cache, limits

Pooling = Literal["mean", "weighted", "last"]
_MOST_ITEMS_FOR_GRAM = 2000


@checked
def activations(
    model: Name,
    texts: Annotated[Sequence[str], Len(1)],
    *,
    pooling: Pooling | None = "mean",
    layers: Annotated[Sequence[Count], Len(1)] | None = None,
    site: Site = "residual",
) -> Any:
    """The model's states as a float32 array [layer, text, channel], without special tokens.

    `pooling=None` gives a list with an array [layer, token, channel] for each text. Layer 0 is the
    embedding, and layer k the output of block k; at the attention and MLP sites, layer 0 is zeros.
    An encoder reads a blank, `___`, as its mask token.
    """
    from explorer.engine import vectors

    found, clean = files.locate(model), [writing.normalise_prompt(text) for text in texts]
    wanted = range(found.depth + 1) if layers is None else layers
    require_count("Each of layers", max(wanted), 0, found.depth)
    for note in coverage.check(found, {"the texts": list(map(writing.without_blanks, clean))}):
        warnings.warn(note, stacklevel=3)
    level = "sentence" if pooling else "token"
    recipe = vectors.Recipe(
        level, pooling or "mean", site=site, masks=any(map(writing.blanks, clean))
    )
    with vectors.extracted([(found, clean)], recipe, keep_models=True) as (read,):
        if not read.lengths.all():
            raise ExplorerError(
                f"texts[{read.lengths.argmin()}] is empty, or too long for {found.label}."
            )
        states = np.stack([read.at(layer, np.arange(len(read.found))) for layer in wanted])
    return states if pooling else np.split(states, read.counts.cumsum()[:-1], axis=1)


@checked
def generate(
    model: Name,
    prompt: str,
    *,
    edits: Sequence[Edit] = (),
    length: Annotated[int, Interval(ge=1, le=limits.NEW_TOKENS)] = 20,
) -> str:
    """The greedy continuation, of at most `length` tokens. An encoder gives one for its blank."""
    found = files.locate(model)

    def compute() -> bytes:
        from explorer.engine import editing, generation, prompts
        from explorer.models import device, store

        loaded = store.get(found)
        asked = prompts.target(loaded, prompt, None, "typed")
        prompts.remarks(loaded, asked, "typed")
        ids = asked.tokens.ids
        with device.work():
            patches = editing.patches(loaded, edits, prompt, np.arange(len(ids)), len(ids) + length)
            if asked.blank is not None:
                return generation.filled(loaded, asked, patches).encode()
            return generation.greedy(loaded, ids, patches, 1, length)[0].encode()

    key = cache.key("generate", found.revision, prompt, list(map(astuple, edits)), length)
    return cache.remember(key, compute).decode()


def linear_cka(x: ArrayLike, y: ArrayLike, *, unbiased: bool = True) -> float:
    """Linear CKA between two arrays [item, channel], whose widths may differ."""
    import torch

    from explorer.engine import feature_cka, gram_cka

    if not isinstance(unbiased, bool | np.bool_):
        raise ExplorerError(f"unbiased must be True or False, not {unbiased!r}.")
    first, second = torch.from_numpy(_matrix("x", x)), torch.from_numpy(_matrix("y", y))
    if len(first) != len(second):
        raise ExplorerError(
            f"x has {len(first)} items and y has {len(second)}. They must be the same."
        )
    if len(first) <= _MOST_ITEMS_FOR_GRAM:
        k, m = (gram_cka.normalised(gram_cka.gram(side), unbiased) for side in (first, second))
        value = float((k * m).sum())
    else:
        a, b = (feature_cka.Features((side - side.mean(dim=0)).float()) for side in (first, second))
        ab, aa, bb = (feature_cka.hsic(*pair, unbiased) for pair in ((a, b), (a, a), (b, b)))
        value = float(ab / (aa * bb).sqrt())
    if np.isnan(value):
        raise ExplorerError("CKA is undefined here: too few items of x or y differ from the rest.")
    return value


def _matrix(name: str, given: Any) -> np.ndarray:
    try:
        values = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError):
        values = np.empty(0)
    if values.ndim != 2 or len(values) < 4 or not np.isfinite(values).all():
        raise ExplorerError(
            f"{name} must be an array [item, channel] of finite numbers, with 4 items or more."
        )
    if (values == values[0]).all():
        raise ExplorerError(f"CKA is undefined: all items of {name} are the same.")
    return values
