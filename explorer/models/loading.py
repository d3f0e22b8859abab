"""From a model's files to something that runs. A model's remote code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
import transformers
from transformers.models.auto import modeling_auto

from explorer.errors import ExplorerError
from explorer.models import device
from explorer.models.files import ModelFiles
from explorer.models.network import Network
from explorer.models.tokenizer import Tokenizer
from explorer.runtime import cache, limits

_sizes: dict[str, int] = {}
_tokenizers: WeakValueDictionary[str, Tokenizer] = WeakValueDictionary()
_newest_tokenizer: list[Tokenizer] = []


@dataclass(frozen=True, eq=False)
class Model:
    files: ModelFiles
    network: Network
    tokenizer: Tokenizer
    max_tokens: int
    parameters: int
    predicts: bool  # False when the files hold no language-model head

    @property
    def label(self) -> str:
        return self.files.label


def load(files: ModelFiles, untrained_seed: int | None = None) -> Model:
    """With `untrained_seed`, the same architecture and tokenizer with freshly drawn weights."""
    with _reading(files):
        config = read_config(files)
        causal = is_causal(config)
        missing: list[str] = []
        if untrained_seed is None:
            module, missing = load_module(files)
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(int(cache.digest(files.name, untrained_seed)[:12], 16))
                module = _auto_class(config).from_config(config, dtype=torch.float32)
        parameters = module.num_parameters()
        module.config.use_cache = False
        network = Network(module.to(device.current()), causal, device.dtype())
    positions = getattr(config, "max_position_embeddings", None) or limits.PROMPT_TOKENS
    window = getattr(config, "sliding_window", None) or limits.PROMPT_TOKENS
    longest = min(positions - network.first_position, window, limits.PROMPT_TOKENS)
    return Model(files, network, tokenizer(files), longest, parameters, predicts=not missing)


def tokenizer(files: ModelFiles) -> Tokenizer:
    """Shared with the loaded model. The newest is kept, since its model is often loaded next."""
    if (found := _tokenizers.get(files.revision)) is None:
        with _reading(files):
            config = read_config(files)
            found = Tokenizer(
                files.folder, is_causal(config), getattr(config, "bos_token_id", None)
            )
        _tokenizers[files.revision] = found
        _newest_tokenizer[:] = [found]
    return found


def load_module(files: ModelFiles) -> tuple[Any, list[str]]:
    """The stock transformers model, and the weights of its head that the files lack."""
    with _reading(files):
        config = read_config(files)
        module, report = _auto_class(config).from_pretrained(
            files.folder,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
    missing = sorted(report["missing_keys"])
    if body := [name for name in missing if name.startswith(f"{module.base_model_prefix}.")]:
        raise ExplorerError(f"The weights of {files.name} are incomplete: {body[0]} is missing.")
    return module.eval(), missing


def read_config(files: ModelFiles) -> Any:
    with _reading(files):
        return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)


def size_in_memory(files: ModelFiles) -> int:
    """Bytes, known before any weight is read. A tied head counts twice: it is packed apart."""
    config = read_config(files)
    shape = config.to_json_string()
    with _reading(files):
        if shape not in _sizes:  # hundreds of languages' models have one shape
            with torch.device("meta"):
                skeleton = _auto_class(config).from_config(config)
            weights = skeleton.named_parameters(remove_duplicate=False)
            _sizes[shape] = sum(weight.numel() for _, weight in weights) * torch.float32.itemsize
        return _sizes[shape]


def is_causal(config: Any) -> bool:
    kind = config.model_type
    if not config.is_encoder_decoder:
        masked = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if masked and not getattr(config, "is_decoder", False):
            return False
        if kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return True
    raise ExplorerError(
        f"A model of type {kind} is neither a causal nor a masked language model. Choose another."
    )


def _auto_class(config: Any) -> Any:
    causal = is_causal(config)
    return transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM


@contextmanager
def _reading(files: ModelFiles) -> Iterator[None]:
    """Quiet, and one at a time: transformers changes global state of torch while it loads."""
    logging = transformers.utils.logging
    with cache.only_thread_on("transformers"):
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except (ExplorerError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # damaged files fail in many ways, in several libraries
            reason = str(error).strip().split("\n")[0][:200]
            if "custom code" in reason:
                reason = "it needs its own code, which is never run here"
            raise ExplorerError(f"The model {files.name} could not be loaded: {reason}") from error
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()
