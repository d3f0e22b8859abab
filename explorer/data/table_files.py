"""The one reader of tables: separated text, xlsx and JSON Lines."""

import csv
import datetime
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from explorer.data import decoding
from explorer.data.text import normalise
from explorer.errors import ExplorerError
from explorer.runtime import limits

# The column that a heading stands for, or None if the caller has no use for it.
ColumnOf = Callable[[str], str | None]

_SEPARATORS = "\t,;|"
_HEADER_WITHIN = 50
_MOST_KEYS = 1_000
_QUOTED = re.compile(r'(?:^|(?<=\t))"((?:[^"]|"")*+)"(?=\t|$)', re.MULTILINE)
_MARKDOWN_RULE = re.compile(r"[\s:]*-{3}[\s:-]*")


@dataclass(frozen=True)
class _NotText:
    """A cell that is an error only if its column is used."""

    problem: str


class Row(NamedTuple):
    line: int
    cells: Sequence[str | _NotText]


@dataclass(frozen=True)
class Table:
    name: str
    header_line: int
    headings: list[str]
    rows: list[Row]

    def column(self, position: int, may_be_cut_off: bool = False) -> list[str]:
        """The normalised text under a heading."""
        texts = []
        for line, cells in self.rows:
            if position >= len(cells) and not may_be_cut_off:
                raise fault(
                    self.name,
                    line,
                    f"the row ends before the column “{self.headings[position]}”. "
                    "Add the missing cell, even if it is empty, or remove the row.",
                )
            cell = cells[position] if position < len(cells) else ""
            if isinstance(cell, _NotText):
                problem = f"“{self.headings[position]}” holds {cell.problem}. Put text there."
                raise fault(self.name, line, problem)
            texts.append(normalise(cell))
        return texts


def fault(name: str, line: int, problem: str) -> ExplorerError:
    return ExplorerError(f"{name}, line {line}: {problem}")


def split_lines(text: str, name: str) -> list[str]:
    """Unlike str.splitlines, leaves U+2028, U+0085 and form feeds inside their line."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", limits.TABLE_ROWS + 1)
    if len(lines) > limits.TABLE_ROWS + 1 and lines[-1].strip():
        raise _too_long(name)
    return lines


def read(path: Path, column_of: ColumnOf) -> Table:
    """The header is the row near the top that names the most columns. Blank rows are dropped."""
    name, data = path.name, decoding.read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        rows = _workbook_rows(data, name, column_of)
    else:
        text = decoding.decode(data, name)
        lines = split_lines(text, name)
        if re.match(r'\s*(\[\s*)?\{\s*"', text) or path.suffix.lower() == ".jsonl":
            rows = _json_rows(lines, name)
        else:
            rows = _separated_rows(lines, name, column_of)
    if not rows:
        raise ExplorerError(f"{name} is empty. It needs a header and at least one row.")
    header, *body = rows
    # Joined files repeat their header.
    body = [row for row in body if _is_filled(row) and row.cells != header.cells]
    if body and _is_second_header(body[0], header, column_of):
        del body[0]
    return Table(name, header.line, [str(cell).strip() for cell in header.cells], body)


def _too_long(name: str) -> ExplorerError:
    return ExplorerError(
        f"{name} has more than the limit of {limits.TABLE_ROWS:,} rows. Use a part of it."
    )


def _is_filled(row: Row) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row.cells)


def _named(row: Row, column_of: ColumnOf) -> dict[int, str]:
    columns = (column_of(cell) if isinstance(cell, str) else None for cell in row.cells)
    return {position: column for position, column in enumerate(columns) if column}


def _is_second_header(row: Row, header: Row, column_of: ColumnOf) -> bool:
    """Codes under names, or the rule of a Markdown table."""
    named = _named(header, column_of)
    is_rule = all(_MARKDOWN_RULE.fullmatch(str(cell)) for cell in row.cells if cell)
    return is_rule or (len(named) > 1 and _named(row, column_of) == named)


def _separated_rows(lines: list[str], name: str, column_of: ColumnOf) -> list[Row]:
    filled = (number for number, line in enumerate(lines) if line.strip())
    top = list(itertools.islice(filled, _HEADER_WITHIN))
    if not top:
        return []

    def fit(choice: tuple[int, str]) -> tuple[int, bool]:
        start, separator = choice
        cells = lines[start][:10_000].replace('"', "").split(separator)
        named = set(_named(Row(start, cells), column_of).values())
        goes_on = all(separator in lines[n] for n in [n for n in top if n > start][:1])
        return len(named), bool(named) and goes_on

    start, separator = max(itertools.product(top, _SEPARATORS), key=fit)
    if separator == "\t" and not _has_spreadsheet_quotes(lines[start:]):
        rows = [Row(n, line.split("\t")) for n, line in enumerate(lines[start:], start + 1)]
    else:
        rows = list(_unquoted_rows(lines, start, separator, name))
    header, *body = rows
    if not _named(header, column_of):
        return [header]  # the caller says which columns it misses
    return _lined_up(header, [row for row in body if _is_filled(row)], name)


def _has_spreadsheet_quotes(lines: list[str]) -> bool:
    """Whether the quotes in a TSV are a program's wrapping, and not part of the sentences."""
    if _QUOTED.search(lines[0]):
        return True
    text = "\n".join(lines)
    if '"' not in text:
        return False
    wrapped, bare = _QUOTED.findall(text), _QUOTED.sub("", text)
    if '"' in bare or any(_holds_rows(cell, "\t", lines[0].count("\t") + 1) for cell in wrapped):
        return False
    # Excel also wraps every cell that has the list separator of its locale.
    marks = [mark for mark in ",;" if mark not in bare]
    return any(re.search('["\t\n]', cell) for cell in wrapped) or any(
        all(mark in cell for cell in wrapped) for mark in marks
    )


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines is as likely to be whole rows between two stray quotes."""
    breaks = len(re.findall(r"\n+", cell))
    return breaks > 0 and cell.count(separator) >= breaks * (width - 1)


def _unquoted_rows(lines: list[str], start: int, separator: str, name: str) -> Iterator[Row]:
    ended = (line + "\n" for line in lines[start:])
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=True)
    always_quoted = lines[start].endswith('"')
    line, width = start + 1, 0
    try:
        for cells in reader:
            width = width or len(cells)
            runs_on = start + reader.line_num > line and not always_quoted
            if runs_on and (
                len(cells) != width or any(_holds_rows(c, separator, width) for c in cells)
            ):
                raise fault(
                    name,
                    line,
                    f"a quote opens here and closes on line {start + reader.line_num}, so these "
                    "lines may be one row or several. Close the quote, or save the table as xlsx.",
                )
            yield Row(line, cells)
            line = start + reader.line_num + 1
    except csv.Error as error:
        if start + reader.line_num == line and len(lines[line - 1]) > csv.field_size_limit():
            problem = f"a cell has over {csv.field_size_limit():,} characters. Shorten it."
        else:
            problem = (
                "a quote opens a cell and does not close at its end. Put the whole cell in "
                'quotes and double those inside it (""), or save the table as xlsx.'
            )
        raise fault(name, line, problem) from error


def _lined_up(header: Row, body: list[Row], name: str) -> list[Row]:
    width = len(header.cells)
    equally_long = len({len(row.cells) for row in body}) == 1
    if equally_long and not any(_is_filled(Row(line, cells[width:])) for line, cells in body):
        return [header, *body]  # separators at the end of every row shift nothing
    for line, cells in body:
        if len(cells) > width:
            raise fault(
                name,
                line,
                f"the row has {len(cells)} cells and the header has {width}. Put quotes around "
                "a cell that holds the separator, or give every column a heading.",
            )
    return [header, *body]


def _json_rows(lines: list[str], name: str) -> list[Row]:
    objects = {n: _json_object(line, name, n) for n, line in enumerate(lines, 1) if line.strip()}
    keys = list(dict.fromkeys(key for cells in objects.values() for key in cells))
    if len(keys) > _MOST_KEYS:
        raise ExplorerError(
            f"{name} has over {_MOST_KEYS:,} different keys. Use the same keys on every line."
        )
    rows = [Row(n, [cells.get(key, "") for key in keys]) for n, cells in objects.items()]
    return [Row(rows[0].line, keys), *rows] if rows else []


def _json_object(text: str, name: str, line: int) -> dict[str, str | _NotText]:
    try:
        # Objects become tuples of pairs, which keep a repeated key; numbers stay as typed.
        pairs = json.loads(
            text, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str
        )
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, tuple):
        raise fault(name, line, 'this is not a JSON object. Write one {"…": "…"} on each line.')
    cells: dict[str, str | _NotText] = {}
    for outer, content in pairs:
        # Translation data sets nest their languages under this key.
        nested = outer == "translation" and isinstance(content, tuple)
        for key, value in content if nested else [(outer, content)]:
            if key in cells:
                raise fault(name, line, f"the key “{key}” occurs twice. Remove one.")
            cells[key] = _json_cell(value)
    return cells


def _json_cell(value: object) -> str | _NotText:
    if isinstance(value, str):
        broken = re.search(r"[\0\ud800-\udfff]", value)
        return _NotText("a NUL or half of a \\u pair") if broken else value
    if isinstance(value, list | tuple):
        return _NotText("a list or an object")
    return "" if value is None else json.dumps(value)


def _workbook_rows(data: bytes, name: str, column_of: ColumnOf) -> list[Row]:
    sheets = {}
    for title, rows in _sheets(data, name).items():
        counts = [len(set(_named(row, column_of).values())) for row in rows[:_HEADER_WITHIN]]
        if counts:
            sheets[title] = max(counts), rows[counts.index(max(counts)) :]
    if not sheets:
        return []
    most = max(count for count, _ in sheets.values())
    best = [title for title, (count, _) in sheets.items() if count == most]
    if most > 1 and len(best) > 1:
        raise ExplorerError(
            f"{name} has a table on both “{best[0]}” and “{best[1]}”. Keep one of the sheets."
        )
    rows = sheets[best[0]][1]
    width = len(rows[0].cells)
    return [Row(line, [*cells, *[""] * (width - len(cells))]) for line, cells in rows]


def _sheets(data: bytes, name: str) -> dict[str, list[Row]]:
    import openpyxl  # slow to import

    try:
        packed = zipfile.ZipFile(io.BytesIO(data)).infolist()
        decoding.require_unpackable(name, sum(part.file_size for part in packed))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: list(_sheet_rows(sheet, name)) for sheet in shown}
    except ExplorerError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise ExplorerError(
            f"{name} is damaged, or not an xlsx workbook. Save it again as xlsx or CSV."
        ) from error


def _sheet_rows(sheet: Any, name: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        row = Row(line, [_sheet_cell(cell) for cell in cells])
        if _is_filled(row):
            if line > limits.TABLE_ROWS + 1:
                raise _too_long(name)
            yield row


def _sheet_cell(cell: Any) -> str | _NotText:
    match cell.value:
        case None:
            return ""
        case value if cell.data_type == "e":
            return _NotText(f"the spreadsheet error {value}")
        case bool(value):
            return str(value).upper()
        case float(value):
            return f"{value:.15g}"
        case int(value) if re.fullmatch("0+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        case datetime.datetime() as value:
            return str(value).removesuffix(" 00:00:00")
        case value:
            return str(value).replace("_x000D_", "")  # how Excel stores the CR of a line break
