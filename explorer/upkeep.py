"""Getting a machine ready for a class, and saying what it has."""

import sys
from collections.abc import Iterator
from pathlib import Path

from explorer.analyses.common import planning
from explorer.models import catalogue, files
from explorer.runtime import cache, hosting, settings
from explorer.runtime.limits import readable_size
from explorer.teaching import shipped
from explorer.version import __version__


def prepare() -> Iterator[str]:
    """Download and compute what changing the examples needs. Yields a line for each part."""
    from explorer.figures import fonts, webpage

    for model in planning.locate(catalogue.GPT2, catalogue.DISTILGPT2, catalogue.MBERT):
        yield f"{model.label} is on this machine."
    fonts.prepare()
    webpage.script()
    yield "The fonts for exported figures are installed."
    for name in ("cka", "map"):
        shipped.compute(name)
    yield "The tour and the pages' first examples can now be changed with the network off."


def models_at_hand() -> list[str]:
    """The catalogue's models that need no download; on a hosted app, the host's."""
    from huggingface_hub import constants

    folders = {path.name for path in Path(constants.HF_HUB_CACHE).glob("models--*")}
    names = hosting.models(
        name for name in catalogue.entries() if f"models--{name.replace('/', '--')}" in folders
    )
    return [catalogue.label(name) for name in names if files.at_hand(name)]


def gpu_problem() -> str | None:
    """Once torch is there anyway: asking must not make a page wait for it."""
    ask = getattr(sys.modules.get("explorer.models.device"), "gpu_problem", None)
    return ask() if ask and settings.device_name() is None else None


def in_use() -> dict[str, str]:
    """What any visitor may know."""
    from explorer.models import device, store

    return {
        "Device": device.describe(),
        "Models at hand": ", ".join(models_at_hand()) or "none",
        "In memory": ", ".join(store.in_use()) or "none",
    }


def doctor() -> dict[str, str]:
    from explorer.models import device, store

    return {
        "Version": __version__,
        "Device": f"{device.describe()}, {settings.precision()}",
        **({"GPU": problem} if (problem := device.gpu_problem()) else {}),
        "Memory for models": readable_size(store.budget()),
        "Models at hand": ", ".join(models_at_hand()) or "none",
        "Cache": f"{readable_size(cache.size_in_bytes())} in {settings.cache_folder()}",
        "Data folder": str(settings.data_folder() or "none: data is downloaded when needed"),
    }
