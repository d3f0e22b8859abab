"""What identifies the code that computes a number: this package's files, and its libraries."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

import xxhash

from explorer.runtime import settings

# By the name that pip knows. A test checks that no library of the analyses is missing here.
LIBRARIES = (
    "chardet", "conllu", "datasets", "icu4py", "langcodes", "numpy", "openpyxl", "pandas",
    "regex", "safetensors", "scipy", "simalign", "tokenizers", "torch", "transformer-lens",
    "transformers",
)  # fmt: skip


def of_code(package: Path) -> str:
    """The same in a checkout and in a wheel, and with either kind of line end."""
    state = xxhash.xxh3_64()
    names = (file.relative_to(package) for file in package.rglob("*"))
    for name in sorted(names, key=Path.as_posix):
        if name.suffix in (".py", ".tsv", ".json") and name.parts[0] not in (
            "ui",
            "app",
            "teaching",
        ):
            state.update(name.as_posix().encode())
            state.update((package / name).read_bytes().replace(b"\r\n", b"\n"))
    return state.hexdigest()


def of_libraries() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # a bare GPU node lacks some
            versions[name] = metadata.version(name)
    return versions


# Taken at import: a running process keeps its old code when the files change under it.
CODE = of_code(settings.PACKAGE)
VERSIONS = of_libraries()
