"""An analysis's inputs as one frozen, typed and documented class.

From it follow the public function and its help, the command, the snippets and the cache key. In an
analysis's folder, the request `CkaPair` finds the function `cka_pair` in plan.py and the class
`CkaPairResult` in result.py.
"""

import ast
import functools
import importlib
import inspect
import itertools
import re
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    dataclass_transform,
    runtime_checkable,
)

from annotated_types import Interval

import explorer
from explorer import fields
from explorer.fields import Name
from explorer.runtime import limits

if TYPE_CHECKING:
    from pandas import DataFrame

    from explorer.analyses.common.planning import Prepared
    from explorer.analyses.common.result import Result as Result
else:
    # At run time these are recognised by their attributes, so that `--help` need not import pandas.
    @runtime_checkable
    class DataFrame(Protocol):
        columns: Any
        to_csv: Any

    @runtime_checkable
    class Result(Protocol):
        provenance: Any


P = ParamSpec("P")
R = TypeVar("R", bound=Result, covariant=True)

Table: TypeAlias = Name | DataFrame
Side = tuple[str, Name]
Seed = Annotated[int, Interval(ge=0, le=limits.SEED)]


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Request(fields.Checked, Generic[R]):
    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @classmethod
    def name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def beside(cls, module: str, name: str) -> Any:
        """Something from another module of this analysis's folder."""
        return getattr(importlib.import_module(f"..{module}", cls.__module__), name)

    @classmethod
    def result_class(cls) -> Any:
        return cls.beside("result", f"{cls.__name__}Result")

    @classmethod
    def documentation(cls) -> dict[str, str]:
        """The text below each field, in this class or the one that it has the field from."""
        texts: dict[str, str] = {}
        for base in reversed(cls.__mro__[: cls.__mro__.index(Request)]):
            texts |= _field_docstrings(base.__module__)[base.__name__]
        return texts

    def shared(self, options: type["Request[Any]"]) -> dict[str, Any]:
        """This request's values for the fields of one of its base classes."""
        return {name: getattr(self, name) for name in fields.of(options)}

    def prepare(self) -> "Prepared[R]":
        """Finds the models and the data, and computes nothing yet."""
        from explorer.analyses.common import planning

        return planning.prepare(self)


def public(request: Callable[P, Request[R]]) -> Callable[P, R]:
    """The function that users call."""
    kind: Any = request

    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return request(*args, **kwargs).prepare().run()

    lines = [
        f"{name}: {field.description}\n{textwrap.indent(kind.documentation()[name], '    ')}"
        for name, field in fields.of(request).items()
    ]
    run.__name__ = run.__qualname__ = kind.name()
    run.__module__ = request.__module__  # where pickle looks for it
    run.__doc__ = "\n".join([inspect.cleandoc(kind.__doc__), "", *lines])
    signature = inspect.signature(request).replace(return_annotation=f"{kind.__name__}Result")
    vars(run).update(request=request, __signature__=signature)
    return run


def flag(field: fields.Field) -> str:
    """A list is given one item at a time: `answers` is --answer."""
    return "--" + field.name.removesuffix("s" * field.takes_list).replace("_", "-")


def names() -> list[str]:
    """Of all analyses."""
    return [name for name, module in explorer._MODULES.items() if module.endswith(".request")]


def named(name: str) -> type[Request[Any]]:
    if name not in names():
        raise KeyError(name)
    return getattr(explorer, name).request


@functools.cache
def _field_docstrings(module: str) -> dict[str, dict[str, str]]:
    classes = ast.parse(inspect.getsource(sys.modules[module])).body
    return {
        node.name: {
            ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(text.value))
            for field, text in itertools.pairwise(node.body)
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
        }
        for node in classes
        if isinstance(node, ast.ClassDef)
    }
