"""Dialogues from the user's files and from public corpora."""

from dst_jax.corpora.catalog import CORPORA, load_corpus
from dst_jax.corpora.conventions import MULTIWOZ_SLOTS
from dst_jax.corpora.jsonl import write_jsonl
from dst_jax.corpora.splits import SPLITS, UNSPLIT, read_split, read_splits, require_labels, split_in_name

__all__ = [
    "CORPORA",
    "MULTIWOZ_SLOTS",
    "SPLITS",
    "UNSPLIT",
    "load_corpus",
    "read_split",
    "read_splits",
    "require_labels",
    "split_in_name",
    "write_jsonl",
]
