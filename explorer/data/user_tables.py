"""Users' tables as parallel text, or as records with named columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from explorer.data import decoding, languages, sentence_files, table_files
from explorer.data.table_files import Table, fault
from explorer.errors import ExplorerError

# Language codes that also head columns of row numbers and labels.
_MAYBE_INDEX = re.compile(r"(?:.*[\W_])?(?:id|ind|no|nr|num|cat|new)(?:\.txt)?", re.IGNORECASE)
_NOT_A_TEXT = re.compile(
    r"^(?:[._~#]|readme|licen[cs]e|copying|changelog|citation|metadata)"
    r"|(?:~|\.(?:bak|old|orig|tmp|swp|log|md|pdf|docx?|xlsx?|jsonl?|ya?ml|xml|zip|py|sh))$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Record:
    line: int
    cells: dict[str, str]


class _Text(NamedTuple):
    label: str  # a heading or a file's name
    language: str
    sentences: list[str]


def parallel_text(path: Path) -> dict[str, list[str]]:
    """Equally long lists of sentences by language code, from a table or a folder of texts."""
    try:
        files = sorted(file for file in path.iterdir() if file.is_file())
    except NotADirectoryError:
        texts = _table_texts(path)
    except OSError as error:
        raise decoding.unreadable(path, error) from error
    else:
        texts = _folder_texts(path.name, files)
    rows = [row for row in zip(*(text.sentences for text in texts), strict=True) if any(row)]
    if not rows:
        raise ExplorerError(f"{path.name} holds no sentences. Add at least one in each language.")
    return {text.language: [row[n] for row in rows] for n, text in enumerate(texts)}


def records(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
    """Rows by the given column names. A column called `language` holds canonical codes."""
    names = {_squashed(name): name for name in (*required, *optional)}
    table = table_files.read(path, lambda heading: names.get(_squashed(heading)))
    positions: dict[str, int] = {}
    for position, heading in enumerate(table.headings):
        name = names.get(_squashed(heading))
        if name and positions.setdefault(name, position) != position:
            problem = f"two columns are called “{name}”. Remove or rename one."
            raise fault(table.name, table.header_line, problem)
    if missing := [name for name in required if name not in positions]:
        raise _bad_header(
            table, f"has no column {', '.join(missing)}", f"The table needs {', '.join(required)}."
        )
    columns = {n: table.column(at, may_be_cut_off=n in optional) for n, at in positions.items()}
    found = []
    for row, values in zip(table.rows, zip(*columns.values(), strict=True), strict=True):
        if not any(values):
            continue
        cells = dict.fromkeys(names.values(), "") | dict(zip(columns, values, strict=True))
        if cells.get("language") or "language" in required:
            cells["language"] = _language_code(cells["language"], table.name, row.line)
        found.append(Record(row.line, cells))
    if not found:
        raise ExplorerError(f"{table.name} has no rows under its header. Add at least one.")
    return found


def unique(path: Path, key: Sequence[str], others: Sequence[str]) -> list[dict[str, str]]:
    """Rows that the `key` columns identify: a repeated key would silently replace a row."""
    seen: dict[tuple[str, ...], Record] = {}
    for record in records(path, (*key, *others)):
        values = tuple(record.cells[column] for column in key)
        if not all(values):
            raise fault(
                path.name, record.line, f"the {key[values.index('')]} is empty. Fill it in."
            )
        first = seen.setdefault(values, record)
        if first.cells != record.cells:
            problem = f"its {' and '.join(key)} are those of line {first.line}. Change one of them."
            raise fault(path.name, record.line, problem)
    return [record.cells for record in seen.values()]


def _squashed(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()


def _bad_header(table: Table, problem: str, remedy: str) -> ExplorerError:
    shown = " | ".join(table.headings)[:120]
    return fault(table.name, table.header_line, f"the header “{shown}” {problem}. {remedy}")


def _language_code(text: str, name: str, line: int) -> str:
    if not text:
        raise fault(name, line, "the language is empty. Give a name or a code on every row.")
    try:
        return languages.find(text).code
    except ExplorerError as error:
        raise fault(name, line, str(error)) from error


def _heading_language(heading: str) -> str | None:
    language = languages.recognise(re.sub(r"(?i)^\s*(?:sentence|text)[_ ]", "", heading))
    return language.code if language else None


@decoding.once_per_content
def _table_texts(path: Path) -> list[_Text]:
    table = table_files.read(path, _heading_language)
    texts = [
        _Text(heading, code, table.column(position))
        for position, heading in enumerate(table.headings)
        if (code := _heading_language(heading))
    ]
    texts = _one_per_language(texts, f"{table.name}, line {table.header_line}")
    if len(texts) < 2:
        raise _bad_header(
            table,
            "names fewer than two languages",
            "Head each column of sentences with a name or a code, such as French or fra_Latn.",
        )
    return texts


def _file_language(name: str) -> str | None:
    parts = name.split(".")[::-1]
    tails = [part[cut.end() :] for part in parts for cut in re.finditer(r"[ _-]", part)]
    # From the end, as in news.de-en.en; but a full code or a name outranks a short code.
    whole = sorted(parts, key=lambda part: not re.search(r"[^\W_]{4}", part))
    found = (languages.recognise(candidate) for candidate in (*whole, *tails))
    return next((language.code for language in found if language), None)


def _folder_texts(name: str, files: list[Path]) -> list[_Text]:
    texts = []
    for file in files:
        if not _NOT_A_TEXT.search(file.name) and (code := _file_language(file.name)):
            texts.append(_Text(file.name, code, sentence_files.read(file)))
    texts = _one_per_language(texts, name)
    if len(texts) < 2:
        raise ExplorerError(
            f"The folder {name} has text files for fewer than two languages. Name each file "
            "after its language, such as French.txt, fra_Latn.dev or corpus.fr."
        )
    first = texts[0]
    for text in texts:
        if len(text.sentences) != len(first.sentences):
            raise ExplorerError(
                f"{first.label} has {len(first.sentences):,} lines and {text.label} has "
                f"{len(text.sentences):,}. Each file needs the same sentence on the same line."
            )
    return texts


def _one_per_language(texts: list[_Text], place: str) -> list[_Text]:
    kept: dict[str, _Text] = {}
    for text in texts:
        if _MAYBE_INDEX.fullmatch(text.label) and _is_index(text, texts, place):
            continue
        if text.language in kept:
            raise ExplorerError(
                f"{place}: “{kept[text.language].label}” and “{text.label}” are both "
                f"{languages.name(text.language)}. Remove or rename one."
            )
        kept[text.language] = text
    return list(kept.values())


def _is_index(text: _Text, texts: list[_Text], place: str) -> bool:
    if not any(text.sentences) or _mostly(_is_numbering, text):
        return True
    if _mostly(_is_sentence, text):
        return False
    if any(_mostly(_is_sentence, other) for other in texts):
        return True
    if text is texts[0] and len(texts) > 2:
        raise ExplorerError(
            f"{place}: “{text.label}” may hold labels or {languages.name(text.language)} words. "
            f"Rename it to “label” or to “{text.language}”."
        )
    return False


def _mostly(holds: Callable[[str], bool], text: _Text) -> bool:
    sample = [cell for cell in text.sentences[:1_000] if cell]
    return 2 * sum(map(holds, sample)) > len(sample)


def _is_numbering(cell: str) -> bool:
    return len(cell.split()) <= 2 and any(map(str.isdigit, cell))


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) > 1 or cell.endswith((".", "!", "?", "。"))
