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

_PROMPT_OF = {
    "source_word": "source_prompt",
    "cue": "source_prompt",
    "target_word": "target_prompt",
}
_UPLOAD_NOTE = (
    "# upload:... names a file in this app's cache. Elsewhere, put the file's path there."
)


def python(call: Call) -> str:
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
        for name, value in _changed(call).items():
            option, texts = OPTIONS[name], []
            for item in value if _is_list(name, value) else [value]:
                if option.kind != "result":
                    texts.append(repr(tuple(item) if option.kind == "side" else item))
                elif item["precision"] == call["precision"]:
                    texts.append(expression(item, inner))
                else:
                    texts.append(assign(f"{item['function']}_{next(numbers)}", item))
            written = f"[{', '.join(texts)}]" if _is_list(name, value) else texts[0]
            arguments.append(f"{inner}{name}={written},\n")
        return f"explorer.{call['function']}(\n{''.join(arguments)}{indent})"

    assign("result", call)
    return _noted("\n".join([*lines, "print(result.verdict)", "print(result.table)"]))


def command(call: Call) -> str:
    numbers = itertools.count(1)

    def commands(call: Call, output: str) -> Iterator[str]:
        words = []
        for name, value in _changed(call).items():
            option = OPTIONS[name]
            for item in value if _is_list(name, value) else [value]:
                if name in _PROMPT_OF and isinstance(item, int):  # a command names it by its text
                    item = list(word_choices(normalise(call["settings"][_PROMPT_OF[name]])))[item]
                if option.kind == "result":
                    file = f"{item['function']}-{next(numbers)}.json"
                    yield from commands(item, file)
                    item = file
                text = "=".join(item) if option.kind == "side" else str(item)
                words.append(
                    flag(name) + ("" if option.kind == "flag" else f"={shlex.quote(text)}")
                )
        if call["precision"] != "float32":
            words.append(f"--precision={shlex.quote(call['precision'])}")
        start = f"crosslingual-explorer {call['function'].replace('_', '-')}"
        yield " \\\n  ".join([start, *words, f"--out={output}"])

    return _noted(" &&\n".join(commands(call, "result.csv")))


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


def _is_list(name: str, value: object) -> bool:
    return bool(OPTIONS[name].repeated_as) and isinstance(value, list)


def _noted(code: str) -> str:
    return f"{_UPLOAD_NOTE}\n{code}" if UPLOAD in code else code
