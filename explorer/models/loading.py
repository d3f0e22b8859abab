"""From a model's files to something that runs. A model's remote code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
import transformers
from transformers.models.auto import CONFIG_MAPPING, modeling_auto

from explorer.errors import ExplorerError, first_line
from explorer.models import architectures, device, kernels, verification
from explorer.models.files import ModelFiles
from explorer.models.network import Network
from explorer.models.tokenizer import Tokenizer
from explorer.runtime import cache, limits, turns

_sizes: dict[str, tuple[int, int]] = {}
_tokenizers: WeakValueDictionary[str, Tokenizer] = WeakValueDictionary()
_awaiting_its_model: list[Tokenizer] = []


@dataclass(frozen=True, eq=False)
class Model:
    files: ModelFiles
    network: Network
    tokenizer: Tokenizer
    max_tokens: int
    predicts: bool  # False when the files hold no language-model head

    @property
    def label(self) -> str:
        return self.files.label

    def require_site(self, site: architectures.Site) -> None:
        if site not in self.network.sites:
            raise ExplorerError(
                f"{self.label} can only be read and patched at the residual stream."
            )


def load(files: ModelFiles, held_in: torch.dtype, untrained_seed: int | None = None) -> Model:
    """With `untrained_seed`, the same architecture and tokenizer with freshly drawn weights."""
    config, words = read_config(files), tokenizer(files)
    _awaiting_its_model.clear()
    missing: list[str] = []
    if untrained_seed is None:
        module, missing = load_module(files, held_in)
    else:
        with _reading(files), torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(cache.digest(files.name, untrained_seed)[:12], 16))
            module = _auto_class(config).from_config(config, dtype=held_in).eval()
    # Only an accelerator needs the lock. On a CPU, other users need not wait for a load.
    with nullcontext() if device.current().type == "cpu" else turns.turn():
        module = module.to(device.current())
        with _reading(files):
            network = _network(module, is_causal(config), files.label)
    positions = getattr(config.get_text_config(), "max_position_embeddings", None) or 0
    longest = positions - network.first_position if positions > 0 else limits.PROMPT_TOKENS
    return Model(files, network, words, min(longest, limits.PROMPT_TOKENS), predicts=not missing)


def _network(module: Any, causal: bool, label: str) -> Network:
    architecture, text = architectures.of(module.config), module.config.get_text_config()
    module.config.use_cache = text.use_cache = False
    if getattr(text, "attn_logit_softcapping", None):  # torch's fused attention leaves the cap out
        module.config._attn_implementation = "eager"
    compact = module.get_input_embeddings().weight.dtype != torch.float32
    if compact:
        kernels.keep_compact(module)
    tuned = architecture.tuned and not compact
    network = (
        Network(module, causal) if tuned else verification.checked_network(module, causal, label)
    )
    if tuned or device.dtype() != torch.float32:
        for block in network.blocks:
            kernels.speed_up(block, device.dtype(), architecture.gelu)
    if tuned:
        kernels.let_go_of_the_file(module)
        kernels.speed_up(module, torch.float32)  # the head, which is packed only if it is used
    network.watch_sites()
    return network


def tokenizer(files: ModelFiles) -> Tokenizer:
    """It lives as long as its model. One that is asked for earlier is kept until the next load."""
    if (found := _tokenizers.get(files.revision)) is None:
        with _reading(files):
            config = read_config(files)
            found = Tokenizer(
                files.folder,
                is_causal(config),
                getattr(config.get_text_config(), "bos_token_id", None),
            )
        _tokenizers[files.revision] = found
        _awaiting_its_model[:] = [found]
    return found


def load_module(files: ModelFiles, dtype: torch.dtype = torch.float32) -> tuple[Any, list[str]]:
    """The stock transformers model, and the weights of its head that the files lack."""
    with _reading(files):
        config = read_config(files)
        module, report = _auto_class(config).from_pretrained(
            files.folder,
            config=config,
            dtype=dtype,
            trust_remote_code=False,
            output_loading_info=True,
        )
    missing = sorted(report["missing_keys"])
    if body := [name for name in missing if name.startswith(f"{module.base_model_prefix}.")]:
        raise ExplorerError(f"The weights of {files.name} are incomplete: {body[0]} is missing.")
    for name, weight in module.named_parameters():
        if not all(end.isfinite() for end in weight.detach().aminmax()):
            raise ExplorerError(
                f"The weights of {files.name} are damaged: {name} holds NaN or infinity. Download "
                "the model again, or take another checkpoint."
            )
    return module.eval(), missing


def read_config(files: ModelFiles) -> Any:
    with _reading(files):
        if "auto_map" in files.config and files.config.get("model_type") not in CONFIG_MAPPING:
            raise ExplorerError(f"{files.name} needs its own code, which is never run here.")
        return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)


def sizes_in_memory(files: ModelFiles) -> dict[torch.dtype, int]:
    """Bytes in float32, and in the model's own precision if that is smaller. Needs no weights."""
    config = read_config(files)
    shape = config.to_json_string()
    with _reading(files):
        if shape not in _sizes:  # hundreds of languages' models have one shape
            with torch.device("meta"):
                skeleton = _auto_class(config).from_config(config)
            # In float32 a tied head counts twice, because it is packed apart.
            every = skeleton.named_parameters(remove_duplicate=False)
            large = {id(weight) for weight in kernels.large_weights(skeleton)}
            _sizes[shape] = (
                sum(4 * weight.numel() for _, weight in every),
                sum((2 if id(w) in large else 4) * w.numel() for w in skeleton.parameters()),
            )
    full, compact = _sizes[shape]
    own = files.saved_precision
    return {torch.float32: full} | ({getattr(torch, own): compact} if own != "float32" else {})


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
    """Silences transformers, and admits one thread: loading changes torch's global state."""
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
            raise ExplorerError(
                f"The model {files.name} could not be loaded: {first_line(error)}"
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()
