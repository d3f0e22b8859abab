"""Getting a machine ready for a class, and saying what it has."""

from collections.abc import Iterator
from pathlib import Path

from explorer.analyses import examples
from explorer.analyses.common import planning
from explorer.analyses.lessons.request import cka_traps, hidden_states
from explorer.analyses.maps.request import fit_map
from explorer.analyses.patch.request import patch
from explorer.analyses.similarity.request import cka
from explorer.data.languages import PAPER_LANGUAGES
from explorer.models import catalogue, files
from explorer.runtime import cache, hosting, settings
from explorer.runtime.downloads import readable_size
from explorer.version import __version__


def prepare() -> Iterator[str]:
    """Download and compute all that the tour shows. Yields a line for each finished part."""
    from explorer.figures import fonts

    tour = examples.TOUR
    for model in planning.locate(catalogue.GPT2, catalogue.DISTILGPT2, catalogue.MBERT):
        yield f"{model.label} is on this machine."
    fonts.prepare()
    yield "The fonts for exported figures are installed."
    hidden_states(**tour["hidden_states"])
    patch(**tour["patch"])
    cka_traps(**tour["cka_traps"])
    cka([(code, catalogue.MBERT) for code in PAPER_LANGUAGES], "starter")
    cka(**tour["cka"])
    patch(**examples.ACROSS_MODELS, map=fit_map(**tour["fit_map"]))
    yield "The tour is computed, and now runs with the network off."


def models_at_hand() -> list[str]:
    """The catalogue's models that need no download; on a hosted app, the host's."""
    from huggingface_hub import constants

    folders = {path.name for path in Path(constants.HF_HUB_CACHE).glob("models--*")}
    names = hosting.models(
        name for name in catalogue.entries() if f"models--{name.replace('/', '--')}" in folders
    )
    return [catalogue.label(name) for name in names if files.at_hand(name)]


def doctor() -> dict[str, str]:
    from explorer.models import device, store

    return {
        "Version": __version__,
        "Device": f"{device.describe()}, {settings.precision()}",
        "Memory for models": readable_size(store.budget()),
        "Models at hand": ", ".join(models_at_hand()) or "none",
        "Cache": f"{readable_size(cache.size_in_bytes())} in {settings.cache_folder()}",
        "Data folder": str(settings.data_folder() or "none: data is downloaded when needed"),
    }
