"""The train, dev and test dialogues of a run: from the user's files, a named corpus or the built-in one."""

import logging
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from dst_jax import buckets, corpora
from dst_jax.corpora import synthetic
from dst_jax.dialogue import Dialogue, Schema
from dst_jax.errors import InputError, located

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Splits = dict[str, list[Dialogue]]

_HELD_OUT_SHARE = 0.1
_MAX_HELD_OUT = 1000


def load_splits(corpus: str | None, paths: Sequence[PathLike], check: Callable[[Sequence[Dialogue]], None]) -> Splits:
    """Always has train and dev. `check` sees each file's dialogues, so that its errors name the file."""
    if not paths and corpus:
        return corpora.load_corpus(corpus)
    if not paths:
        logger.info("No data given: training on the small built-in corpus, which is synthetic")
        return synthetic.generate()
    splits: Splits = {}
    without_dev: list[list[Dialogue]] = []
    for path in paths:
        with buckets.local_copy(buckets.locate(path)) as local:
            found = corpora.read_splits(local)
        for name, dialogues in found.items():
            if name == corpora.UNSPLIT and len(paths) > 1:
                name = corpora.split_in_name(Path(path))
            with located(path):
                if name != "test" or any(turn.state is not None for d in dialogues for turn in d.turns):
                    corpora.require_labels(dialogues)
                    check(dialogues)
                    splits.setdefault("train" if name == corpora.UNSPLIT else name, []).extend(dialogues)
                    if name not in ("dev", "test") and "dev" not in found:
                        without_dev.append(dialogues)
                else:
                    logger.info("%s: the test split has no labels, so it will not be scored", path)
    with located(", ".join(map(str, paths))):
        if "train" not in splits:
            raise InputError(f"no train split; found {', '.join(splits) or 'no labelled dialogues'}")
        if "dev" in splits and _share_no_slot(splits["train"], splits["dev"]):
            logger.warning("Leaving out the dev split: it shares no slot with train, so it cannot tell a better model")
            del splits["dev"]
        if "dev" not in splits:
            splits |= _hold_out_dev(splits["train"])
        else:
            splits |= _cover_in_dev(splits, without_dev)
        if not (slots := Schema.infer(splits["train"]).slots):
            raise InputError("no state in the training dialogues sets a slot, so there is nothing to learn")
    if unlearned := set(Schema.infer(splits["dev"] + splits.get("test", [])).slots) - set(slots):
        logger.warning("No training dialogue sets these slots, so they are never predicted: %s", sorted(unlearned))
    return {name: splits[name] for name in corpora.SPLITS if name in splits}


def _share_no_slot(others: Sequence[Dialogue], dialogues: Sequence[Dialogue]) -> bool:
    slots = set(Schema.infer(dialogues).slots)
    return bool(slots) and slots.isdisjoint(Schema.infer(others).slots)


def _cover_in_dev(splits: Splits, sources: Sequence[Sequence[Dialogue]]) -> Splits:
    """A domain that is joined to a corpus must count in choosing the best model, which the corpus's dev cannot do."""
    apart = [source for source in sources if len(source) > 1 and _share_no_slot(splits["dev"], source)]
    held = [dialogue for source in apart for dialogue in _hold_out_dev(source)["dev"]]
    moved = set(map(id, held))
    return {"train": [d for d in splits["train"] if id(d) not in moved], "dev": splits["dev"] + held}


def _hold_out_dev(dialogues: Sequence[Dialogue]) -> Splits:
    if len(dialogues) < 2:
        raise InputError("training needs at least two dialogues, since one is held out as dev")
    count = min(max(1, round(_HELD_OUT_SHARE * len(dialogues))), _MAX_HELD_OUT)
    held = set(random.Random(0).sample(range(len(dialogues)), count))
    logger.info("With no dev split, holding out %d of %d dialogues", count, len(dialogues))
    return {
        "train": [dialogue for index, dialogue in enumerate(dialogues) if index not in held],
        "dev": [dialogues[index] for index in sorted(held)],
    }
