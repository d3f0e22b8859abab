"""A recorded call as Python and as a shell command. Typed text stays a quoted string in both."""

import importlib
import inspect
import itertools
import shlex
from collections.abc import Iterator
from typing import Any

from explorer.api.commands import COMMANDS, OPTIONS, flag
from explorer.data.text import normalise, word_choices
from explorer.data.user_files import UPLOAD

Call = dict[str, Any]  # function and settings; a setting may itself be a call

_UPLOAD_NOTE = (
    "# upload:... names a file in this app's cache. Elsewhere, put the file's path there."
)


def python(call: Call) -> str:
    lines = ["import explorer", ""]
    indent = "" if call["precision"] == "float32" else "    "
    if indent:
        lines.append(f"with explorer.using_precision({call['precision']!r}):")
    lines.append(f"{indent}result = {_expression(call, indent)}")
    return _noted("\n".join([*lines, "print(result.verdict)", "print(result.table)"]))


def command(call: Call) -> str:
    numbers = itertools.count(1)

    def commands(call: Call, precision: str, output: str) -> Iterator[str]:
        words = []
        for name, value in _changed(call).items():
            option = OPTIONS[name]
            if name.endswith("_word") and isinstance(
                value, int
            ):  # a command names a word by its text
                prompt = normalise(call["settings"][name.replace("word", "prompt")])
                value = list(word_choices(prompt))[value]
            for item in value if option.repeated_as else [value]:
                if option.kind == "result":
                    file = f"{item['function']}-{next(numbers)}.json"
                    yield from commands(item, precision, file)
                    item = file
                text = "=".join(item) if option.kind == "side" else str(item)
                words.append(
                    flag(name) + ("" if option.kind == "flag" else f"={shlex.quote(text)}")
                )
        words += [] if precision == "float32" else [f"--precision={shlex.quote(precision)}"]
        start = f"crosslingual-explorer {call['function'].replace('_', '-')}"
        yield " \\\n  ".join([start, *words, f"--out={output}"])

    return _noted(" &&\n".join(commands(call, call["precision"], "result.csv")))


def is_call(value: object) -> bool:
    """Whether a loaded value names only functions and parameters that exist."""
    if not isinstance(value, dict) or value.get("function") not in COMMANDS:
        return False
    settings = value.get("settings")
    if not isinstance(settings, dict) or settings.keys() - set(
        COMMANDS[value["function"]].parameters
    ):
        return False
    inner = [settings.get("map"), *(settings.get("results") or [])]
    return all(is_call(call) for call in inner if call is not None)


def _changed(call: Call) -> dict[str, Any]:
    """The settings that are not the function's defaults."""
    module = importlib.import_module(f"explorer.api.{COMMANDS[call['function']].module}")
    parameters = inspect.signature(getattr(module, call["function"])).parameters
    defaults = {
        name: list(p.default) if isinstance(p.default, tuple) else p.default
        for name, p in parameters.items()
    }
    return {name: value for name, value in call["settings"].items() if value != defaults[name]}


def _expression(call: Call, indent: str) -> str:
    inner = indent + "    "
    lines = []
    for name, value in _changed(call).items():
        option = OPTIONS[name]
        items = value if option.repeated_as else [value]
        if option.kind == "result":
            texts = [_expression(item, inner) for item in items]
        else:
            texts = [repr(tuple(item) if option.kind == "side" else item) for item in items]
        lines.append(
            f"{inner}{name}={'[' + ', '.join(texts) + ']' if option.repeated_as else texts[0]},\n"
        )
    return f"explorer.{call['function']}(\n{''.join(lines)}{indent})"


def _noted(code: str) -> str:
    return f"{_UPLOAD_NOTE}\n{code}" if UPLOAD in code else code
