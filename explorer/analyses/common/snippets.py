"""A recorded call as Python and as a shell command. Typed text stays a quoted string in both."""

import itertools
import json
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from explorer import fields
from explorer.analyses.common import request
from explorer.analyses.common.request import Result, Side, flag
from explorer.data.text import normalise, word_choices
from explorer.data.user_files import UPLOAD
from explorer.engine.edit import Edit
from explorer.fields import Field

Call = dict[str, Any]  # function, settings and precision; a setting may itself be a call

_PROMPT_OF = {
    "source_word": "source_prompt",
    "cue": "source_prompt",
    "target_word": "target_prompt",
}
_UPLOAD_NOTE = (
    "# upload:... names a file in this app's cache. Elsewhere, put the file's path there."
)


class AskedFigure(NamedTuple):
    view: str
    keywords: dict[str, Any]
    columns: int


def python(call: Call, figure: AskedFigure | None = None) -> str:
    lines, numbers = ["import explorer", ""], itertools.count(1)

    def assign(name: str, call: Call) -> str:
        indent = "" if call["precision"] == "float32" else "    "
        value = expression(call, indent)
        if indent:
            lines.append(f"with explorer.using_precision({call['precision']!r}):")
        lines.append(f"{indent}{name} = {value}")
        return name

    def expression(call: Call, indent: str) -> str:
        inner, arguments = indent + "    ", []
        for field, items, listed in _changed(call):
            texts = []
            for item in items:
                if Edit in field.kinds:
                    texts.append(f"explorer.Edit(**{item!r})")
                elif Result not in field.kinds:
                    texts.append(repr(tuple(item) if Side in field.kinds else item))
                elif item["precision"] == call["precision"]:
                    texts.append(expression(item, inner))
                else:
                    texts.append(assign(f"{item['function']}_{next(numbers)}", item))
            written = f"[{', '.join(texts)}]" if listed else texts[0]
            arguments.append(f"{inner}{field.name}={written},\n")
        return f"explorer.{call['function']}(\n{''.join(arguments)}{indent})"

    assign("result", call)
    shown = "result" if figure is None else "figure"
    if figure:
        given = [repr(figure.view), *(f"{name}={v!r}" for name, v in figure.keywords.items())]
        lines.append(f"figure = result.figure({', '.join(given)})")
        lines.append(f'figure.save("figure.pdf", columns={figure.columns})')
    return _noted("\n".join([*lines, f"print({shown}.verdict)", f"print({shown}.table)"]))


def command(call: Call, figure: AskedFigure | None = None) -> str:
    numbers = itertools.count(1)

    def commands(call: Call, *ending: str) -> Iterator[str]:
        words = []
        for field, items, _ in _changed(call):
            for place, item in enumerate(items):
                if Result in field.kinds:
                    text = f"{item['function']}-{next(numbers)}.json"
                    yield from commands(item, f"--out={text}")
                else:
                    text = _as_option(field, item, place, call["settings"])
                words.append(flag(field) + f"={shlex.quote(text)}" * (bool not in field.kinds))
        if call["precision"] != "float32":
            words.append(f"--precision={shlex.quote(call['precision'])}")
        start = f"crosslingual-explorer {call['function'].replace('_', '-')}"
        yield " \\\n  ".join([start, *words, *ending])

    ending = _figure_options(figure) if figure else ["--out=result.csv"]
    return _noted(" &&\n".join(commands(call, *ending)))


def _figure_options(figure: AskedFigure) -> list[str]:
    each = (
        f"--option={shlex.quote(f'{name}={item}')}"
        for name, value in figure.keywords.items()
        for item in (value if isinstance(value, list) else [value])
    )
    files = f"--columns={figure.columns} --out=figure.pdf --out=figure.csv"
    return [f"--view={figure.view}", *each, files]


def is_call(call: Call) -> bool:
    """Whether a loaded call names only functions and parameters that exist."""
    try:
        inner = [items for field, items, _ in _changed(call) if Result in field.kinds]
    except KeyError:
        return False
    return all(map(is_call, itertools.chain(*inner)))


def _changed(call: Call) -> Iterator[tuple[Field, list[Any], bool]]:
    """The settings that are not the defaults, each with its items, and whether it is a list."""
    known = fields.of(request.named(call["function"]))
    for name, value in call["settings"].items():
        field = known[name]
        if value != (list(field.default) if isinstance(field.default, tuple) else field.default):
            listed = field.takes_list and isinstance(value, list)
            yield field, value if listed else [value], listed


def _as_option(field: Field, item: Any, place: int, settings: dict[str, Any]) -> str:
    if field.name in _PROMPT_OF and isinstance(item, int):  # a command names a word by its text
        prompt = settings[_PROMPT_OF[field.name]]
        return list(word_choices(normalise(prompt if isinstance(prompt, str) else prompt[place])))[
            item
        ]
    if Edit in field.kinds:
        return json.dumps(item)
    return "=".join(item) if Side in field.kinds else str(item)


def _noted(code: str) -> str:
    return f"{_UPLOAD_NOTE}\n{code}" if UPLOAD in code else code
