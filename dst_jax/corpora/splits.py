"""From a file, folder or zip to its train, dev and test dialogues."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from dst_jax.corpora.files import DataFile, files_in, is_collection
from dst_jax.corpora.formats import FORMATS, holds_dialogues, read_dialogues
from dst_jax.dialogue import Dialogue, Schema
from dst_jax.errors import InputError, located

SPLITS = ("train", "dev", "test")
UNSPLIT = "all"

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "development", "val", "valid", "validate", "validation"},
    "test": {"test", "testing"},
}
_JSON_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_DATA_NAME = re.compile(r"\.(json|tsv|csv|xlsx?|parquet|zip|gz)$", re.IGNORECASE)
_COMPANION_NAME = re.compile(r"ontology|schema|listfile", re.IGNORECASE)

logger = logging.getLogger(__name__)


def read_splits(path: str | Path) -> dict[str, list[Dialogue]]:
    """Every split at `path`. The keys are some of `SPLITS`, or else `UNSPLIT` alone."""
    return {split: _read(files) for split, files in _files_by_split(path).items()}


def read_split(path: str | Path, split: str | None = None) -> list[Dialogue]:
    """One split: by default test, or everything where the data has no splits."""
    files = _files_by_split(path)
    if UNSPLIT in files:
        # `--data=test.jsonl --split=test` says the same thing twice.
        if split in (None, UNSPLIT) or _splits_in(Path(path).name) == [split]:
            return _read(files[UNSPLIT])
        raise InputError(f"{path}: has no splits, so no {split!r} split. Leave out --split to read all of it.")
    split = split or "test"
    if split not in files:
        raise InputError(f"{path}: has no {split!r} split. Choose with --split from: {', '.join(files)}.")
    return _read(files[split])


def split_in_name(path: Path) -> str:
    """The split that a file's own name gives, or `UNSPLIT`."""
    return _split_of(DataFile(Path(path.name), path))


def require_labels(dialogues: Iterable[Dialogue]) -> None:
    for dialogue in dialogues:
        for number, turn in enumerate(dialogue.turns, 1):
            if turn.state is None:
                raise InputError(
                    f'dialogue {dialogue.id!r}: turn {number}: no "state". '
                    "Training and scoring need one on every turn; write {} where no slot is set."
                )


def _files_by_split(given: str | Path) -> dict[str, list[DataFile]]:
    path = Path(given)
    if not is_collection(path):
        return {UNSPLIT: [DataFile(Path(path.name), path)]}
    found: dict[str, list[DataFile]] = {}
    for file in filter(_is_wanted, files_in(path)):
        found.setdefault(_split_of(file), []).append(file)
    if not found:
        raise InputError(f"{path}: holds no file of dialogues. The formats are {FORMATS}.")
    if found.keys() == {UNSPLIT}:
        return found
    if unnamed := found.pop(UNSPLIT, None):
        # Beside a train split these may be predictions or the unsplit original, which would leak the test set.
        fate = "leaving out" if "train" in found else "taking as the train split"
        logger.warning("No train, dev or test in the name, so %s: %s", fate, ", ".join(map(str, unnamed)))
        found.setdefault("train", unnamed)
    return {split: found[split] for split in SPLITS if split in found}


def _is_wanted(file: DataFile) -> bool:
    # A JSON Lines file is wanted whatever it holds, so that a damaged one is an error.
    if _JSON_LINES_NAME.search(file.name.name) or holds_dialogues(file):
        return True
    if _DATA_NAME.search(file.name.name) and not _COMPANION_NAME.search(file.name.name):
        logger.warning("Leaving out %s: it holds no dialogues in a known format", file)
    return False


def _split_of(file: DataFile) -> str:
    """The split in the file's name, or else the nearest folder or zip that is named just that."""
    splits = _splits_in(file.name.name)
    if len(splits) > 1:
        raise InputError(f"{file}: the name says both {splits[0]} and {splits[1]}. Rename it.")
    folders = (folder.name.lower().removesuffix(".zip") for folder in file.name.parents)
    splits += [split for folder in folders for split, spellings in _SPLIT_WORDS.items() if folder in spellings]
    return splits[0] if splits else UNSPLIT


def _splits_in(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", name.lower())
    return [split for split, spellings in _SPLIT_WORDS.items() if spellings.intersection(words)]


def _read(files: Sequence[DataFile]) -> list[Dialogue]:
    """The dialogues of one split's files, in order."""
    dialogues: list[Dialogue] = []
    places: dict[str, tuple[DataFile, str]] = {}
    for file in files:
        count_before = len(dialogues)
        with located(file):
            # Line numbers stand in for missing ids, and would clash between files.
            for place, dialogue in read_dialogues(file.read_text(), f"{file.name}:" if len(files) > 1 else ""):
                if dialogue.id in places:
                    first_file, first_place = places[dialogue.id]
                    where = first_place if first_file == file else f"{first_place} of {first_file}"
                    raise InputError(f"{place}: the id {dialogue.id!r} is already used at {where}")
                places[dialogue.id] = file, place
                dialogues.append(dialogue)
            if len(dialogues) == count_before:
                raise InputError("holds no dialogues")
            _require_one_spelling(Schema.infer(dialogues[count_before:]).slots)
    return dialogues


def _require_one_spelling(slots: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for slot in slots:
        if (other := spellings.setdefault(slot.casefold(), slot)) != slot:
            raise InputError(f"the slots {other!r} and {slot!r} differ only in letter case. Use one spelling.")
