"""Tables as CSV and as LaTeX, with text that stays text."""

import math
import textwrap
from numbers import Real

import numpy as np
import pandas as pd
import regex

MOST_ROWS = 40  # lines, so that a table fits a page
_CHARACTERS_PER_INCH = 16  # in \small type
_GAP = 2.7  # between two columns, in characters
_MOST_REPEATED = 4
_FLOATS_IN_A_ROW = 8  # LaTeX holds back only so many
FORMULA = regex.compile(r"[\t\r]|\s*[=+\-@]")
BEYOND_PDFLATEX = regex.compile(r"[^\x00-\u017f–—‘’“”…]")
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After \\ or a rule, a bare [ or * would be read as an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        "−": "$-$",
        "→": r"$\rightarrow$",
        "↵": r"$\hookleftarrow$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "†": r"\dag{}",
        "ρ": r"$\rho$",
        "␣": r"\textvisiblespace{}",
    }
)


_WORDS = {"nmi": "NMI", "cka": "CKA", "holm": "(Holm)", "logprob": "log-probability", "std": "SD"}


def heading(name: str) -> str:
    """A column's name in words."""
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    words = regex.sub(r"^q0?(\d+)$", r"\1% quantile", words)
    return words if regex.match(r"[pnk]\b", words) else words[:1].upper() + words[1:]


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with the byte order mark that Excel needs. The index is left out."""
    safe = table.rename(columns=_defused)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            cells = [_defused(cell) for cell in column]
            safe.isetitem(position, pd.Series(cells, index=table.index, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def to_latex(table: pd.DataFrame, caption: str, inches: float = 6.9) -> str:
    """Booktabs tables for a column so many inches wide. The index is left out.

    A table that is too long or too wide for one float goes on in the next.
    """
    room = inches * _CHARACTERS_PER_INCH
    columns = [_Column(str(name), values, room) for name, values in table.items()]
    floats, kind = list[str](), "table*" if inches > 5 else "table"
    for block in _blocks(columns, [columns[at] for at in _identifying(table)], room):
        head = _row([column.head() for column in block])
        for rows in _pages(block, len(table)):
            title = "(continued)" if floats else rf"\caption{{{_escaped(caption)}}}"
            lines = [
                rf"\begin{{{kind}}}[tp]",
                r"\centering\small",
                rf"{title}\par\smallskip",
                # The estimate of the width may be off in another font.
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{@{{}}{''.join(column.kind for column in block)}@{{}}}}",
                *(r"\toprule", head, r"\midrule"),
                *(_row([column.cells[row] for column in block]) for row in rows),
                *(r"\bottomrule", r"\end{tabular}}", rf"\end{{{kind}}}"),
            ]
            flush = "\\clearpage\n" * (len(floats) % _FLOATS_IN_A_ROW == 0 and bool(floats))
            floats.append(flush + "\n".join(lines))
    body = "\n".join(floats)
    needs = r"\usepackage{array,booktabs,graphicx} and \usepackage[T1]{fontenc}"
    if BEYOND_PDFLATEX.search(body):
        needs = (
            r"\usepackage{array,booktabs,graphicx,fontspec}, XeLaTeX or LuaLaTeX, "
            "and a font for each script in the table"
        )
    return f"% Needs {needs}.\n{body}\n"


class _Column:
    """Its width is in characters. Long texts and headings are wrapped."""

    def __init__(self, name: str, values: pd.Series, room: float) -> None:
        self.name, self.numeric = name, _holds_numbers(values)
        digits = _digits(values) if self.numeric else 0
        self.cells = [_cell(value, digits) for value in values]
        lengths = [_length(cell) for cell in self.cells]
        longest, word = max(lengths, default=0), max(map(len, name.split()), default=0)
        self.width = max(min(longest, room / 3), word, len(name) / 4, 1)
        self.lines = [math.ceil(1.1 * n / self.width) if n > self.width else 1 for n in lengths]
        self.kind = "r" if self.numeric else "l"
        if longest > self.width:
            self.kind = rf">{{\raggedright\arraybackslash}}p{{{self.width / 2:.1f}em}}"

    def head(self) -> str:
        lines = textwrap.wrap(self.name, math.ceil(self.width) + 1, break_long_words=False)
        if len(lines) < 2 or len(self.kind) > 1:
            return _escaped(self.name)
        stacked = r"\\".join(map(_escaped, lines))
        return rf"\begin{{tabular}}[b]{{@{{}}{self.kind}@{{}}}}{stacked}\end{{tabular}}"


def _identifying(table: pd.DataFrame) -> list[int]:
    """The first few columns that tell the rows apart."""
    places: list[int] = []
    distinct = 1
    for at, kind in enumerate(table.dtypes):
        if kind.kind != "f" and distinct < len(table) and len(places) < _MOST_REPEATED:
            count = len(table.iloc[:, [*places, at]].drop_duplicates())
            places, distinct = places + [at] * (count > distinct), count
    return places


def _blocks(columns: list[_Column], repeated: list[_Column], room: float) -> list[list[_Column]]:
    """All the columns, or else as many as fit beside those that say what a row is."""

    def fit(some: list[_Column]) -> bool:
        return sum(column.width + _GAP for column in some) <= 1.15 * room + _GAP

    if fit(columns) or len(columns) == len(repeated):
        return [columns]
    blocks: list[list[_Column]] = []
    for column in (column for column in columns if column not in repeated):
        if blocks and fit([*blocks[-1], column]):
            blocks[-1].append(column)
        else:
            blocks.append([*repeated, column])
    return blocks


def _pages(block: list[_Column], count: int) -> list[list[int]]:
    pages: list[list[int]] = [[]]
    used = 0
    for row in range(count):
        lines = max(column.lines[row] for column in block)
        # The first float has the caption too.
        if used and used + lines > MOST_ROWS - 4 * (len(pages) == 1):
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += lines
    return pages


def _length(cell: str) -> int:
    return len(regex.sub(r"[${}^]", "", regex.sub(r"\\[a-z]+", "x", cell)))


def _digits(numbers: pd.Series) -> int | None:
    """Decimals for the whole column: three digits of its largest value, and at most three.

    None if the values are too small for that, so that each needs a power of ten.
    """
    sizes = numbers.dropna().astype(float).abs()
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if (sizes % 1 == 0).all():
        return 0
    is_p = regex.match(r"(.*: )?p\b", str(numbers.name))
    if sizes.min() < 1e-3 if is_p else sizes.max() < 1e-4:
        return None
    return 3 if is_p else min(3, max(0, 2 - math.floor(math.log10(sizes.max()))))


def _defused(value: object) -> object:
    """A spreadsheet does not run a cell that starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _holds_numbers(column: pd.Series) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in column.dropna())


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(value: object, digits: int | None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "--"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return _escaped(str(value))
    if math.isinf(value):
        return r"$\infty$" if float(value) > 0 else r"$-\infty$"
    if digits is None and value:
        mantissa, power = f"{value:.1e}".split("e")
        return rf"${mantissa} \times 10^{{{int(power)}}}$"
    return f"{value:z.{digits or 0}f}".replace("-", "$-$")


def _escaped(text: str) -> str:
    text = regex.sub(r"[\p{Cc}\p{Cs}]", lambda found: _spelled(found[0]), " ".join(text.split()))
    # TeX joins --, '' and ,, into other characters.
    return regex.sub(r"([-',])(?=\1)", r"\1{}", text.translate(ESCAPES))


def _spelled(character: str) -> str:
    return f"<U+{ord(character):04X}>"
