"""What follows from a request: checks, help, pickling, and the command with its defaults."""

import inspect
import pickle

import click
import numpy as np
import pandas as pd
import pytest

import explorer
from explorer import ExplorerError, cli, fields
from explorer.analyses.common import request

FUNCTIONS = [
    n
    for n in explorer.__all__
    if n not in ("ExplorerError", "Result", "Figure", "__version__", "reproduce")
]
NEVER_RIGHT = [object(), {"a": 1}, b"bytes", 1j, float("nan"), [[None]], pd.Timestamp(0), print]
USUAL = {
    "columns": {"en": 1},
    "answers": ["a", "b"], "sides": [("eng", "m"), ("fra", "m")], "source": ("eng", "m"),
    "target": ("fra", "m"), "languages": ["eng"], "texts": ["a"], "vector": [1.0], "layer": 1,
    "neuron": 1, "results": [explorer.Result(pd.DataFrame())], "x": np.eye(5), "y": np.eye(5),
}  # fmt: skip


def required(function):
    return {
        n: USUAL.get(n, "m") for n, f in fields.of(function).items() if f.default is fields.REQUIRED
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_wrong_type_gets_an_error_that_names_the_argument(name):
    function = getattr(explorer, name)
    for argument, field in fields.of(function).items():
        frame = [pd.DataFrame({"a": [1], "b": [2]})] * ("DataFrame" not in str(field.annotation))
        number = [7] * ({int, float}.isdisjoint(field.kinds))
        text = ["7"] * (str not in field.kinds or not field.takes_one)
        never = [
            {"a": 1.5} if "Mapping" in str(field.annotation) and isinstance(v, dict) else v
            for v in NEVER_RIGHT
        ]
        for wrong in [*never, *frame, *number, *text, *[True] * (bool not in field.kinds)]:
            with pytest.raises(ExplorerError, match=f"^{argument} must be"):
                function(**required(function) | {argument: wrong})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_can_be_pickled(name):
    assert pickle.loads(pickle.dumps(getattr(explorer, name))) is getattr(explorer, name)


@pytest.mark.parametrize("name", request.names())
def test_help_and_the_command_have_every_field_with_its_text_and_default(name):
    function, about = getattr(explorer, name), request.named(name).documentation()
    options = cli.commands.get_command(click.Context(cli.commands), name.replace("_", "-")).params
    for parameter, option in zip(
        inspect.signature(function).parameters.values(), options, strict=False
    ):
        text = about[parameter.name]
        assert option.name == parameter.name and option.help.startswith(text.splitlines()[0])
        assert text.splitlines()[0] in function.__doc__
        assert option.required == (parameter.default is parameter.empty)
        assert option.required or parameter.default in (None, option.default)


def test_a_request_is_frozen_and_takes_numpys_values():
    asked = explorer.patch.request("m", "a", "m", "b", np.array(["c", "d"]), controls=np.int64(3))
    assert (asked.answers, asked.controls) == (("c", "d"), 3)
    with pytest.raises(AttributeError):
        asked.controls = 4
