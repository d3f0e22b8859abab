"""A file with one sentence on each line. Anything else in it would be embedded as text."""

import csv
import re
from pathlib import Path

from explorer.data import decoding, table_files
from explorer.data.text import normalise

# What a line shows of a file that holds more than sentences.
_OTHER_CONTENT = {
    "tags of SGML, XML or HTML": re.compile(r"<[A-Za-z/?!][^<>]*>.*"),
    "several columns": re.compile(r".*(?:\t|\|\|\|).*"),
    "JSON": re.compile(r'[{\[]\s*".*[}\]],?'),
    "subtitles' timings": re.compile(r"[\d:.,]+ --> .*"),
}
# A few such lines may be real sentences.
_FEWEST_LINES, _LEAST_SHARE = 3, 0.04


def read(path: Path) -> list[str]:
    text = decoding.read_text(path).rstrip()
    lines = [normalise(line) for line in table_files.split_lines(text, path.name)] if text else []
    for content, pattern in _OTHER_CONTENT.items():
        found = [number for number, line in enumerate(lines, start=1) if pattern.fullmatch(line)]
        if found and len(found) >= max(min(_FEWEST_LINES, len(lines)), _LEAST_SHARE * len(lines)):
            raise _not_sentences(path, found[0], content)
    return _only_column(path, lines) if ".csv" in map(str.lower, path.suffixes) else lines


def _only_column(path: Path, lines: list[str]) -> list[str]:
    """A spreadsheet quotes a sentence that holds the separator, and fills every row alike."""
    for separator in ",;":
        rows = [next(csv.reader([line], delimiter=separator), []) for line in lines]
        widths = {len(row) for row in rows if row}
        if len(widths) == 1 and widths != {1}:
            raise _not_sentences(path, 1, "several columns")
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    return [cell[1].replace('""', '"') if (cell := quoted.fullmatch(s)) else s for s in lines]


def _not_sentences(path: Path, line: int, content: str) -> Exception:
    return table_files.fault(
        path.name,
        line,
        f"the file holds {content}, and not sentences alone. Save only the sentences, one on each "
        "line; or give one table with a column for each language.",
    )
