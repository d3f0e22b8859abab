"""XCOMPS (He et al. 2025). Its schema is only partly documented, so every assumption is checked."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any

from explorer.data import languages
from explorer.data.decoding import read_text
from explorer.data.text import normalise
from explorer.errors import ExplorerError, Unavailable
from explorer.runtime import downloads, settings

SERVER = "https://raw.githubusercontent.com/LinyangHe/XCOMPS"
COMMIT = "60c8ce9cc3b693f8f45f4213c8218f6af1ceabea"
CODES = "ar ca de el es fa fr he hu ja ko nl ru tr uk vi zh".split()  # noqa: SIM905
GIT_BLOBS = {
    "de": "f3b2e4606c3a3c836e62b1e2ef58a642e4c0101b",
    "fr": "f26634d0abda76c06eb6db50b99d3503cad11274",
}
_SENTENCES = ("acceptable_sent", "unacceptable_sent")
_LEAST_AGREEMENT = 0.8

Records = dict[str, dict[str, Any]]
Sentences = dict[str, tuple[str, str]]


def joined(
    source_file: Path, target_file: Path, source: str, target: str
) -> tuple[Sentences, Sentences, Counter[str]]:
    """Both languages' sentences, without the rows that are not the same item in both."""
    first, second = _parse(source_file), _parse(target_file)
    shared = [key for key in second if key in first]
    if not shared:
        raise ExplorerError(
            "The two XCOMPS files share no item id, so their rows cannot be joined."
        )
    same = set(shared) if source == target else _same_items(first, second, shared)
    if len(same) < _LEAST_AGREEMENT * len(shared):
        raise ExplorerError(
            f"Rows with one id are not the same item in the {languages.name(source)} and the "
            f"{languages.name(target)} XCOMPS file: concept, property and sample type agree for "
            f"only {len(same):,} of {len(shared):,}. Use a table of your own."
        )
    differing = set(shared) - same

    def sentences(records: Records) -> Sentences:
        return {
            key: (normalise(row.get(_SENTENCES[0]) or ""), normalise(row.get(_SENTENCES[1]) or ""))
            for key, row in records.items()
            if key not in differing
        }

    left_out = Counter({"the id names different items in the two languages": len(differing)})
    return sentences(first), sentences(second), left_out


def _same_items(first: Records, second: Records, shared: list[str]) -> set[str]:
    """The fields may be in English or translated: either way, a value must keep one partner."""
    same, checked = set(shared), False
    for field in ("acceptable_concept", "unacceptable_concept", "property", "negative_sample_type"):
        values = {key: (first[key].get(field), second[key].get(field)) for key in shared}
        values = {key: (str(a), str(b)) for key, (a, b) in values.items() if a and b}
        counts = Counter(values.values())
        ours, theirs = {a for a, _ in counts}, {b for _, b in counts}
        untranslated = 2 * len(ours & theirs) > len(ours)
        if untranslated or field == "negative_sample_type":
            same -= {key for key, (a, b) in values.items() if a != b}
        else:
            commonest_last = [pair for pair, _ in counts.most_common()[::-1]]
            forward, backward = dict(commonest_last), {b: a for a, b in commonest_last}
            same -= {key for key, (a, b) in values.items() if forward[a] != b and backward[b] != a}
        checked |= bool(values) and field != "negative_sample_type"
    if not checked:
        raise ExplorerError(
            "The XCOMPS files have no acceptable_concept or property field, so it cannot be "
            "checked that rows with one id are the same item. Use a table of your own."
        )
    return same


def file(language: str) -> Path:
    text = languages.find(language).flores
    code = next((code for code in CODES if text and languages.find(code).flores == text), None)
    if code is None:
        names = ", ".join(sorted(map(languages.name, CODES)))
        raise ExplorerError(f"XCOMPS has no {languages.name(language)}. It has: {names}.")
    name = f"comps_{code}.json"
    folder = settings.data_folder()
    if folder and (folder / "xcomps" / name).is_file():
        return folder / "xcomps" / name

    def check(path: Path) -> None:
        content = path.read_bytes()
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        if GIT_BLOBS.get(code, blob) != blob:
            raise Unavailable(f"The download of {name} has the wrong checksum and was discarded.")
        _parse(path)

    title, place = f"XCOMPS {languages.name(language)}", f"{COMMIT}/data/{name}"
    remote = downloads.Remote(title, f"{SERVER}/{place}", f"xcomps/{place}", None)
    return downloads.fetch(remote, check)


def _parse(path: Path) -> Records:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ExplorerError(f"{path.name} is not one JSON object: {error}.") from error
    rows = list(content.values()) if isinstance(content, dict) else []
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise ExplorerError(f"{path.name} is not a JSON object of records, as XCOMPS files are.")
    for field in _SENTENCES:
        if not any(isinstance(row.get(field), str) for row in rows):
            raise ExplorerError(f"{path.name} has no field {field}; it has: {', '.join(rows[0])}.")
    by_id = {str(row.get("id")): row for row in rows if "id" in row}
    return by_id if len(by_id) == len(rows) else dict(content)
