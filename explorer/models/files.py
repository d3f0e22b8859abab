"""Finding a model's files, on disk or on the hub. Only a download imports torch."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.errors import ExplorerError, Unavailable
from explorer.lazy import lazy
from explorer.models import catalogue, hub
from explorer.runtime import cache, hosting, steps

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_PART = r"\w[\w.-]*"
_HUB_NAME = re.compile(rf"({_PART}(?:/{_PART})?)(?:@({_PART}(?:/{_PART})*))?", re.ASCII)


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str  # the hub's commit, or a fingerprint of a folder

    @property
    def label(self) -> str:
        return catalogue.label(self.name)

    @property
    def weights(self) -> list[Path]:
        return _weight_files(self.folder)

    @property
    def depth(self) -> int:
        return self._setting("num_hidden_layers", "n_layer", "n_layers", "num_layers")

    @property
    def width(self) -> int:
        return self._setting("hidden_size", "n_embd", "n_embed", "d_model", "dim", "emb_dim")

    def here(self) -> "ModelFiles":
        """The same model on this machine, which may be a cluster's worker."""
        found = self if self.folder.is_dir() else locate(self.name)
        if found.revision != self.revision:
            raise ExplorerError(f"A worker has another revision of {self.name}. Update its copy.")
        return found

    @property
    def saved_precision(self) -> str:
        named = self.config.get("dtype") or self.config.get("torch_dtype")
        return named if named in ("bfloat16", "float16") else "float32"

    @lazy
    def config(self) -> dict[str, Any]:
        """The config, with a multimodal model's nested `text_config` merged in."""
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            return (config.get("text_config") or {}) | config
        except (ValueError, TypeError, AttributeError):
            raise ExplorerError(f"The config.json of {self.name} is damaged.") from None

    def _setting(self, *names: str) -> int:
        for name in names:
            if isinstance(self.config.get(name), int):
                return self.config[name]
        raise ExplorerError(f"The config.json of {self.name} gives no {names[0]}.")


def canonical(name: str | os.PathLike[str]) -> str:
    """One spelling for each model: its hub name, or its folder's absolute path."""
    text = os.fspath(name).strip()
    if not text:
        raise ExplorerError("Name a model: a Hugging Face hub name or a folder.")
    folder = os.path.expanduser(text)
    for listed in hosting.models():
        if text == listed or catalogue.hub_name(text) == catalogue.hub_name(listed):
            return catalogue.hub_name(listed)
    hosting.require_allowed("name a model")
    if os.path.isfile(os.path.join(folder, "config.json")):
        return os.path.realpath(folder)
    return catalogue.hub_name(text)


def at_hand(name: str) -> ModelFiles | None:
    """The model's files, if no download is needed."""
    name = canonical(name)
    if os.path.isdir(name):
        return _in_folder(name)
    if not (parts := _HUB_NAME.fullmatch(name)):
        return None
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{parts[1].replace('/', '--')}"
    revision = parts[2] or "main"
    if (repository / "refs" / revision).is_file():  # else it is a commit
        revision = (repository / "refs" / revision).read_text().strip()
    folder = repository / "snapshots" / revision
    return None if _lacks(folder) else ModelFiles(name, folder, revision)


def locate(name: str | os.PathLike[str]) -> ModelFiles:
    """The model's files, downloaded if need be."""
    name = canonical(name)
    with cache.only_thread_on(name):
        if found := at_hand(name):
            return found
        if not (parts := _HUB_NAME.fullmatch(name)):
            raise Unavailable(
                f"{name} is neither a folder nor a hub name such as {catalogue.GPT2}."
            )
        label = catalogue.label(name) if catalogue.find(name) else name
        hub.download(parts[1], parts[2], label, lambda folder: _require_usable(name, folder))
        if found := at_hand(name):
            return found
    raise Unavailable(f"{name} has no weights and tokenizer in a format that transformers reads.")


def _in_folder(name: str) -> ModelFiles:
    folder = Path(name)
    if missing := _lacks(folder):
        raise ExplorerError(f"The folder {name} is not a whole model: it has no {missing}.")
    stats = {file.name: file.stat() for file in sorted(folder.iterdir()) if file.is_file()}
    state = [(file, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in stats.items()]
    return ModelFiles(name, folder, "folder-" + cache.digest(name, state)[:16])


def _weight_files(folder: Path) -> list[Path]:
    for name in _WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
        index = folder / f"{name}.index.json"
        if index.is_file():
            try:
                listed = json.loads(index.read_bytes())["weight_map"].values()
                shards = {folder / file for file in listed}
            except (ValueError, LookupError, TypeError, AttributeError):
                raise ExplorerError(
                    f"{index} is damaged. Delete it, and download or copy the model again."
                ) from None
            return sorted(shards) if all(shard.is_file() for shard in shards) else []
    return []


def _lacks(folder: Path) -> str | None:
    if not (folder / "config.json").is_file():
        return "config.json"
    if not _weight_files(folder):
        return "weights (model.safetensors or pytorch_model.bin)"
    if not any(any(folder.glob(pattern)) for pattern in _VOCABULARIES):
        return "tokenizer"
    return None


def _require_usable(name: str, with_config: Path) -> None:
    """Before gigabytes are fetched: it is a kind of model that runs here, and it fits."""
    from explorer.models import loading, store

    config_only = ModelFiles(name, with_config, "")
    if steps.on_cluster():  # the workers' memory counts, not this machine's
        loading.sizes_in_memory(config_only)
    else:
        store.room_for(config_only)
