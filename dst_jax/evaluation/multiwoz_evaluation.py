"""Predictions as MultiWOZ_Evaluation takes them: {"sng0073": [{"state": {"taxi": {"leave": "17:15"}}}, ...], ...}."""

import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

from dst_jax import corpora
from dst_jax.corpora.files import DataFile, files_in, is_collection
from dst_jax.corpora.formats import Kind, kind_of
from dst_jax.corpora.json_records import field, json_records
from dst_jax.dialogue import Dialogue, Turn
from dst_jax.errors import InputError, located

_OBJECT_OF_LISTS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\[')
_HEAD_BYTES = 2**12
_standard_slot = lru_cache(corpora.standard_slot)


def is_multiwoz_evaluation(path: Path) -> bool:
    file = _file_at(path)
    if not file.path.is_file() or kind_of(file) is not Kind.OTHER:
        return False
    return bool(_OBJECT_OF_LISTS.match(file.read_bytes(_HEAD_BYTES).decode("utf-8-sig", errors="replace")))


def read_multiwoz_evaluation(path: Path) -> list[Dialogue]:
    """As dialogues without text. MultiWOZ's are spelt as its gold labels are when we read those."""
    dialogues: dict[str, Dialogue] = {}
    with located(file := _file_at(path)):
        for place, name, records in json_records(file.read_blocks(), keyed=True):
            with located(place):
                if (key := corpora.standard_id(name)) in dialogues:
                    raise InputError("the dialogue occurs twice")
                if not isinstance(records, list) or not records:
                    raise InputError("a dialogue must be a list of at least one turn")
                turns = []
                for number, record in enumerate(records, 1):
                    with located(f"turn {number}"):
                        turns.append(_turn(record, corpora.is_multiwoz_id(name)))
                dialogues[key] = Dialogue(key, tuple(turns))
    return list(dialogues.values())


def _file_at(path: Path) -> DataFile:
    """A zip or folder with one file in it stands for that file."""
    files = files_in(path) if is_collection(path) else []
    return files[0] if len(files) == 1 else DataFile.at(path)


def _turn(record: Any, is_multiwoz: bool) -> Turn:
    domains = field(record, "state", dict)
    state = {f"{domain}-{slot}": value for domain in domains for slot, value in field(domains, domain, dict).items()}
    turn = Turn.from_json({"user": "", "state": state})
    if not (is_multiwoz and turn.state):
        return turn
    [(slot, count)] = Counter(map(_standard_slot, turn.state)).most_common(1)
    if count > 1:
        raise InputError(f"the slot {slot!r} occurs twice, under different names")
    return Turn("", "", corpora.standard_state(turn.state.items()))
