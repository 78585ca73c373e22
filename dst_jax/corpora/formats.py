"""Recognises a file's format from its content and hands it to that format's reader."""

import re
from collections.abc import Iterator

from dst_jax.corpora import tables, trade
from dst_jax.corpora.files import DataFile
from dst_jax.corpora.json_records import json_records
from dst_jax.dialogue import Dialogue
from dst_jax.errors import InputError, located

FORMATS = "JSON Lines of dialogues, the MultiWOZ 2.1 tables, TRADE's *_dials.json and WOZ 2.0"

_HEAD_BYTES = 2**16
_JSON_START = re.compile(r"\s*[\[{]")
_LIST_OF_TURNS = re.compile(r'"(turns|dialogue)"\s*:\s*\[', re.IGNORECASE)


def holds_dialogues(file: DataFile) -> bool:
    """Tells dialogues from the other files of a folder by their start, without parsing them."""
    with located(file):
        head = file.read_bytes(_HEAD_BYTES).decode("utf-8-sig", errors="replace")
    return bool(tables.HEADER.match(head) or (_JSON_START.match(head) and _LIST_OF_TURNS.search(head)))


def read_dialogues(text: str, id_prefix: str) -> Iterator[tuple[str, Dialogue]]:
    """Yields each dialogue with its place in the file. One with no id gets `id_prefix` and its number."""
    if tables.HEADER.match(text):
        yield from tables.read(text)
    elif _JSON_START.match(text):
        for unit, number, record in json_records(text):
            convert = trade.to_dialogue if trade.is_dialogue(record) else Dialogue.from_json
            place = f"{unit} {number}"
            with located(place):
                dialogue = convert(record, f"{id_prefix}{number}")
            yield place, dialogue
    elif text.strip():
        raise InputError(f"unknown format, starting {text.lstrip()[:30]!r}. The formats are {FORMATS}.")
