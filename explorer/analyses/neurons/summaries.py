"""The second paper's summaries of the overlap: Figures 1, 3, 4 and 5, and Table 1."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from explorer.analyses.common import stats
from explorer.analyses.neurons import overlap
from explorer.analyses.neurons.atlas import Entry, Study, all_shipped
from explorer.data import languages
from explorer.data.unimorph import CATEGORIES, POS
from explorer.models import catalogue

# Table 1 of the paper: the share of significant pairs for each encoder, and the number of pairs.
PAPER_TABLE_1 = {
    "Definiteness": (0.11, 0.22, 0.13, 45),
    "Comparison": (0.20, 0.90, 0.50, 10),
    "Possession": (0.00, 0.00, 0.00, 1),
    "Aspect": (0.03, 0.10, 0.09, 153),
    "Polarity": (0.33, 0.67, 0.33, 3),
    "Number": (0.40, 0.51, 0.74, 666),
    "Animacy": (0.14, 0.57, 0.32, 28),
    "Mood": (0.00, 0.07, 0.05, 105),
    "Gender": (0.15, 0.32, 0.19, 378),
    "Person": (0.08, 0.25, 0.13, 276),
    POS: (0.04, 0.27, 0.70, 861),
    "Case": (0.10, 0.18, 0.17, 300),
    "Tense": (0.08, 0.23, 0.12, 325),
    "Finiteness": (0.09, 0.18, 0.09, 45),
}
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
_FEWEST_TO_CORRELATE = 4


@lru_cache(maxsize=8)
def of_atlas(k: int, alpha: float) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[dict[str, Any]]] = {
        "table_1": [],
        "distributions": [],
        "genus": [],
        "correlations": [],
    }
    for category in CATEGORIES:
        for study in all_shipped():
            entries = study.of(category)
            if len(entries) < 2:
                continue
            pairs, calibrated = (
                overlap.pairs(entries, entries, k, study.width, alpha, background)
                for background in (None, overlap.background(study, [category]))
            )
            percent, levels = pairs["percent"], overlap.references(study, entries, k)
            name = {"category": category, "encoder": catalogue.label(study.model)}
            published = PAPER_TABLE_1[category]
            rows["table_1"].append(
                name
                | {
                    "significant": pairs["significant"].mean(),
                    "paper": published[catalogue.ENCODERS.index(study.model)],
                    "significant_default": calibrated["significant"].mean(),
                    "pairs": len(pairs),
                    "paper_pairs": published[-1],
                    "mean_percent": percent.mean(),
                    **{key: np.nan if value is None else value for key, value in levels.items()},
                }
            )
            spread = {key: percent.quantile(q) for key, q in QUANTILES.items()}
            rows["distributions"].append(
                name | spread | {"pairs": len(pairs), "chance": levels["chance"]}
            )
            rows["genus"] += [name | row for row in _by_genus(pairs)]
            rows["correlations"] += [name | row for row in _correlations(study, entries, pairs)]
    return {name: pd.DataFrame(table) for name, table in rows.items()}


def _by_genus(pairs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    a, b = (
        pairs[column].map(lambda code: languages.find(code).genus)
        for column in ("language_a", "language_b")
    )
    known = (a != "") & (b != "")
    within, outside = pairs["percent"][known & (a == b)], pairs["percent"][known & (a != b)]
    if len(within) and len(outside):
        yield {
            "within": within.mean(),
            "outside": outside.mean(),
            "pairs_within": len(within),
            "pairs_outside": len(outside),
        }


def _correlations(
    study: Study, entries: dict[str, Entry], pairs: pd.DataFrame
) -> Iterator[dict[str, Any]]:
    """Across languages for their mean overlap; across pairs for syntactic similarity."""
    codes = list(entries)
    if len(codes) < _FEWEST_TO_CORRELATE:
        return
    percent = np.zeros((len(codes), len(codes)))
    percent[np.triu_indices(len(codes), 1)] = pairs["percent"]
    percent += percent.T
    means = percent.sum(axis=0) / (len(codes) - 1)
    size = "wikipedia_mib" if study.model == catalogue.MBERT else "cc100_gib"
    of_language = {
        "values": [len(entry["values"]) for entry in entries.values()],
        "pretraining": [float(getattr(languages.find(code), size)) for code in codes],
    }
    for correlate, values in of_language.items():
        rho, p = stats.spearman_test(means, np.array(values), study.seed)
        yield {"correlate": correlate, "rho": rho, "p": p, "n": len(codes)}
    similarity = np.array([[languages.syntactic_similarity(a, b) for a in codes] for b in codes])
    known = stats.complete_rows(similarity)
    if len(known) >= _FEWEST_TO_CORRELATE:
        rho, p = stats.mantel(
            percent[np.ix_(known, known)], similarity[np.ix_(known, known)], study.seed
        )
        yield {"correlate": "syntax", "rho": rho, "p": p, "n": len(known) * (len(known) - 1) // 2}
