"""Universal Dependencies treebanks: the pinned releases, any other by name, or a user's files."""

import hashlib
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
from explorer.errors import ExplorerError
from explorer.runtime import downloads, hosting, limits, settings

SERVER = "https://raw.githubusercontent.com/UniversalDependencies"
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
    paths = sorted([*path.glob("*.conllu"), *path.glob("*.conllu.gz")]) if path.is_dir() else [path]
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
    language_name, title = name.removeprefix("UD_").split("-")
    language = languages.find(language_name)
    aliases = next(
        (r["aliases"] for r in facts.rows("languages") if r["code"] == language.code), ""
    )
    prefix = next((code for code in aliases.split() if len(code) == 2), language.code[:3])
    files = [f"{prefix}_{title.lower()}-ud-{part}.conllu" for part in ("dev", "test", "train")]
    places = [f"{name}/{OTHER_RELEASE}/{file}" for file in files]
    paths = [_in_data_folder("ud", name, file) for file in files]
    if any(paths):
        return Treebank(name, _read(filter(None, paths)), language.code)
    # Which parts a treebank has is learnt once; the marker says that all of them are here.
    complete = downloads.folder() / name / OTHER_RELEASE / "complete"
    if not complete.exists():
        downloads.require_consent(
            name, lambda: sum(downloads.size_at(f"{SERVER}/{place}") for place in places)
        )
        for place in places:
            try:
                downloads.fetch(downloads.Remote(name, f"{SERVER}/{place}", place, None))
            except downloads.NotFound:
                if "-test." in place:  # only the test file always exists
                    raise
        complete.touch()
    return Treebank(
        name, _read(sorted(complete.parent.glob("*.conllu"))), language.code, OTHER_RELEASE
    )
