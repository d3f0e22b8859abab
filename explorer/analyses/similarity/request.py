"""Representational similarity between languages."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval, Len

from explorer.analyses.common.request import R, Request, Seed, Side, Table, public
from explorer.fields import Count, Name

if TYPE_CHECKING:
    from explorer.analyses.similarity import result  # noqa: F401

Size = Literal["5mb", "10mb", "100mb", "1000mb"]


class CkaOptions(Request[R]):
    _: KW_ONLY
    level: Literal["sentence", "word"] = "sentence"
    """Compare sentences, or aligned words."""
    n: Annotated[int, Interval(ge=8)] = 200
    """How many sentences."""
    pooling: Literal["mean", "weighted", "last"] = "mean"
    """How tokens become one vector. Weighted is by position."""
    protocol: Literal["default", "paper"] = "default"
    """The unbiased estimator with tests, or the first paper's procedure."""
    seed: Seed = 0
    """Seeds all that is drawn at random."""
    alignment: Literal["argmax", "itermax", "matching"] = "argmax"
    """SimAlign's rule for linking words."""
    aligner: Name | None = None
    """The encoder that aligns words. By default mBERT, or XLM-R base if that reads more."""


class CkaOfSides(CkaOptions[R]):
    sides: Sequence[Side]
    """Two or more languages, each with its model."""
    corpus: Table
    """flores, flores-devtest, pud, starter, hub:NAME, a table or a folder."""
    _: KW_ONLY
    untrained: bool = False
    """Add the same models with fresh weights, as a control."""


class Cka(CkaOfSides["result.CkaResult"]):
    """Compare languages by linear CKA with its controls, for every pair and layer.

    With more than two sides, word-level intervals and p-values are left to cka_pair.
    """


class CkaPair(CkaOfSides["result.CkaPairResult"]):
    """One pair of a CKA comparison in depth: all tests, and the sentences' agreement or links."""

    _: KW_ONLY
    pair: Annotated[Sequence[Count], Len(2, 2)] = (0, 1)
    """The numbers of two sides, from 0."""
    across_layers: bool = False
    """Compare every layer with every other."""


class CkaSizes(CkaOptions["result.CkaSizesResult"]):
    """CKA between Goldfish models of one size, for each of several sizes."""

    languages: Sequence[str]
    """Codes such as fra_Latn, or names."""
    corpus: Table
    """flores, flores-devtest, pud, starter, hub:NAME, a table or a folder."""
    _: KW_ONLY
    sizes: Annotated[Sequence[Size], Len(1)] = ("100mb", "1000mb")
    """How much text the models were trained on."""


cka = public(Cka)
cka_pair = public(CkaPair)
cka_sizes = public(CkaSizes)
