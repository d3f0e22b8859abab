"""Parallel text: FLORES-200, parallel treebanks, the starter corpus, a hub data set or a file."""

import io
import os
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from explorer.data import conllu_files, facts, languages, sources, treebanks, user_tables
from explorer.data.decoding import read_text
from explorer.data.text import normalise
from explorer.errors import ExplorerError, Unavailable, first_line
from explorer.runtime import cache, downloads, hosting, limits, settings

FLORES = downloads.Remote(
    "FLORES-200",
    "https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz",
    "flores200_dataset.tar.gz",
    25_585_843,
    "b8b0b76783024b85797e5cc75064eb83fc5288b41e9654dabc7be6ae944011f6",
)
NAMES = {
    "flores": "FLORES-200 dev",
    "flores-devtest": "FLORES-200 devtest",
    "pud": "Parallel UD treebanks",
    "starter": "Starter corpus (model-written)",
}
HUB = "hub:"


@dataclass(frozen=True)
class Corpus:
    name: str
    columns: dict[str, list[str]]  # by language, equally long
    lines: list[int] | None = None  # where each row is in a user's file

    def __len__(self) -> int:
        return len(self.sentences)

    @property
    def sentences(self) -> list[str]:
        """Of the first language."""
        return next(iter(self.columns.values()))

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """As a spreadsheet or an editor shows them."""
        return np.array(self.lines)[rows] if self.lines else rows + 1

    def describe(self) -> dict[str, Any]:
        return {"corpus": self.name, "rows": len(self), "sha256": cache.digest(self.columns)}

    def at(self, rows: np.ndarray) -> dict[str, list[str]]:
        return {code: [texts[row] for row in rows] for code, texts in self.columns.items()}

    def sample(self, n: int, seed: int, among_first: int | None = None) -> np.ndarray:
        """Row numbers, the same for any languages, so that adding one keeps the others' work."""
        pool = min(len(self), among_first) if among_first and n <= among_first else len(self)
        return np.random.RandomState(seed).permutation(pool)[:n]


def load(corpus: str | os.PathLike[str], wanted: Sequence[str]) -> Corpus:
    codes = list(dict.fromkeys(wanted))
    lines: list[int] | None = None
    source = corpus if isinstance(corpus, str) else ""
    if source in ("flores", "flores-devtest"):
        name, columns = NAMES[source], _flores(codes, "dev" if source == "flores" else "devtest")
    elif source == "pud":
        name, columns = NAMES[source], _parallel_treebanks(codes)
    elif source == "starter":
        rows = facts.rows("sentences", "starter")
        name, columns = NAMES[source], {code: [row[code] for row in rows] for code in rows[0]}
    elif source.startswith(HUB):
        name, columns = source.removeprefix(HUB), _hub(source.removeprefix(HUB))
    else:
        own = sources.find(corpus)
        columns, lines = user_tables.parallel_text(own, codes)
        name = own.path.name
    languages.require_among(codes, columns, name)
    if len({len(columns[code]) for code in codes}) > 1:
        counts = ", ".join(f"{languages.name(code)} {len(columns[code]):,}" for code in codes)
        raise ExplorerError(f"The files of {name} differ in length: {counts} lines.")
    return Corpus(name, {code: columns[code] for code in codes}, lines)


def languages_in(file: str) -> list[str]:
    _, every = user_tables.parts(sources.find(file), languages.of_heading)
    return list(dict.fromkeys(part.meaning for part in every if part.meaning))


def has_flores() -> bool:
    folder = settings.data_folder()
    return (downloads.folder() / FLORES.path).exists() or bool(
        folder and (folder / "flores200").is_dir()
    )


def codes_in(corpus: str | os.PathLike[str], named: Sequence[str]) -> list[str]:
    """The languages' codes. A bare name takes the script that the parallel treebanks have."""
    pinned = [treebanks.pinned_language(name, "pud") if corpus == "pud" else None for name in named]
    return [code or languages.find(name).code for code, name in zip(pinned, named, strict=True)]


def unrelated_text(language: str | None) -> Corpus | None:
    """Sentences for the patching controls: those that ship, else FLORES, if it can be had."""
    if language in languages.PAPER_LANGUAGES:
        return load("starter", [language])
    if language is None or not languages.find(language).flores:
        return None
    try:
        return load("flores", [language])
    except Unavailable:
        return None


def _flores(codes: list[str], split: str) -> dict[str, list[str]]:
    files = {}
    for code in codes:
        language = languages.find(code)
        if not language.flores:
            raise ExplorerError(f"FLORES-200 has no {language.name}. Choose another corpus.")
        files[code] = f"{split}/{language.flores}.{split}"
    folder = settings.data_folder()
    local = {file: folder / "flores200" / file for file in files.values()} if folder else {}
    texts = {file: read_text(path) for file, path in local.items() if path.is_file()}
    if missing := set(files.values()) - texts.keys():
        texts |= _from_archive(missing)
    # Only LF and CRLF end a line: str.splitlines would also split at U+2028 and others.
    return {
        code: [normalise(line) for line in io.StringIO(texts[file], newline=None)]
        for code, file in files.items()
    }


def _from_archive(files: set[str]) -> dict[str, str]:
    keys = {file: cache.key("flores", FLORES.sha256, file) for file in files}
    found = {file: content for file, key in keys.items() if (content := cache.read(key))}
    if len(found) < len(files):
        with tarfile.open(downloads.fetch(FLORES), "r|gz") as archive:
            for member in archive:
                file = member.name.partition("flores200_dataset/")[2]
                if file in files and (stream := archive.extractfile(member)):
                    found[file] = stream.read()
                    cache.write(keys[file], found[file])
    if absent := files - found.keys():
        raise ExplorerError(f"The FLORES-200 archive has no {min(absent)}.")
    return {file: content.decode() for file, content in found.items()}


def _parallel_treebanks(codes: list[str]) -> dict[str, list[str]]:
    """Joined by sentence id, since some treebanks have another order."""
    found = downloads.asking_once(lambda code: treebanks.pinned(code, "pud"), codes)
    tables = [_sentences_by_id(*treebank.files[0]) for treebank in found]
    ids = sorted(set().union(*tables))
    return {
        code: [table.get(i, "") for i in ids] for code, table in zip(codes, tables, strict=True)
    }


@lru_cache(maxsize=32)
def _sentences_by_id(name: str, content: str) -> dict[str, str]:
    blocks = (conllu_files.comments(block) for block in conllu_files.split(content, name))
    return {block["sent_id"]: normalise(block["text"]) for block in blocks}


def _hub(address: str) -> dict[str, list[str]]:
    """`owner/name`, and perhaps `:config`, `:split` or both. It has a column per language."""
    hosting.require_allowed("fetch a data set")
    import datasets

    name, *rest = address.split(":", 2)
    config, split = [None, None, *rest][-2:]
    try:
        if len(rest) == 1 and split in datasets.get_dataset_config_names(name):
            config, split = split, None
        builder = datasets.load_dataset_builder(name, config)
        if not os.path.isdir(builder.cache_dir) and not os.path.isdir(name):
            downloads.require_consent(name, builder.info.download_size or 0)
        builder.download_and_prepare()
        splits = builder.as_dataset()
    except ExplorerError:
        raise
    except Exception as error:  # datasets has no common base class for its errors
        raise Unavailable(
            f"The data set {name} could not be loaded: {first_line(error)}"
        ) from error
    if (split := split or next(iter(splits))) not in splits:
        raise ExplorerError(f"{name} has no split {split}. It has: {', '.join(splits)}.")
    table = splits[split].flatten()  # "translation.fr" is the usual nested form
    limits.require_in_file(name, "rows", len(table))
    columns = {}
    for column, feature in table.features.items():
        language = languages.recognise(column.split(".")[-1].removeprefix("sentence_"))
        if language and column != "id" and "string" in getattr(feature, "dtype", ""):
            columns[language.code] = [
                normalise(cell or "") for cell in table.data[column].to_pylist()
            ]
    return columns
