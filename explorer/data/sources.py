"""A user's table or folder, with the meanings that the user has assigned to its columns or files.

Such a source is written as `rows.tsv?English=2&French=4&header=0`. Being text, it goes wherever a
file's name does: into a link, a command, a snippet and a saved result.
"""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar
from urllib.parse import parse_qsl, urlencode

import cachetools
import xxhash

from explorer.data import decoding, languages, user_files
from explorer.data.table_files import Naming
from explorer.errors import ExplorerError
from explorer.fields import Count, Name, checked

P = ParamSpec("P")
T = TypeVar("T")

_HEADER, _LANGUAGE = "header", "all_in"


class Source(NamedTuple):
    path: Path
    columns: tuple[tuple[str, str], ...] = ()  # a meaning; and a heading, a file's name or a number
    header: int | None = None  # its line, or 0 for none
    language: str | None = None  # of every row

    def naming(self, usual: Naming) -> Naming:
        """An assigned heading too helps to find the header."""
        assigned = {part for _, part in self.columns if not part.isdecimal()}
        return lambda heading: heading if heading in assigned else usual(heading)

    def meanings(self, labels: Sequence[str], naming: Naming) -> dict[int, str]:
        """The assigned ones, by their place among a table's headings or a folder's files."""
        places = {label: place for place, label in reversed(list(enumerate(labels)))}
        places |= {str(place + 1): place for place in range(len(labels))}
        found: dict[int, str] = {}
        for meaning, part in self.columns:
            if part not in places:
                raise ExplorerError(f"{self.path.name} has no “{part}”: {', '.join(labels)[:200]}.")
            if (own := naming(meaning)) is None:
                raise ExplorerError(f"“{meaning}” is no language or column that is needed here.")
            if found.setdefault(places[part], own) != own:
                raise ExplorerError(f"“{part}” of {self.path.name} is assigned twice.")
        return found


@checked
def assign(
    file: Name,
    columns: Mapping[str, str | int],
    header: Count | None = None,
    language: str | None = None,
) -> str:
    """Say what a table's columns or a folder's files hold. Pass the result in place of the file.

    columns: for each language or needed column, a heading, a file's name, or a number from 1.
    header: the header's line, or 0 if there is none. Columns that all go by number have none.
    language: the language of every row, for minimal pairs or facts without such a column.
    """
    if header is None and columns and all(isinstance(part, int) for part in columns.values()):
        header = 0
    options = {_HEADER: header, _LANGUAGE: language}
    query = urlencode({**columns, **{key: v for key, v in options.items() if v is not None}})
    plain = os.path.abspath(file) if isinstance(file, os.PathLike) else without_assignment(file)
    return f"{plain}?{query}".removesuffix("?")


def without_assignment(name: str) -> str:
    plain, mark, query = name.rpartition("?")
    return plain if mark and "=" in query and not user_files.exists(name) else name


def find(name: Name) -> Source:
    plain = without_assignment(text := os.fspath(name))
    given = dict(parse_qsl(text[len(plain) + 1 :]))
    header, language = given.pop(_HEADER, None), given.pop(_LANGUAGE, None)
    if header is not None and not (header.isdecimal() and len(header) < 8):
        raise ExplorerError(f"header must be a line's number, or 0 for none, not “{header}”.")
    return Source(
        user_files.resolve(plain),
        tuple(given.items()),
        None if header is None else int(header),
        language and languages.find(language).code,
    )


def once_per_content(parse: Callable[P, T]) -> Callable[P, T]:
    """Keeps the last few results, since a page names its files anew at every click.

    A source or a path among the arguments counts by its bytes too.
    """

    def key(*arguments: object) -> tuple[object, ...]:
        paths = (given.path if isinstance(given, Source) else given for given in arguments)
        contents = (decoding.read_bytes(path) for path in paths if isinstance(path, Path))
        return (*arguments, *map(xxhash.xxh3_128_digest, contents))

    return cachetools.cached(cachetools.LRUCache(4), key, threading.Lock())(parse)
