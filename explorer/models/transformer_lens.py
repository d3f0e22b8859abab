"""A model in TransformerLens: for notebooks, and for the heads view."""

from typing import Any

from explorer.errors import ExplorerError
from explorer.fields import Name, checked
from explorer.models import files
from explorer.models.files import ModelFiles
from explorer.runtime import cache


@checked
def to_lens(model: Name) -> Any:
    """A TransformerBridge around a fresh copy of the model, with its weights unprocessed."""
    return load(files.locate(model))


def load(found: ModelFiles) -> Any:
    from explorer.models import device, loading, tokenizer

    module = loading.load_module(found)[0]
    with cache.only_thread_on("transformers"):
        from transformer_lens.model_bridge import TransformerBridge

    with device.work(), cache.only_thread_on("transformers"):
        words = tokenizer.load_pretrained(found.folder, add_bos_token=True)
        try:
            return TransformerBridge.boot_transformers(
                str(found.folder),
                hf_model=module.to(device.current()),
                tokenizer=words,
                device=device.current(),
            )
        except (ValueError, KeyError, AttributeError, NotImplementedError) as error:
            raise ExplorerError(f"TransformerLens cannot load {found.label}.") from error
