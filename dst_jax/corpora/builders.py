"""The public corpora as TFDS datasets, stored as ArrayRecord and read through Grain."""

import fcntl
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import grain
import tensorflow_datasets as tfds

from dst_jax.corpora.catalog import CORPORA
from dst_jax.corpora.layout import SPLITS
from dst_jax.corpora.splits import read_files
from dst_jax.dialogue import Dialogue
from dst_jax.errors import InputError

# TFDS has no public switch for its look-ups in Google's bucket, which holds none of these corpora.
tfds.core.utils.gcs_utils._is_gcs_disabled = True
# Building takes a few seconds, and TFDS's nested bars for it would garble a log.
tfds.disable_progress_bar()

Examples = Iterator[tuple[int, dict[str, Any]]]


class CorpusBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds the entry of `CORPORA` that has the subclass's `name`."""

    # Raise this whenever a reader or a label convention changes, so that cached copies are built again.
    VERSION = tfds.core.Version("1.0.0")
    # Left to find this itself, TFDS imports importlib_resources, which it does not install.
    code_path = tfds.core.Path(__file__)

    def __init__(self, *, file_format: str = "array_record", **options: Any) -> None:
        super().__init__(file_format=file_format, **options)

    def _info(self) -> tfds.core.DatasetInfo:
        corpus = CORPORA[self.name]
        text = tfds.features.Text
        # A state is JSON text, because TFDS needs TensorFlow for one sequence inside another.
        turns = tfds.features.Sequence({"system": text(), "user": text(), "state": text()})
        return tfds.core.DatasetInfo(
            builder=self,
            description=corpus.description,
            homepage=corpus.homepage,
            license=corpus.license,
            features=tfds.features.FeaturesDict({"id": text(), "turns": turns}),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        # TFDS's own downloader checks SHA-256, and these files are pinned by their git blob ids.
        with tempfile.TemporaryDirectory() as scratch:
            # Zips are read in place, which a bucket does not allow.
            store = Path(scratch if "://" in str(dl_manager.download_dir) else dl_manager.download_dir)
            splits = read_files([file for download in CORPORA[self.name].downloads for file in download.files(store)])
        if missing := [split for split in SPLITS if split not in splits]:
            raise InputError(f"the downloaded files have no {missing[0]} split")
        return {split: self._generate_examples(dialogues) for split, dialogues in splits.items()}

    def _generate_examples(self, dialogues: Sequence[Dialogue]) -> Examples:
        for position, dialogue in enumerate(dialogues):
            record = dialogue.to_json()
            yield (
                position,
                record | {"turns": [turn | {"state": json.dumps(turn["state"])} for turn in record["turns"]]},
            )


class Multiwoz20(CorpusBuilder):
    name = "multiwoz20"


class Multiwoz21(CorpusBuilder):
    name = "multiwoz21"


class Multiwoz22(CorpusBuilder):
    name = "multiwoz22"


class Multiwoz23(CorpusBuilder):
    name = "multiwoz23"


class Multiwoz24(CorpusBuilder):
    name = "multiwoz24"


class Multiwoz21Star(CorpusBuilder):
    name = "multiwoz21_star"


class Woz2(CorpusBuilder):
    name = "woz2"


BUILDERS = {builder.name: builder for builder in CorpusBuilder.__subclasses__()}


def load(name: str) -> dict[str, list[Dialogue]]:
    """Reads a corpus from the cache, having built it there if need be."""
    # TFDS looks at the variable only when it is imported.
    data_dir = tfds.core.Path(os.environ.get("TFDS_DATA_DIR") or tfds.core.constants.DATA_DIR).expanduser()
    folder = data_dir / name / str(BUILDERS[name].VERSION)
    if not folder.exists():
        with _one_at_a_time(str(data_dir)), redirect_stdout(sys.stderr):  # TFDS prints its progress
            BUILDERS[name](data_dir=data_dir).download_and_prepare()  # This does nothing if another process just has.
    try:
        builder = BUILDERS[name](data_dir=data_dir)
        return {split: _read(builder.as_data_source(split)) for split in SPLITS}
    except Exception as error:  # TFDS, protobuf and ArrayRecord each have their own errors for a damaged file
        raise InputError(f"the cached copy is unreadable ({error}). To build it again, delete {folder}") from None


@contextmanager
def _one_at_a_time(data_dir: str) -> Iterator[None]:
    """A cluster's tasks start together and share the cache. One lock serves all corpora, as some share a download."""
    if "://" in data_dir:  # A bucket has no locks.
        yield
        return
    Path(data_dir).mkdir(parents=True, exist_ok=True)
    with Path(data_dir, ".dst-jax.lock").open("a") as lock:  # NFS locks only what is open for writing.
        with suppress(OSError):  # Some network disks have no locks either.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _read(source: Sequence[dict[str, Any]]) -> list[Dialogue]:
    # Decoding holds the interpreter's lock, so threads would only slow it down.
    in_this_thread = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    return list(grain.MapDataset.source(source).map(_to_dialogue).to_iter_dataset(in_this_thread))


def _to_dialogue(example: dict[str, Any]) -> Dialogue:
    columns = example["turns"]
    turns = [
        {"system": system.decode(), "user": user.decode(), "state": json.loads(state)}
        for system, user, state in zip(columns["system"], columns["user"], columns["state"], strict=True)
    ]
    return Dialogue.from_json({"id": example["id"].decode(), "turns": turns})
