"""How many of their top neurons languages share, and what to compare that with."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from explorer.analyses.common import stats
from explorer.analyses.neurons import null
from explorer.analyses.neurons.atlas import Entry, Study, is_weak
from explorer.data import languages


def by_family(entries: dict[str, Entry]) -> dict[str, Entry]:
    """In order of family, genus and name. Rows that are no language come last."""

    def place(row: str) -> tuple[bool, str, str, str]:
        known = languages.recognise(row)
        if known is None:
            return True, "", "", row
        family = "Indo-European" if known.code == "lat_Latn" else known.family  # WALS has no Latin
        return False, family or "~", known.genus or "~", known.name

    return {row: entries[row] for row in sorted(entries, key=place)}


def membership(neurons: list[list[int]], k: int, width: int) -> np.ndarray:
    """[list, neuron]: 1 where a neuron is among a list's first k."""
    marks = np.zeros((len(neurons), width), dtype=np.float32)
    for row, chosen in enumerate(neurons):
        marks[row, chosen[:k]] = 1
    return marks


def pairs(
    first: dict[str, Entry],
    second: dict[str, Entry],
    k: int,
    width: int,
    alpha: float,
    background: list[list[int]] | None,
) -> pd.DataFrame:
    """Each two different languages, with p and Holm's correction over these pairs.

    One category on both sides gives each pair once. `background` holds the neurons of unrelated
    probes; without it, the null is the paper's.
    """
    rows, columns = np.array(list(first)), np.array(list(second))
    marks = [
        membership([e["neurons"] for e in side.values()], k, width) for side in (first, second)
    ]
    different = rows[:, None] != columns
    a, b = np.nonzero(np.triu(different) if first is second else different)
    shared = (marks[0] @ marks[1].T)[a, b].astype(int)
    if background is None:
        p = stats.overlap_p(shared, k, width)
    else:
        tails = null.tails(np.concatenate(marks), membership(background, k, width))
        # Either probe may be the one that is held fixed. The larger p counts.
        p = np.maximum(tails[a, shared], tails[len(rows) + b, shared])
    corrected = stats.holm(p)
    return pd.DataFrame(
        {
            "language_a": rows[a],
            "language_b": columns[b],
            "shared": shared,
            "percent": 100 * shared / k,
            "p": p,
            "p_holm": corrected,
            "significant": corrected <= alpha,
        }
    )


def percents(entries: dict[str, Entry], k: int, width: int) -> np.ndarray:
    """The overlap of each two languages, without a test."""
    marks = membership([entry["neurons"] for entry in entries.values()], k, width)
    return 100 * (marks @ marks.T)[np.triu_indices(len(marks), 1)] / k


def background(study: Study, compared: Collection[str]) -> list[list[int]]:
    """The neurons of the probes of all other categories, and of any probes of shuffled labels."""
    others = [entry["neurons"] for entry in study.entries if entry["category"] not in compared]
    return others + [e["control_neurons"] for e in study.entries if "control_neurons" in e]


def references(study: Study, entries: dict[str, Entry], k: int) -> dict[str, float | None]:
    """In percent: chance; the floor (another category in another language); and the ceiling (the
    same language and category on another split)."""
    category = next(iter(entries.values()))["category"]
    others = [e for e in study.entries if e["category"] != category and e["language"] in entries]
    own = membership([entry["neurons"] for entry in entries.values()], k, study.width)
    across = own @ membership([entry["neurons"] for entry in others], k, study.width).T
    foreign = np.array(list(entries))[:, None] != np.array(
        [e["language"] for e in others], dtype=str
    )
    again = [shared_with_other_split(e, k) for e in entries.values() if "other_split" in e]
    return {
        "chance": 100 * k / study.width,
        "floor": 100 * float(across[foreign].mean()) / k if foreign.any() else None,
        "ceiling": 100 * float(np.mean(again)) / k if again else None,
    }


def shared_with_other_split(entry: Entry, k: int) -> float:
    if "other_split" not in entry:
        return float("nan")
    return len(set(entry["neurons"][:k]) & set(entry["other_split"][:k]))


def probes(study: Study, entries: dict[str, Entry], k: int) -> pd.DataFrame:
    rows = []
    for row, entry in entries.items():
        known, source = languages.recognise(row), study.treebanks[row]
        rows.append(
            {
                "language": row,
                "category": entry["category"],
                "name": languages.name(row),
                "family": known.family if known else "",
                "genus": known.genus if known else "",
                "treebank": f"{source['treebank']} {source['release'] or ''}".strip(),
                "words": source["words"],
                "labelled_words": sum(entry["tokens"]),
                "values": " ".join(entry["values"]),
                "nmi": entry["nmi"][k - 1],
                "random_nmi": entry["random_nmi"][k - 1],
                "accuracy": entry["accuracy"][k - 1],
                "majority": entry["majority"],
                "weak": is_weak(entry, k),
                "ceiling": 100 * shared_with_other_split(entry, k) / k,
            }
        )
    return pd.DataFrame(rows)


def transfer(entries: dict[str, Entry]) -> pd.DataFrame:
    """Each language's probe, on its own test words, restricted to each language's neurons."""
    rows = [
        # Below 0, a probe is worse than guessing, however much worse random neurons are.
        (row, donor, nmi, entry["transfer_random"][0], nmi > max(0, entry["transfer_random"][1]))
        for row, entry in entries.items()
        for donor, nmi in entry.get("transfer", {}).items()
        if donor in entries
    ]
    return pd.DataFrame(rows, columns=["probe", "neurons", "nmi", "random", "above_random"])
