"""A workdir belongs to one run: one config on one set of dialogues."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from dst_jax.config import flatten
from dst_jax.dialogue import Dialogue
from dst_jax.errors import InputError
from dst_jax.files import replace_file

FORMAT_VERSION = 1
_RECORD = "run.json"
_OUTPUTS = ("model", "checkpoints", "metrics.json")
# These never change the weights, so they may change between one start and the next.
_FREE_KEYS = ("checkpoint_every", "eval_dialogues")
_ADVICE = "Nothing was changed. Choose another --workdir, or repeat that run's command to resume it."


def claim_workdir(workdir: Path, config: ConfigDict, splits: Mapping[str, Sequence[Dialogue]]) -> None:
    """Records this run in a new workdir, and refuses one that holds any other."""
    settings = {key: value for key, value in flatten(config).items() if key not in _FREE_KEYS}
    record = {
        "format_version": FORMAT_VERSION,
        "config": settings,
        "data": _fingerprint(splits["train"], splits["dev"]),
    }
    if (workdir / _RECORD).exists():
        if difference := _difference(workdir / _RECORD, record):
            raise InputError(f"{workdir} holds a different run: {difference}. {_ADVICE}")
        if (workdir / "metrics.json").exists() and not any(workdir.glob("checkpoints/*")):
            raise InputError(
                f"{workdir} holds this run, finished, with no checkpoint to resume. Choose another --workdir."
            )
    elif found := [name for name in _OUTPUTS if (workdir / name).exists()]:
        raise InputError(f"{workdir} holds a different run: it has {found[0]} and no {_RECORD}. {_ADVICE}")
    else:
        workdir.mkdir(parents=True, exist_ok=True)
        replace_file(workdir / _RECORD, json.dumps(record, indent=2).encode())


def _difference(path: Path, record: dict[str, Any]) -> str | None:
    try:
        stored = json.loads(path.read_bytes())
        config, data = dict(stored["config"]), stored["data"]
    except (ValueError, KeyError, TypeError):
        return f"its {_RECORD} cannot be read"
    for key in sorted(config | record["config"]):
        if config.get(key) != record["config"].get(key):
            return f"its {key} is {config.get(key)!r}, not {record['config'].get(key)!r}"
    return None if data == record["data"] else "it trained on other dialogues"


def _fingerprint(*splits: Sequence[Dialogue]) -> str:
    digest = hashlib.sha256()
    for dialogues in splits:
        for dialogue in dialogues:
            digest.update(json.dumps(dialogue.to_json(), sort_keys=True).encode())
        digest.update(b"\n")
    return digest.hexdigest()
