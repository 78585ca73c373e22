"""Our own format: JSON Lines, one dialogue a line."""

import json
from collections.abc import Iterable
from typing import TextIO

from dst_jax.dialogue import Dialogue


def write_jsonl(dialogues: Iterable[Dialogue], stream: TextIO) -> None:
    for dialogue in dialogues:
        stream.write(json.dumps(dialogue.to_json(), ensure_ascii=False) + "\n")
