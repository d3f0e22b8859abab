"""The published Goldfish figures, beside ours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.patch import paper_case
from explorer.analyses.patch.request import patch
from explorer.analyses.similarity.request import cka
from explorer.analyses.sweep.request import sweep
from explorer.data import facts, languages
from explorer.errors import ExplorerError
from explorer.models import catalogue
from explorer.runtime import progress

# Table 3 of the first paper: the mean change at its layers 0-11, which are our 1-12.
TABLE_3 = {
    "within": (-.005, -.002, .024, .035, .037, .013, .003, -.047, -.074, -.085, -.095, -.158),
    "same": (-.174, .091, .107, .038, .052, -.037, -.049, -.086, -.101, -.161, -.216, -.325),
    "wrong": (-.188, .082, .098, .029, .025, -.079, -.091, -.128, -.131, -.185, -.243, -.371),
    "shuffled": (-.208, .091, .101, .026, .041, -.041, -.047, -.082, -.096, -.156, -.215, -.333),
}  # fmt: skip
_CKA_SETTINGS = {
    "mean_pool": ("sentence", "mean"),
    "sgpt": ("sentence", "weighted"),
    "token_aligned": ("word", "mean"),
}
_AUTHORS_SEED = 42
_GOLDFISH_VOCABULARY = 50_000

# A check's name, its tolerance, the published values by item, and how to compute ours.
Check = tuple[str, float, dict[str, float], Callable[[], dict[str, float]]]


def reproduce() -> pd.DataFrame:
    """Columns: check, item, published, ours, tolerance, status, reason.

    The status is "agrees", "differs" or "not run". Only the published weights are ever run.
    """
    rows = []
    for name, tolerance, published, compute in progress.track(list(_checks()), "Reproducing"):
        try:
            ours, reason = compute(), ""
        except ExplorerError as error:
            ours, reason = {}, str(error)
        for item, theirs in published.items():
            value = ours.get(item, float("nan"))
            status = (
                "not run" if reason else "agrees" if abs(value - theirs) <= tolerance else "differs"
            )
            rows.append((name, item, theirs, value, tolerance, status, reason))
    return pd.DataFrame(
        rows, columns=["check", "item", "published", "ours", "tolerance", "status", "reason"]
    )


def _checks() -> Iterator[Check]:
    yield "Log-probability", 0.005, {"“test!” after “This is a”": -14.7357}, _log_probability
    yield "Case study", 0.002, {"share of “livre”": 0.263}, _case_study
    means = {
        f"{c}, layer {k}": mean for c, row in TABLE_3.items() for k, mean in enumerate(row, start=1)
    }
    # The authors' sample of items is not known: about three standard errors of theirs.
    yield "Table 3", 0.06, means, _table_three
    published = pd.DataFrame(facts.rows("published_cka"))
    for (language, setting), rows in published.groupby(["language", "setting"], sort=False):
        name = f"CKA, English and {languages.name(language)}, {setting}"
        yield name, 0.03, _cka_items(rows), partial(_cka, language, *_CKA_SETTINGS[setting])


def _published(language: str) -> str:
    """A 1000 MB Goldfish model, unless what goes by its name here is a stand-in."""
    (files,) = planning.locate(catalogue.goldfish(language, "1000mb"))
    vocabulary = files.config.get("vocab_size", 0)
    if vocabulary < _GOLDFISH_VOCABULARY or (files.depth, files.width) != (12, 768):
        raise ExplorerError(
            f"{files.name} is a stand-in here: it lacks the published model's shape."
        )
    return files.name


def _log_probability() -> dict[str, float]:
    model = _published("eng_Latn")
    table = patch(model, "This is a", model, "This is a", ["test!", "book"], controls=0).table
    return {"“test!” after “This is a”": table["logprob"].iloc[0]}


def _case_study() -> dict[str, float]:
    models: dict[str, Any] = {
        "source_model": _published("deu_Latn"),
        "target_model": _published("fra_Latn"),
    }
    return {
        "share of “livre”": patch(**paper_case.PAPER | models, controls=0).table["share"].iloc[0]
    }


def _table_three() -> dict[str, float]:
    table = sweep(_published("fra"), "fra", _published("deu"), "deu", "xcomps").table
    return {f"{row.condition}, layer {row.layer}": row.mean for row in table.itertuples()}


def _cka(language: str, level: Any, pooling: Any) -> dict[str, float]:
    sides = [(code, _published(code)) for code in ("eng_Latn", language)]
    result = cka(
        sides, "flores-devtest", level=level, pooling=pooling, protocol="paper", seed=_AUTHORS_SEED
    )
    return _cka_items(result.table)


def _cka_items(rows: pd.DataFrame) -> dict[str, float]:
    return {
        f"{column}, layer {layer}": float(value)
        for column in ("matched", "shuffled")
        for layer, value in zip(rows["layer"], rows[column], strict=True)
    }
