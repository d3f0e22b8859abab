"""Universal Dependencies treebanks: the pinned releases, any other by name, or a user's files."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from explorer.data import conllu_files, facts, languages, user_files
from explorer.data.conllu_files import Sentence
from explorer.data.decoding import read_text
from explorer.errors import ExplorerError, Unavailable
from explorer.runtime import downloads, hosting, limits, settings

SERVER = "https://raw.githubusercontent.com/UniversalDependencies"
LISTINGS = "https://api.github.com/repos/UniversalDependencies"
OTHER_RELEASE = "r2.16"  # for a treebank that is named but not pinned
_REPOSITORY = re.compile(r"UD_([A-Za-z_]+)-([A-Za-z0-9]+)")


@dataclass(frozen=True)
class Treebank:
    name: str
    files: tuple[tuple[str, str], ...] = field(repr=False)  # each file's name and content
    language: str | None = None
    release: str | None = None
    commit: str | None = None

    def describe(self) -> dict[str, Any]:
        """What was read, with a fingerprint that is the same for a packed and a plain copy."""
        return {
            "treebank": self.name,
            "release": self.release,
            "commit": self.commit,
            "files": [name for name, _ in self.files],
            "sha256": hashlib.sha256("".join(text for _, text in self.files).encode()).hexdigest(),
        }


@dataclass(frozen=True)
class Sample:
    sentences: list[Sentence]
    capped: bool  # whether the treebank has more
    withheld: int  # sentences that were passed over because they have no text


def _read(paths: Iterable[Path]) -> tuple[tuple[str, str], ...]:
    once_each = {path.name.removesuffix(".gz"): path for path in paths}
    return tuple((name, read_text(path)) for name, path in once_each.items())


def pinned_languages(collection: str = "ud") -> list[str]:
    rows = facts.rows("treebanks")
    return list(dict.fromkeys(row["language"] for row in rows if row["collection"] == collection))


def pinned_language(language: str, collection: str = "ud") -> str | None:
    """The pinned treebank's code for a language.

    A bare name such as "Serbian" takes the treebank's script. A script that is named must be it.
    """
    wanted = languages.find(language)
    for code in pinned_languages(collection):
        same_text = wanted.flores and wanted.flores == languages.find(code).flores
        if code == wanted.code or same_text:
            return code
        if code[:3] == wanted.code[:3]:
            if not languages.names_script(language):
                return code
            raise ExplorerError(
                f"The pinned treebank is in {languages.name(code)}, which has another script than "
                f"{wanted.name} ({wanted.code}). Choose {code}, or give other text."
            )
    return None


def pinned(language: str, collection: str = "ud") -> Treebank:
    code = pinned_language(language, collection)
    if code is None:
        kind = "parallel treebank" if collection == "pud" else "treebank"
        raise ExplorerError(
            f"No {kind} is pinned for {languages.name(language)}. Choose another language, or "
            "give a file of your own."
        )
    rows = [
        r for r in facts.rows("treebanks") if (r["collection"], r["language"]) == (collection, code)
    ]
    name, release, commit = (rows[0][column] for column in ("repository", "release", "commit"))

    def path_of(row: dict[str, str]) -> Path:
        title = f"{name} ({row['file'].split('-')[-1].removesuffix('.conllu')})"
        place = f"{name}/{commit}/{row['file']}"
        remote = downloads.Remote(
            title, f"{SERVER}/{place}", place, int(row["bytes"]), row["sha256"]
        )
        return _in_data_folder(collection, name, row["file"]) or downloads.fetch(remote)

    return Treebank(name, _read(downloads.asking_once(path_of, rows)), code, release, commit)


def find(treebank: str | os.PathLike[str]) -> Treebank:
    """A language, a repository name such as UD_Korean-GSD, a CoNLL-U file or a folder of them."""
    text = os.fspath(treebank)
    if isinstance(treebank, str):
        if languages.recognise(text):
            return pinned(text)
        if _REPOSITORY.fullmatch(text) and not user_files.exists(text):
            return _by_repository(text)
        if not re.search(r"[./\\:]", text) and not user_files.exists(text):
            languages.find(text)  # raises, with a suggestion
    path = user_files.resolve(text)
    paths = _conllu_in(path) if path.is_dir() else [path]
    if not paths:
        raise ExplorerError(f"The folder {path.name} holds no .conllu or .conllu.gz file.")
    return Treebank(path.name, _read(paths))


def blocks(treebank: Treebank) -> list[tuple[str, str]]:
    """Each sentence's CoNLL-U text, and the name of its file."""
    return [(b, name) for name, text in treebank.files for b in conllu_files.split(text, name)]


@lru_cache(maxsize=4)
def sample(treebank: Treebank) -> Sample:
    """Whole sentences from the pooled files, up to the cap on words: always the same ones."""
    every = blocks(treebank)
    chosen, words, withheld = {}, 0, 0
    # RandomState, whose stream numpy never changes.
    for number in np.random.RandomState(0).permutation(len(every)):
        sentence = conllu_files.parse(*every[number])
        if sentence.withheld:
            withheld += 1
            continue
        words += len(sentence.words)
        if words > limits.TREEBANK_WORDS:
            break
        chosen[number] = sentence
    if withheld and not chosen:
        raise ExplorerError(
            f"{treebank.name} has no text: its words are all “_”. Such a treebank's README says "
            "how to put the licensed text back; or choose another."
        )
    if not chosen:
        raise ExplorerError(f"{treebank.name} holds no sentences.")
    return Sample([chosen[n] for n in sorted(chosen)], words > limits.TREEBANK_WORDS, withheld)


def _in_data_folder(collection: str, repository: str, file: str) -> Path | None:
    folder = settings.data_folder()
    paths = (
        [folder / collection / repository / name for name in (file, f"{file}.gz")] if folder else []
    )
    return next((path for path in paths if path.is_file()), None)


def _by_repository(name: str) -> Treebank:
    for row in facts.rows("treebanks"):
        if row["repository"] == name:
            return pinned(row["language"], row["collection"])
    hosting.require_allowed("fetch a treebank")
    # UD has many languages that no model or other corpus here knows.
    known = languages.recognise(name.removeprefix("UD_").split("-")[0])
    language, folder = known.code if known else None, settings.data_folder()
    if folder and (paths := _conllu_in(folder / "ud" / name)):
        return Treebank(name, _read(paths), language)
    # Only the repository knows its files: they are named by UD's own codes, and some are split.
    place = f"{name}/{OTHER_RELEASE}"
    address = f"{LISTINGS}/{name}/contents?ref={OTHER_RELEASE}"
    with downloads.only_approved([name]):  # the list is small, and tells the size to ask about
        listing = downloads.fetch(
            downloads.Remote(name, address, f"{place}/files.json", None), _sizes
        )
    sizes = _sizes(listing)
    if not all((listing.parent / file).exists() for file in sizes):
        downloads.require_consent(name, sum(sizes.values()))
    remotes = (
        downloads.Remote(name, f"{SERVER}/{place}/{f}", f"{place}/{f}", n) for f, n in sizes.items()
    )
    return Treebank(name, _read(map(downloads.fetch, remotes)), language, OTHER_RELEASE)


def _conllu_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.conllu"), *folder.glob("*.conllu.gz")])


def _sizes(listing: Path) -> dict[str, int]:
    """Of a repository's CoNLL-U files, from GitHub's list of its contents."""
    try:
        sizes = {entry["name"]: int(entry["size"]) for entry in json.loads(listing.read_bytes())}
        return {
            name: sizes[name] for name in sorted(sizes) if re.fullmatch(r"\w[\w.-]*\.conllu", name)
        }
    except (ValueError, TypeError, KeyError):
        raise Unavailable(
            "GitHub's list of the treebank's files is unreadable. Try again."
        ) from None
