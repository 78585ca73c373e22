"""A pretrained BERT or BART, from the Hugging Face Hub by name or from a folder. Nothing in it is run as code."""

import json
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
from jaxtyping import Array, Float
from tokenizers import Tokenizer

from dst_jax import hub
from dst_jax.errors import InputError, first_line, located, unknown_name
from dst_jax.nn import weight_names
from dst_jax.nn.attention import LayerStyle
from dst_jax.nn.parameters import Params

_WEIGHTS = "model*.safetensors"
_FILES = ("config.json", "tokenizer*.json", "special_tokens_map.json", "vocab.*", "merges.txt", _WEIGHTS)


def _exact_gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    # `jax.nn.gelu` goes through erfc, which takes a CPU nearly three times as long.
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


_ACTIVATIONS = {"gelu": _exact_gelu, "gelu_new": jax.nn.gelu, "gelu_pytorch_tanh": jax.nn.gelu, "relu": jax.nn.relu}


def backbone_style(activation: str, epsilon: float) -> LayerStyle:
    if activation not in _ACTIVATIONS:
        raise unknown_name("activation", str(activation), _ACTIVATIONS)
    return LayerStyle(_ACTIVATIONS[activation], epsilon)


def describe_tokenizer(tokenizer: Tokenizer) -> dict[str, Any]:
    return json.loads(tokenizer.to_str())


def text_tokenizer(description: Mapping[str, Any]) -> Tokenizer:
    """From a tokenizer's JSON. It never pads or cuts, and reads `</s>` or `[SEP]` in a text as ordinary characters."""
    try:
        tokenizer = Tokenizer.from_str(json.dumps({**description, "padding": None, "truncation": None}))
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(f"the tokenizer is damaged ({error})") from None
    tokenizer.encode_special_tokens = True
    return tokenizer


def token_ids(tokenizer: Tokenizer, text: str) -> tuple[int, ...]:
    # A tokenizer refuses a lone surrogate.
    return tuple(tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids)


class Pretrained:
    """`family` is `bert` or `bart`. A name is downloaded once, into the Hub's own cache."""

    def __init__(self, name: str, family: str) -> None:
        # Only training comes here, and these imports take seconds.
        import transformers

        self._name, self._family = name, family
        with located(name):
            self._folder = Path(name).expanduser() if Path(name).expanduser().is_dir() else hub.download(name, _FILES)
            try:
                self.config = transformers.AutoConfig.from_pretrained(self._folder, trust_remote_code=False)
            except (OSError, ValueError) as error:
                raise InputError(f"no usable config.json ({first_line(error)})") from None
            if self.config.model_type != family:
                raise InputError(f"this is a {self.config.model_type} model, and a {family} is needed")
            if not any(self._folder.glob(_WEIGHTS)):
                raise InputError("no model.safetensors. Other formats are not read, as loading them can run code")

    def tokenizer(self) -> Any:
        """A `transformers` tokenizer. `text_tokenizer` takes the JSON of its `backend_tokenizer`."""
        import transformers

        with located(self._name):
            # With no files, `transformers` makes a tokenizer of special tokens alone.
            if not any(self._folder.glob("vocab.*")) and not (self._folder / "tokenizer.json").is_file():
                raise InputError("no tokenizer.json or vocabulary file")
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)
            except Exception as error:  # The library raises nothing narrower.
                raise InputError(f"no usable tokenizer ({first_line(error)})") from None
            if not hasattr(tokenizer, "backend_tokenizer"):
                raise InputError("its tokenizer has no tokenizer.json form, so a saved model could not hold it")
            # Some models have no row for a last special token, such as `<mask>`, which we never use.
            if max(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)) >= self.config.vocab_size:
                raise InputError(f"the tokenizer has {len(tokenizer)} tokens and the model {self.config.vocab_size}")
            return tokenizer

    def weights(self, shapes: Mapping[str, jax.ShapeDtypeStruct], prefix: str = "") -> Params:
        """Fills every name of `shapes` that starts with `prefix`. An unknown or unfilled weight is an error."""
        wanted = {name.removeprefix(prefix): like.shape for name, like in shapes.items() if name.startswith(prefix)}
        kept_layers = {name.split("/")[1] for name in wanted if name.startswith("layers/")}
        dropped_layers = range(len(kept_layers), self.config.num_hidden_layers) if self._family == "bert" else ()
        found: Params = {}
        with located(self._name):
            for path in sorted(self._folder.glob(_WEIGHTS)):
                try:
                    self._read(path, wanted, dropped_layers, found)
                except safetensors.SafetensorError as error:
                    raise InputError(f"{path.name} cannot be read ({error})") from None
            zeros = {name: jax.numpy.zeros(wanted[name]) for name in weight_names.OPTIONAL if name in wanted}
            if unfilled := wanted.keys() - found.keys() - zeros.keys():
                raise InputError(f"the checkpoint has no weight for {min(unfilled)} ({len(unfilled)} unfilled in all)")
        return {prefix + name: array for name, array in (zeros | found).items()}

    def _read(
        self, path: Path, wanted: Mapping[str, tuple[int, ...]], dropped_layers: Container[int], found: Params
    ) -> None:
        with safetensors.safe_open(path, "numpy") as checkpoint:
            for theirs in checkpoint.keys():  # noqa: SIM118 - not a dict
                if weight_names.is_unused(theirs, dropped_layers):
                    continue
                if (ours := weight_names.our_name(self._family, theirs, wanted)) is None:
                    raise InputError(f"unknown weight {theirs}")
                array = checkpoint.get_tensor(theirs).astype(np.float32, copy=False)
                array = array.T if ours.endswith("kernel") else array
                if array.shape != wanted[ours]:
                    raise InputError(f"{theirs} has the shape {array.shape}; config.json implies {wanted[ours]}")
                if ours in found and not np.array_equal(found[ours], array):
                    raise InputError(f"{theirs} differs from the weight that it is tied to")
                found[ours] = jax.numpy.array(array)
