"""Finding a config file, and applying `--config.KEY=VALUE` to it."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from dst_jax.corpora import CORPORA
from dst_jax.errors import InputError, located, unknown_name

# A wheel carries the configs inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_OPTIONAL = (
    *("max_minutes", "max_steps", "default_minutes", "eval_dialogues", "dev.checks", "dev.patience", "mesh.data"),
    *("value_words_per_turn", "encoder.name", "encoder.layers", "backbone.name", "slot_encoder"),
    *("model.history_tokens", "start_from"),
)
_POSITIVE = (
    *("max_minutes", "max_steps", "default_minutes", "max_epochs", "eval_dialogues", "dev.checks", "dev.patience"),
    *("batch_size", "checkpoint_every", "accumulation", "mesh.data", "mesh.fsdp", "mesh.tensor"),
    *("value_words_per_turn", "optimizer.learning_rate"),
)
_BELOW_ONE = ("loss.dropout", "loss.label_smoothing", "optimizer.b2", "optimizer.warmup_share")
_CHOICES = {
    "dev.metric": ("joint_goal_accuracy", "loss"),
    "optimizer.name": ("adam", "muon"),
    "optimizer.decay": ("linear", "plateau"),
}


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """`spec` is a config's path or shipped name, then optionally a colon and a corpus: `htsi:woz2`.

    `overrides` maps dotted keys to values, or to their text as typed on a command line.
    """
    name, colon, corpus = spec.rpartition(":")
    if not colon or corpus.endswith(".py"):
        name, corpus = spec, ""
    if corpus and corpus not in CORPORA:
        raise unknown_name("corpus", corpus, CORPORA)
    path = _find(name)
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise InputError(f"{path}: a config file must define get_config(corpus)")
    config = get_config(corpus or None)
    if path not in _shipped().values():
        with located(path):
            _check_keys(config)
    for key, value in (overrides or {}).items():
        with located(f"--config.{key}"):
            _override(config, key, value)
    return config.lock()


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Each setting under its dotted key."""
    settings: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            settings |= {f"{key}.{inner}": setting for inner, setting in flatten(value).items()}
        else:
            settings[key] = value
    return settings


def check_config(config: ConfigDict) -> None:
    for key, value in flatten(config).items():
        if key in _CHOICES and value not in _CHOICES[key]:
            raise unknown_name(key, str(value), _CHOICES[key])
        if isinstance(value, int | float):
            if not 0 <= value < 2**32 or (key in _POSITIVE and value == 0):
                raise InputError(
                    f"{key} is {value}; it must be {'above 0' if key in _POSITIVE else '0 or more'} and below 2^32"
                )
            if key in _BELOW_ONE and value >= 1:
                raise InputError(f"{key} is {value}; it must be below 1")


def _check_keys(config: ConfigDict) -> None:
    """A user's config has the keys of its architecture's own, so that a misspelt one is never ignored."""
    keys, known = flatten(config), flatten(load_config(str(config.get("architecture", "htsi"))))
    if unknown := keys.keys() - known:
        raise unknown_name("config key", min(unknown), known)
    if missing := known.keys() - keys:
        raise InputError(f"lacks the keys {', '.join(sorted(missing))}")


def _shipped() -> dict[str, Path]:
    return {path.relative_to(_SHIPPED).with_suffix("").as_posix(): path for path in _SHIPPED.rglob("*.py")}


def _find(name: str) -> Path:
    if name.endswith(".py") and Path(name).is_file():
        return Path(name)
    shipped = _shipped()
    bare = name.removeprefix("configs/").removesuffix(".py") if name.startswith("configs/") else name
    if bare not in shipped:
        raise InputError(f"{name}: no such config file. The shipped configs are: {', '.join(sorted(shipped))}")
    return shipped[bare]


def _override(config: ConfigDict, key: str, value: Any) -> None:
    if key not in flatten(config):
        raise unknown_name("config key", key, flatten(config))
    parent, _, name = key.rpartition(".")
    section = config[parent] if parent else config
    kind = section.get_type(name)
    try:
        parsed = _parse(value, kind) if isinstance(value, str) else value
        if parsed is None and key not in _OPTIONAL:
            raise ValueError
        section[name] = parsed
    except (ValueError, KeyError, TypeError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, kind.__name__)
        raise InputError(f"expected {expected}, not {value!r}") from None


def _parse(text: str, kind: type) -> Any:
    if text.lower() == "none":
        return None
    return {"true": True, "false": False, "1": True, "0": False}[text.lower()] if kind is bool else kind(text)
