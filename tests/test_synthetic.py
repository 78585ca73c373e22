"""The built-in synthetic corpus: its shape, its repeatability and the phenomena that it promises."""

import hashlib
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from dst_jax.corpora.synthetic import generate, phrasing
from dst_jax.corpora.synthetic.names import KINDS
from dst_jax.dialogue import DONTCARE, Schema, domain_and_type

CORPUS = generate()
# Pinned, so that a Python whose `random` differs fails here. Update it when the phrasing or the logic changes.
DIGEST = "4094bc96eb10efce"
NAME_SLOTS = ("restaurant-name", "hotel-name", "taxi-departure", "taxi-destination")
OFFERED_NAME = re.compile(r"(?:what do you think of|shall i book|i can recommend) (?!it\b|the table)([^.?]+)", re.I)
each_split = pytest.mark.parametrize("split", CORPUS)


def steps(split):
    """Every turn, with the state before it and the slots that it changes."""
    for dialogue in CORPUS[split]:
        before = {}
        for turn in dialogue.turns:
            yield before, turn, {slot: value for slot, value in turn.state.items() if before.get(slot) != value}
            before = turn.state


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def test_repeats_exactly():
    assert generate() == CORPUS
    assert hashlib.sha256(repr(CORPUS).encode()).hexdigest()[:16] == DIGEST


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_ignores_the_hash_seed(hash_seed):
    script = "from dst_jax.corpora.synthetic import generate; print(ascii(generate()))"
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": hash_seed})
    identical = output.decode().strip() == ascii(CORPUS)  # Named, to spare pytest a diff of megabytes.
    assert identical


@pytest.mark.parametrize(("split", "size"), [("train", 1500), ("dev", 150), ("test", 200)])
def test_shape(split, size):
    dialogues = CORPUS[split]
    assert len({dialogue.id for dialogue in dialogues}) == len(dialogues) == size
    assert set(Schema.infer(dialogues).slots) == {*phrasing.SLOTS, *NAME_SLOTS}
    assert {len(dialogue.turns) for dialogue in dialogues} == set(range(3, 10))
    # A user may ask for a venue and settle nothing, which leaves no domain in the state.
    assert {len({domain_and_type(slot)[0] for slot in d.turns[-1].state}) for d in dialogues} - {0} == {1, 2, 3}
    for dialogue in dialogues:
        assert dialogue.id.startswith(f"synthetic-{split}-")
        for index, turn in enumerate(dialogue.turns):
            assert turn.user and bool(turn.system) == (index > 0)
            assert not re.search(r"[\[\]{}|/]|  |[.!?]\.", f"{turn.system} {turn.user}")


@each_split
def test_labels_follow_from_the_text(split):
    for before, turn, changes in steps(split):
        assert before.keys() <= turn.state.keys()
        text = f"{turn.system} {turn.user}"
        for slot, value in changes.items():
            sources = [domain_and_type(other)[0] for other in before if other != slot and before[other] == value]
            referred_to = bool(words(turn.user).intersection(sources))
            if slot in NAME_SLOTS:
                assert value in text or referred_to
            elif value == DONTCARE:
                assert re.search("mind|matter|preference|care|whatever|same to me|important", turn.user.lower())
            elif slot == "hotel-parking":
                assert value in ("yes", "no") and "park" in text
                assert (value == "no") == bool(re.search(r"without|^(no|nope|nah)\b", turn.user.lower()))
            else:
                assert value == value.lower()
                assert re.search(rf"\b({phrasing.WORDINGS.get(value, value)})\b", text.lower()) or referred_to


@pytest.mark.parametrize("split", ["dev", "test"])
def test_held_out_names_are_new(split):
    training_words = words(" ".join(f"{turn.system} {turn.user}" for _, turn, _ in steps("train")))
    generic = {"the"} | {kind.lower() for kinds in KINDS.values() for kind in kinds}
    for name in {turn.state[slot] for _, turn, _ in steps(split) for slot in NAME_SLOTS if slot in turn.state}:
        distinctive = words(name) - generic
        assert distinctive and not distinctive & training_words


@each_split
def test_every_phenomenon_occurs(split):
    seen = Counter()
    for before, turn, changes in steps(split):
        names = [value for slot, value in changes.items() if slot in NAME_SLOTS]
        offer = OFFERED_NAME.search(turn.system)
        seen.update(
            {
                "several slots at once": len(changes) > 2,
                "terse answer": turn.user.lower().rstrip(".") in changes.values(),
                "yes answer": changes.get("hotel-parking") == "yes" and "park" not in turn.user,
                "no answer": changes.get("hotel-parking") == "no" and "park" not in turn.user,
                "filler": not changes,
                "change of mind": bool(changes.keys() & before.keys()),
                "don't care": DONTCARE in changes.values(),
                "carried area or price": bool(changes) and bool(re.search("same (area|price range) as", turn.user)),
                "carried name": any(name in before.values() for name in names),
                "accepted offer": bool(offer and offer[1] in names),
                "rejected offer": bool(offer and offer[1] not in turn.state.values()),
                "lower case": turn.user.islower(),
                "capitals": not turn.user.islower(),
                "accented name": any(re.search("[À-ž]", name) for name in names),
                "name in another script": any(max(name) >= "Ͱ" for name in names),
            }
            | {f"{count}-word name": any(len(name.split()) == count for name in names) for count in (1, 2, 3)}
        )
    assert not [phenomenon for phenomenon, count in seen.items() if count < 2]
