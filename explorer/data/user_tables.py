"""Users' files as parallel text, or as records with named columns."""

import csv
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from explorer.data import decoding, languages, table_files
from explorer.data.sources import Source, once_per_content
from explorer.data.table_files import SENTENCE, Naming, Table, fault, mostly
from explorer.errors import ExplorerError

# Language codes that also head columns of row numbers and labels.
_MAYBE_INDEX = re.compile(r"(?i)(?:.*[\W_])?(?:id|ind|no|nr|num|cat|new)(?:\.txt)?")
_NOT_A_TEXT = re.compile(
    r"(?i)^(?:[._~#]|readme|licen[cs]e|copying|changelog|citation|metadata)"
    r"|(?:~|\.(?:bak|old|orig|tmp|swp|log|md|pdf|docx?|xlsx?|jsonl?|ya?ml|xml|zip|py|sh))$"
)
# What a line shows of a file that holds more than sentences.
_OTHER_CONTENT = {
    "tags of SGML, XML or HTML": re.compile(r"<[A-Za-z/?!][^<>]*>.*"),
    "several columns": re.compile(r".*(?:\t|\|\|\|).*"),
    "JSON": re.compile(r'[{\[]\s*".*[}\]],?'),
    "subtitles' timings": re.compile(r"[\d:.,]+ --> .*"),
}


class Record(NamedTuple):
    line: int
    cells: dict[str, str]


class Part(NamedTuple):
    """A table's column, or a folder's file. It is read only if it is needed."""

    label: str
    meaning: str | None  # a language's code, or a column's name
    read: Callable[..., list[str]]


def parts(source: Source, naming: Naming) -> tuple[Table | None, list[Part]]:
    """With the meanings that the user assigned, and else those that their names give."""
    if source.path.is_dir() and naming is languages.of_heading:
        files = sorted(file for file in source.path.glob("*") if file.is_file())
        codes = languages.of_files([f.name for f in files if not _NOT_A_TEXT.search(f.name)])
        table = None
        found = [Part(f.name, codes.get(f.name), partial(_sentences, f)) for f in files]
    else:
        table = _table(source, naming)
        found = [Part(h, naming(h), partial(table.column, n)) for n, h in enumerate(table.headings)]
    own = source.meanings([part.label for part in found], naming)
    for at, part in enumerate(found):
        may_be_index = naming is languages.of_heading and _MAYBE_INDEX.fullmatch(part.label)
        if at in own or part.meaning in own.values():
            found[at] = part._replace(meaning=own.get(at))
        elif part.meaning and may_be_index and _is_index(part, found, source.path.name):
            found[at] = part._replace(meaning=None)
    return table, found


@once_per_content
def _table(source: Source, naming: Naming) -> Table:
    return table_files.read(source.path, source.naming(naming), source.header)


def parallel_text(
    source: Source, wanted: Collection[str] = ()
) -> tuple[dict[str, list[str]], list[int]]:
    """Sentences by language, by default for all that it has; and each row's line."""
    table, every = parts(source, languages.of_heading)
    present = list(dict.fromkeys(part.meaning for part in every if part.meaning))
    if len(present) < 2 and not source.columns:
        raise _unusable(source, table, "names fewer than two languages, such as French or fr")
    languages.require_among(wanted, present, source.path.name)
    chosen = _one_each(source, table, every, wanted or present)
    texts = {code: part.read() for code, part in chosen.items()}
    if len(set(map(len, texts.values()))) > 1:
        counts = " and ".join(f"{chosen[c].label} has {len(t):,} lines" for c, t in texts.items())
        raise ExplorerError(f"{counts}. Each file needs the same sentence on the same line.")
    rows = table.rows if table else list(enumerate(zip(*texts.values(), strict=True), start=1))
    used = [n for n, part in enumerate(every) if part.meaning] if table else range(len(texts))
    kept = [
        n
        for n, (_, row) in enumerate(rows)
        if any(str(row[at]).strip() for at in used if at < len(row))
    ]
    if not kept:
        raise ExplorerError(f"{source.path.name} holds no sentences.")
    return {code: [own[n] for n in kept] for code, own in texts.items()}, [rows[n][0] for n in kept]


def records(source: Source, required: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
    """Rows by the given column names. A column called `language` holds canonical codes."""
    table, every = parts(source, Names((*required, *optional)))
    assert table
    chosen = _one_each(source, table, every, (*required, *optional))
    given = {"language", "id"} if source.language else set()  # the id is then the row's line
    if missing := [name for name in required if name not in chosen.keys() | given]:
        raise _unusable(source, table, f"has no column {', '.join(missing)}")
    columns, found = {name: part.read(name in optional) for name, part in chosen.items()}, []
    for number, (line, _) in enumerate(table.rows):
        if any((own := {name: cells[number] for name, cells in columns.items()}).values()):
            fixed = {"language": source.language or "", "id": str(line) * bool(given)}
            cells = {n: own.get(n, fixed.get(n, "")) for n in (*required, *optional)}
            if cells.get("language") or "language" in required:
                place = f"{table.name}, line {line}: "
                cells["language"] = languages.find(cells["language"], place).code
            found.append(Record(line, cells))
    if not found:
        raise ExplorerError(f"{table.name} has no rows under its header. Add at least one.")
    return found


def unique(source: Source, key: Sequence[str], others: Sequence[str]) -> list[dict[str, str]]:
    """Rows that the `key` columns identify: a repeated key would silently replace a row."""
    seen: dict[tuple[str, ...], Record] = {}
    for record in records(source, (*key, *others)):
        if not all(values := tuple(record.cells[column] for column in key)):
            raise fault(source.path.name, record.line, f"the {key[values.index('')]} is empty.")
        if (first := seen.setdefault(values, record)).cells != record.cells:
            problem = f"its {' and '.join(key)} are those of line {first.line}. Change one of them."
            raise fault(source.path.name, record.line, problem)
    return [record.cells for record in seen.values()]


class Names(tuple[str, ...]):
    """The naming of columns that have these names, in any letter case and spacing."""

    def __call__(self, heading: str) -> str | None:
        squashed = re.sub(r"[\s_-]+", "", heading).casefold()
        return next((name for name in self if name.replace("_", "").casefold() == squashed), None)


def _unusable(source: Source, table: Table | None, problem: str) -> ExplorerError:
    if table is None:
        return ExplorerError(
            f"The folder {source.path.name} {problem}. Rename or assign its files."
        )
    header = f"the header “{' | '.join(table.headings)[:120]}” {problem}"
    return fault(table.name, table.header_line or 1, f"{header}. Rename or assign the columns.")


def _one_each(
    source: Source, table: Table | None, every: list[Part], wanted: Collection[str]
) -> dict[str, Part]:
    chosen: dict[str, Part] = {}
    for part in every:
        if not part.meaning or part.meaning not in wanted:
            continue
        if (first := chosen.setdefault(part.meaning, part)) is not part:
            both = (
                f"“{first.label}” and “{part.label}”, which are both {languages.name(part.meaning)}"
            )
            raise _unusable(source, table, f"has {both}")
    return chosen


def _is_index(part: Part, every: list[Part], place: str) -> bool:
    """Whether a column such as `id` holds numbers or labels, and not Indonesian."""
    cells, named = part.read(True), [other for other in every if other.meaning]
    if not any(cells) or mostly(r"^(?=.*\d)\S+(\s+\S+)?$", cells):
        return True
    if any(mostly(SENTENCE, other.read(True)) for other in (part, *named)):
        return not mostly(SENTENCE, cells)
    if part is named[0] and len(named) > 2:
        language = languages.name(part.meaning or "")
        raise ExplorerError(f"{place}: “{part.label}” may hold labels or {language}. Assign it.")
    return False


def _sentences(path: Path, _may_end_early: bool = False) -> list[str]:
    """Of a file with one on each line. Anything else in it would be embedded as text."""
    lines = table_files.split_lines(decoding.read_text(path).rstrip(), path.name)
    lines = [table_files.text_of(text, path.name, n, "the line") for n, text in enumerate(lines, 1)]
    for content, pattern in _OTHER_CONTENT.items():
        found = [number for number, line in enumerate(lines, start=1) if pattern.fullmatch(line)]
        if len(found) >= max(min(3, len(lines)), 0.04 * len(lines)):  # a few may be real sentences
            raise fault(path.name, found[0], f"the file holds {content}, not sentences alone.")
    if ".csv" not in map(str.lower, path.suffixes):
        return lines
    # A spreadsheet quotes a sentence that holds the separator, and fills every row alike.
    for mark in ",;":
        widths = {len(next(csv.reader([line], delimiter=mark))) for line in lines if line}
        if len(widths) == 1 and widths != {1}:
            raise fault(path.name, 1, "the file holds several columns, not sentences alone.")
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    return [cell[1].replace('""', '"') if (cell := quoted.fullmatch(s)) else s for s in lines]
