"""How the public corpora write their slots, labels and ids, and how we write them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from dst_jax.dialogue import DONTCARE, State

_MULTIWOZ_DOMAINS = {
    "attraction": "area, name, type",
    "hotel": "area, book day, book people, book stay, internet, name, parking, pricerange, stars, type",
    "restaurant": "area, book day, book people, book time, food, name, pricerange",
    "taxi": "arriveby, departure, destination, leaveat",
    "train": "arriveby, book people, day, departure, destination, leaveat",
}
MULTIWOZ_SLOTS = tuple(f"{domain}-{name}" for domain, names in _MULTIWOZ_DOMAINS.items() for name in names.split(", "))

# These occur in MultiWOZ's training set only, and the benchmark leaves them out.
_UNSCORED_DOMAINS = ("bus-", "hospital-", "police-")
_MULTIWOZ_ID = re.compile(r"((?:p?mul|s?sng|woz)\d+)(?:\.json)?", re.IGNORECASE)

# The slots that a rule covers, the label as written, and our label. The empty label leaves the slot unset.
_RULES = (
    (MULTIWOZ_SLOTS, ("none", "not mentioned"), ""),
    (MULTIWOZ_SLOTS, ("do not care", "do n't care", "don't care", "dont care"), DONTCARE),
    (("hotel-internet", "hotel-parking"), ("true",), "yes"),
    (("hotel-internet", "hotel-parking"), ("false",), "no"),
    (("hotel-type",), ("true",), "hotel"),
    (("hotel-type",), ("false",), "guest house"),
    (("area",), ("center",), "centre"),  # WOZ 2.0
)
_RELABEL = {(slot, label): ours for slots, labels, ours in _RULES for slot in slots for label in labels}


def standard_state(pairs: Iterable[tuple[str, str]]) -> State:
    """The state that a corpus's (slot, label) pairs stand for."""
    return dict(filter(None, map(_standard_pair, pairs)))


def standard_id(written: str) -> str:
    """`PMUL1635` for `pmul1635.json`. Ids that are not MultiWOZ's stay as they are."""
    match = _MULTIWOZ_ID.fullmatch(written)
    return match[1].upper() if match else written


# The same few thousand pairs fill millions of cells: the cache saves the work and shares the strings.
@lru_cache(maxsize=2**14)
def _standard_pair(pair: tuple[str, str]) -> tuple[str, str] | None:
    slot, label = (part.strip() for part in pair)
    label = _RELABEL.get((slot, label.lower()), label)
    return (slot, label) if label and not slot.startswith(_UNSCORED_DOMAINS) else None
