"""MultiWOZ with invented venue names, which a tracker can only read and never recall."""

import difflib
import random
import re
from collections.abc import Iterable

from dst_jax.dialogue import DONTCARE, Dialogue, Turn, acceptable

_KINDS = {
    "hotel-name": ("hotel", "lodge", "inn", "house", "rooms"),
    "restaurant-name": ("kitchen", "bistro", "grill", "cafe", "restaurant"),
    "attraction-name": ("hall", "centre", "court", "house"),
}
_NAME_SLOTS = (*_KINDS, "taxi-departure", "taxi-destination")
# Replacing these would also change text that names no venue.
_ORDINARY = re.compile(
    rf"(the )?({DONTCARE}|ask|place|cambridge|junction|yes|no|one|museum|gallery|boat|college|church|park|pool|cinema"
    r"|theatre|hotel|guest house|restaurant|good luck|hotpot|salsa|bridge|city|centre|north|south|east|west)"
)
_WORDS = """velvet otter amber thistle hollow crow paper moon silver badger quiet anchor wild orchard broken compass
little ember salt meadow rusty key painted fox winter bell drowsy hare marble feather ivy kite second harvest"""
_ONSETS = "b br d dr f g gl h k l m n p qu r s sk t tr v w z"
_ENDINGS = "a o i el an ick ora by ton esse um ix ley"


def with_invented_names(dialogues: Iterable[Dialogue], seed: int) -> list[Dialogue]:
    """The labelled dialogues with their venues renamed, in text and labels alike."""
    return [_renamed(dialogue, random.Random(f"{seed} {dialogue.id}")) for dialogue in dialogues]


def _renamed(dialogue: Dialogue, rng: random.Random) -> Dialogue:
    new: dict[str, str] = {}
    for name, slot in _replaceable(dialogue).items():
        while (invented := _invent(slot, rng)) in new.values():
            pass
        new[name] = invented
    if not new:
        return dialogue
    pattern = _pattern(new)

    def swap(text: str) -> str:
        return pattern.sub(lambda said: _cased_like(said[0], new[said[0].lower()]), text)

    turns = []
    for turn in dialogue.turns:
        state = {slot: new.get(value, value) if slot in _NAME_SLOTS else value for slot, value in turn.state.items()}
        turns.append(Turn(swap(turn.system), swap(turn.user), state))
    return Dialogue(dialogue.id, tuple(turns))


def _replaceable(dialogue: Dialogue) -> dict[str, str]:
    """Each name that can be replaced without making a label wrong, and its slot."""
    text, slots, said_in_time, labels = "", {}, {}, set()
    for turn in dialogue.turns:
        text += f"\n{turn.system}\n{turn.user}"
        for slot, value in turn.state.items():
            labels.update((slot in _NAME_SLOTS and isinstance(value, str), label) for label in acceptable(value))
            if slot in _NAME_SLOTS and isinstance(value, str):
                if value not in said_in_time:
                    said_in_time[value] = bool(_pattern([value]).search(text))
                if slot in _KINDS:
                    slots.setdefault(value, slot)

    def entangled(name: str) -> bool:
        # Another label may rest on the name's words: a longer spelling of it, or `museum` as the type.
        return any(
            (is_name, label) != (True, name) and (name in label or _pattern([label]).search(name))
            for is_name, label in labels
        )

    candidates = (name for name in slots if said_in_time[name] and name.islower() and not _ORDINARY.fullmatch(name))
    return {name: slots[name] for name in candidates if not entangled(name) and not _said_otherwise(name, text)}


def _said_otherwise(name: str, text: str) -> bool:
    """Whether the text also shortens or misspells the name, which would leave one venue with two names."""
    word = next((word for word in name.split() if len(word) > 3 and not _ORDINARY.fullmatch(word)), name)
    rest = set(_pattern([name]).sub(" ", text).lower().split())
    return bool(difflib.get_close_matches(word, rest, n=1, cutoff=0.85))


def _invent(slot: str, rng: random.Random) -> str:
    def made_up() -> str:
        first, second = rng.choices(_ONSETS.split(), k=2)
        return first + rng.choice("aeiou") + second + rng.choice(_ENDINGS.split())

    english = rng.sample(_WORDS.split(), rng.choice((1, 2, 2, 2, 3)))
    words = rng.choice(([made_up()], [made_up(), made_up()], [made_up(), english[0]], english, english))
    return " ".join([*words, rng.choice(_KINDS[slot])] if rng.random() < 0.5 else words)


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE)


def _cased_like(said: str, name: str) -> str:
    return name if said.islower() else name.upper() if said.isupper() else name.title()
