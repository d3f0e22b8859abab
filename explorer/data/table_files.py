"""The one reader of tables: separated text, xlsx and JSON Lines."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from explorer.data import decoding
from explorer.data.text import normalise
from explorer.errors import ExplorerError
from explorer.runtime import limits

Naming = Callable[[str], str | None]  # what a heading stands for, if the caller has a use for it
Row = tuple[int, Sequence[Any]]  # its line and cells. One that is no str is a fault if it is used

SENTENCE = r"\s|[.!?。]$"
_HEADER_WITHIN = 50
_QUOTED = re.compile(r'(?:^|(?<=\t))"((?:[^"]|"")*+)"(?=\t|$)', re.MULTILINE)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_REQUOTE = 'Put the whole cell in quotes and double those inside it (""), or save it as xlsx.'


class Table(NamedTuple):
    name: str
    header_line: int  # 0 if there is none, and the columns go by their numbers
    headings: list[str]
    rows: list[Row]
    ragged: bool  # whether a row may leave out its last cells

    def column(self, at: int, optional: bool = False) -> list[str]:
        texts, heading = [], self.headings[at]
        for line, cells in self.rows:
            if at >= len(cells) and not (optional or self.ragged):
                raise fault(self.name, line, f"the row ends before the column “{heading}”.")
            texts.append(text_of(cells[at] if at < len(cells) else "", self.name, line, heading))
        return texts


def fault(name: str, line: int, problem: str) -> ExplorerError:
    return ExplorerError(f"{name}, line {line}: {problem}")


def text_of(cell: Any, name: str, line: int, heading: str) -> str:
    if not isinstance(cell, str) or re.search(r"[\0\ud800-\udfff]", cell):
        raise fault(name, line, f"“{heading}” holds no text, but a list, an error or binary data.")
    limits.require_in_file(f"{name}, line {line}", "characters in a cell", len(cell))
    return normalise(cell)


def split_lines(text: str, name: str) -> list[str]:
    """Unlike str.splitlines, leaves U+2028, U+0085 and form feeds inside their line."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if "\0" in text:
        raise fault(name, text.count("\n", 0, text.index("\0")) + 1, "this is binary, not text.")
    limits.require_in_file(name, "rows", text.count("\n"))
    lines = text.split("\n")
    limits.require_in_file(name, "characters in a line", max(map(len, lines)))
    return lines


def read(path: Path, naming: Naming, header: int | None = None) -> Table:
    """By default the header is the row near the top that names the most columns."""
    name, data = path.name, decoding.read_bytes(path)
    if is_workbook := data.startswith(b"PK\x03\x04"):
        rows = _best_sheet(_sheets(data, name), name, naming, header)
    else:
        lines = split_lines(text := decoding.decode(data, name), name)
        is_json = text.strip() and (".jsonl" in path.suffixes or _JSON_START.match(text))
        header = None if is_json else header
        each = _json_rows(lines, name) if is_json else _separated_rows(lines, name, naming, header)
        rows = _filled(each, name)
    if not rows:
        raise ExplorerError(f"{name} is empty. It needs a header and at least one row.")
    if header == 0:
        width = (max if is_workbook else min)(len(cells) for _, cells in rows)
        rows.insert(0, (0, range(1, width + 1)))
    line, head = rows.pop(0)
    rows = [row for row in rows if row[1] != head]  # joined files repeat their header
    if rows and _is_second_header(rows[0][1], head, naming):
        del rows[0]
    # Where no column is known, the caller's message about the header says more.
    if not is_workbook and (header is not None or _named(head, naming)):
        _require_lined_up(rows, len(head), name)
    return Table(name, line, [str(cell).strip() for cell in head], rows, is_workbook)


def _require_lined_up(rows: list[Row], width: int, name: str) -> None:
    even = (
        len({len(cells) for _, cells in rows}) == 1
    )  # separators that end every row shift nothing
    for line, cells in rows:
        if len(cells) > width and (not even or "".join(cells[width:]).strip()):
            raise fault(name, line, f"the row has {len(cells)} cells, not {width}. {_REQUOTE}")


def _filled(rows: Iterable[Row], name: str) -> list[Row]:
    return [row for row in limits.counted(rows, name) if any(str(c).strip() for c in row[1])]


def _named(cells: Sequence[Any], naming: Naming) -> dict[int, str]:
    return {at: own for at, cell in enumerate(cells) if (own := naming(str(cell).strip()[:200]))}


def _is_second_header(cells: Sequence[Any], head: Sequence[Any], naming: Naming) -> bool:
    """Codes under names, or the rule of a Markdown table."""
    named, text = _named(head, naming), "".join(map(str, cells))
    is_rule = "---" in text and not text.strip(" :-")
    return is_rule or (len(named) > 1 and _named(cells, naming) == named)


def _fit(rows: list[Row], naming: Naming, header: int | None) -> tuple[int, bool, int]:
    """Of the best header: how many columns it names, if a table follows, and minus its line."""
    top = [row for row in rows if row[0] >= (header or 0)][:_HEADER_WITHIN]
    fits = [
        (len(set(_named(cells, naming).values())), min(len(cells), len(below)) > 1, -line)
        for (line, cells), (_, below) in pairwise(top + top[-1:])
    ]
    return max(fits if header is None else fits[:1], default=(0, False, -1))


def _start(rows: list[Row], naming: Naming, header: int | None, name: str) -> int:
    """Among words, a row such as fr, gold, or is no header if one just like it stands above."""
    start = -_fit(rows, naming, header)[2]
    top = {line: list(map(str, cells)) for line, cells in rows[:_HEADER_WITHIN]}
    head, above = top.get(start, []), top.get(start - 1, [])
    alike = [n for n, cells in top.items() if sum(map(bool, cells)) >= sum(map(bool, head))]
    is_prose = any(c.startswith(" ") for c in above) and not any(c.startswith(" ") for c in head)
    if header is None and start - 1 in alike and not is_prose:
        below, named = [cells for line, cells in top.items() if line > start], _named(head, naming)
        texts = sum(mostly(SENTENCE, [c[at] for c in below if at < len(c)]) for at in named)
        if texts < 2 and any(len(head[at].strip()) < 4 for at in named):
            raise fault(
                name, alike[0], f"this or line {start} may be the header. Assign the columns."
            )
    return start


def mostly(pattern: str, cells: Sequence[str]) -> bool:
    sample = [cell.strip() for cell in cells[:1_000] if cell]
    return 2 * sum(bool(re.search(pattern, cell)) for cell in sample) > len(sample)


def _separated_rows(
    lines: list[str], name: str, naming: Naming, header: int | None
) -> Iterator[Row]:
    numbered = ((n, line) for n, line in enumerate(lines, 1) if line.strip() and n >= (header or 0))
    top = [(n, line[:10_000].replace('"', "")) for n, line in islice(numbered, _HEADER_WITHIN)]
    ways: dict[str, list[Row]] = {mark: [(n, t.split(mark)) for n, t in top] for mark in "\t,;|"}
    mark = max(ways, key=lambda way: _fit(ways[way], naming, header))
    start = _start(ways[mark], naming, header, name)
    lines, line, width = lines[start - 1 :], start, 0
    if mark == "\t" and not _has_spreadsheet_quotes(lines):
        yield from enumerate((text.split("\t") for text in lines), start)
        return
    reader = csv.reader(
        (t + "\n" for t in lines), delimiter=mark, strict=True, skipinitialspace=True
    )
    try:
        for cells in reader:
            end, width = start + reader.line_num - 1, width or len(cells)
            doubtful = end > line and not lines[0].endswith('"')
            if doubtful and (
                len(cells) != width or any(_holds_rows(c, mark, width) for c in cells)
            ):
                raise fault(name, line, f"a quote opens here and closes on line {end}. {_REQUOTE}")
            yield line, cells
            line = end + 1
    except csv.Error as error:
        limits.require_in_file(name, "characters in a cell", len(lines[line - start]))
        raise fault(name, line, f"a quote opens a cell and does not end it. {_REQUOTE}") from error


def _has_spreadsheet_quotes(lines: list[str]) -> bool:
    """Whether the quotes in a TSV are a program's wrapping, and not part of the sentences."""
    if '"' not in (text := "\n".join(lines)) or _QUOTED.search(lines[0]):
        return '"' in text
    wrapped, bare = _QUOTED.findall(text), _QUOTED.sub("", text)
    if '"' in bare or any(_holds_rows(cell, "\t", lines[0].count("\t") + 1) for cell in wrapped):
        return False
    # Excel also wraps every cell that has the list separator of its locale.
    by_excel = (m not in bare and all(m in cell for cell in wrapped) for m in ",;")
    return any(re.search('["\t\n]', cell) for cell in wrapped) or any(by_excel)


def _holds_rows(cell: str, mark: str, width: int) -> bool:
    """Whether a cell of several lines is as likely to be whole rows between two stray quotes."""
    return 0 < len(re.findall(r"\n+", cell)) * max(1, width - 1) <= cell.count(mark)


def _json_rows(lines: list[str], name: str) -> Iterator[Row]:
    objects = {n: _json_cells(text, name, n) for n, text in enumerate(lines, 1) if text.strip()}
    keys = list(dict.fromkeys(key for cells in objects.values() for key in cells))
    yield min(objects), keys
    yield from ((line, [cells.get(key, "") for key in keys]) for line, cells in objects.items())


def _json_cells(text: str, name: str, line: int) -> dict[str, Any]:
    """Objects are read as tuples of pairs, which keep a repeated key. Numbers stay as typed."""
    as_typed: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str)
    pairs = None
    with suppress(ValueError, RecursionError):
        pairs = json.loads(text, object_pairs_hook=tuple, **as_typed)
    if not isinstance(pairs, tuple):
        raise fault(name, line, 'this is not a JSON object. Write one {"…": "…"} on each line.')
    nested = (v if k == "translation" and isinstance(v, tuple) else [(k, v)] for k, v in pairs)
    cells: dict[str, Any] = {}
    for key, value in (pair for inner in nested for pair in inner):
        if key in cells:
            raise fault(name, line, f"the key “{key}” occurs twice. Remove one.")
        value = json.dumps(value) if isinstance(value, bool) else value
        cells[key] = "" if value is None else value
    return cells


def _best_sheet(
    sheets: dict[str, list[Row]], name: str, naming: Naming, header: int | None
) -> list[Row]:
    fits = {title: _fit(rows, naming, header)[:2] for title, rows in sheets.items() if rows}
    best, *twins = [title for title in fits if fits[title] == max(fits.values())] or [""]
    if twins and fits[best][0] > 1:
        raise ExplorerError(f"{name} has a table on “{best}” and “{twins[0]}”. Keep one sheet.")
    start = _start(rows := sheets.get(best, []), naming, header, name)
    return [row for row in rows if row[0] >= start]


def _sheets(data: bytes, name: str) -> dict[str, list[Row]]:
    import openpyxl  # slow to import

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.require_unpackable(name, len(data), sum(part.file_size for part in parts))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _filled(_sheet_rows(sheet), name) for sheet in shown}
    except ExplorerError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise ExplorerError(f"{name} is damaged, or not xlsx. Save it as xlsx or CSV.") from error


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        # A row that is coloured to its far end has thousands of empty cells.
        used = cells if cells and cells[-1].value is not None else cells[: limits.most("columns")]
        yield line, [_sheet_cell(cell) for cell in used]


def _sheet_cell(cell: Any) -> Any:
    match cell.value, cell.data_type:
        case None, _:
            return ""
        case value, "e":
            return ValueError(value)
        case value, "b":
            return str(value).upper()
        case value, "d":
            return str(value).removesuffix(" 00:00:00")
        case float(value), _:
            return f"{value:.15g}"
        case int(value), _ if re.fullmatch("0+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
    return str(cell.value).replace("_x000D_", "")  # how Excel stores the CR of a line break
