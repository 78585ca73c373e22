"""Names on the Hugging Face Hub, and the files behind them."""

import re
from collections.abc import Iterable
from pathlib import Path

from dst_jax.errors import InputError, first_line

_NAME = re.compile(r"(?P<owner>[A-Za-z0-9][\w.-]*)/[\w.-]+(@[\w.-]+)?", re.ASCII)


def is_name(text: str) -> bool:
    """`owner/name` or `owner/name@revision`. If `owner` exists here it is a path, so a typo fetches nothing."""
    match = _NAME.fullmatch(text)
    return match is not None and not Path(match["owner"]).exists()


def download(name: str, patterns: Iterable[str]) -> Path:
    """A folder in the Hub's own cache that holds the matching files."""
    import huggingface_hub

    repository, _, revision = name.partition("@")
    try:
        folder = huggingface_hub.snapshot_download(repository, revision=revision or None, allow_patterns=list(patterns))
    except (OSError, ValueError) as error:
        raise InputError(f"not a folder, and not to be had from the Hugging Face Hub ({first_line(error)})") from None
    return Path(folder)
