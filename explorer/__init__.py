"""Crosslingual Explorer: see whether language models represent different languages alike.

`__init__.pyi` lists the public names. Each is imported at first use, so `import explorer` is quick.
"""

import ast
import importlib
import os
from typing import Any

with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _listing:
    _MODULES = {
        line.names[0].name: str(line.module)
        for line in ast.parse(_listing.read()).body
        if isinstance(line, ast.ImportFrom)
    }
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
