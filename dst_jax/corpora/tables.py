"""MultiWOZ 2.1 as DST-STAR's tables: a row for each turn and a column for each slot."""

import re
from collections.abc import Iterator
from itertools import groupby

from dst_jax.corpora.conventions import standard_id, standard_state
from dst_jax.dialogue import Dialogue, Turn
from dst_jax.errors import InputError

HEADER = re.compile(r"# Dialogue ID\tTurn Index\tLast Turn\tSystem Response\tUser Utterance\t")


def read(text: str) -> Iterator[tuple[str, Dialogue]]:
    """Yields each dialogue with its place in the file."""
    # Some dialogues lack the last-turn mark, so the id alone says where one ends.
    for written_id, group in groupby(_rows(text), key=lambda row: row[1]):
        lines, _, indices, turns = zip(*group, strict=True)
        for expected, (line, index) in enumerate(zip(lines, indices, strict=True)):
            if index != str(expected):
                raise InputError(f"line {line}: expected turn index {expected} of {written_id}, found {index!r}")
        yield f"line {lines[0]}", Dialogue(standard_id(written_id), turns)


def _rows(text: str) -> Iterator[tuple[int, str, str, Turn]]:
    header, *rows = re.split("\r\n?|\n", text)
    columns = header.rstrip().split("\t")
    slots = columns[5:]
    for line, row in enumerate(rows, 2):
        if not row.strip():
            continue
        cells = row.split("\t")
        if len(cells) < len(columns) or "".join(cells[len(columns) :]).strip():
            raise InputError(f"line {line}: {len(cells)} columns where the header has {len(columns)}")
        written_id, index, _, system, user, *labels = cells
        yield line, written_id, index, Turn(system, user, standard_state(zip(slots, labels, strict=False)))
