"""Tables as CSV and as LaTeX, with text that stays text."""

import math
from numbers import Integral, Real

import numpy as np
import pandas as pd
import regex

LONG_TABLE_ROWS = 40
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
    }
)


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with the byte order mark that Excel needs. The index is left out."""
    safe = table.rename(columns=_defused)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            cells = [_defused(cell) for cell in column]
            safe.isetitem(position, pd.Series(cells, index=table.index, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A booktabs table. The index is left out."""
    alignment = "".join("r" if _holds_numbers(column) else "l" for _, column in table.items())
    head = [r"\toprule", _row([_escaped(str(name)) for name in table.columns]), r"\midrule"]
    rows = [_row([_cell(value) for value in row]) for row in table.itertuples(index=False)]
    title = rf"\caption{{{_escaped(caption)}}}"
    if len(table) > LONG_TABLE_ROWS:
        packages = "booktabs,longtable"
        lines = [rf"\begin{{longtable}}{{{alignment}}}", rf"{title} \\", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", r"\bottomrule", r"\endfoot", *rows, r"\end{longtable}"]
    else:
        packages = "booktabs"
        lines = [r"\begin{table}", r"\centering", title, rf"\begin{{tabular}}{{{alignment}}}"]
        lines += [*head, *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    body = "\n".join(lines)
    needs = rf"\usepackage{{{packages}}} and \usepackage[T1]{{fontenc}}"
    if BEYOND_PDFLATEX.search(body):
        needs = (
            rf"\usepackage{{{packages},fontspec}}, XeLaTeX or LuaLaTeX, "
            "and a font for each script in the table"
        )
    return f"% Needs {needs}.\n{body}\n"


def _defused(value: object) -> object:
    """A spreadsheet does not run a cell that starts with an apostrophe."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _holds_numbers(column: pd.Series) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in column.dropna())


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "--"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value).replace("-", "$-$")
    if isinstance(value, Real):
        return _number(float(value))
    return _escaped(str(value))


def _number(value: float) -> str:
    if math.isinf(value):
        return r"$\infty$" if value > 0 else r"$-\infty$"
    if value == 0:
        return "0"
    mantissa, power = f"{value:.2e}".split("e")
    exponent = int(power)
    if not -3 <= exponent < 6:
        return rf"${mantissa} \times 10^{{{exponent}}}$"
    return f"{value:.{max(0, 2 - exponent)}f}".replace("-", "$-$")


def _escaped(text: str) -> str:
    text = regex.sub(r"[\p{Cc}\p{Cs}]", lambda found: _spelled(found[0]), " ".join(text.split()))
    # TeX joins --, '' and ,, into other characters.
    return regex.sub(r"([-',])(?=\1)", r"\1{}", text.translate(ESCAPES))


def _spelled(character: str) -> str:
    return f"<U+{ord(character):04X}>"
