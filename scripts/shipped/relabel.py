"""Mends MultiWOZ 2.1's training labels, by their text alone."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from dst_jax.dialogue import DONTCARE, Dialogue, domain_and_type
from dst_jax.models.htsi.forms import NEAR_FORMS, Respeller
from dst_jax.models.htsi.grounding import as_text
from dst_jax.models.htsi.words import plain_words
from scripts.shipped import conventions

COMMON = 3
# How many turns back a late label may move.
REACH = 4
# Words that show a value without saying it.
CUES = {
    "hotel-parking": ("parking",),
    "hotel-internet": ("wifi", "internet", "fi"),
    "centre": ("centre", "center"),
    "moderate": ("moderate", "moderately"),
}


def relabel(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    spell = usual_spellings(dialogues)
    venues, mended = venue_slots(dialogues), []
    for dialogue in dialogues:
        states = [
            {slot: spelt for slot, value in turn.state.items() if (spelt := spell.get((slot, value), value))}
            for turn in dialogue.turns
        ]
        close_gaps(states)
        move_late_labels(dialogue, states)
        conventions.hotel_is_no_type(dialogue.turns, states)
        conventions.stations_are_the_users(dialogue.turns, states)
        conventions.indifference_is_dontcare(dialogue.turns, states)
        conventions.asking_is_wanting(dialogue.turns, states)
        conventions.offers_taken_up_are_chosen(dialogue.turns, states, venues)
        mended.append(dialogue.with_states(states))
    return mended


def venue_slots(dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """The slot of each common name that is not also an everyday phrase."""
    counts = Counter(pair for dialogue in dialogues for pair in dialogue.turns[-1].state.items())
    return {
        value: slot
        for (slot, value), count in reversed(counts.most_common())
        if slot.endswith("name") and count > COMMON and value not in (DONTCARE, "ask", "the place")
    }


def usual_spellings(dialogues: Sequence[Dialogue]) -> dict[tuple[str, str], str]:
    """A rare label becomes the common one that it is near, and a choice between values becomes its first."""
    counts = defaultdict(Counter)
    for dialogue in dialogues:
        for slot, value in {pair for turn in dialogue.turns for pair in turn.state.items()}:
            counts[slot][value] += 1
    venues = sum((values for slot, values in counts.items() if slot.endswith("name")), Counter())
    spellings = {}
    for slot, values in counts.items():
        known = values + venues if slot in ("taxi-departure", "taxi-destination") else values
        common = [value for value in sorted(known) if known[value] >= COMMON and "|" not in value]
        nearest = Respeller(NEAR_FORMS, sorted(common, key=known.get, reverse=True))
        for value in values.keys() - common:
            first = value.partition("|")[0]
            bare = first.removeprefix("the ")
            same = next((spelt for spelt in (first, bare) if spelt in common), None)
            spellings[slot, value] = same or nearest(first) or nearest(bare) or first
    return spellings


def close_gaps(states: list[dict[str, str]]) -> None:
    """A value that drops out and comes back was never withdrawn."""
    for turn, (previous, state) in enumerate(itertools.pairwise(states), 1):
        for slot in sorted(previous.keys() - state.keys()):
            if next((later[slot] for later in states[turn:] if slot in later), None) == previous[slot]:
                state[slot] = previous[slot]


def move_late_labels(dialogue: Dialogue, states: list[dict[str, str]]) -> None:
    """Annotators often filled a slot some turns after it was settled. It moves to the last turn that said it."""
    users = [as_text(plain_words(turn.user)) for turn in dialogue.turns]
    systems = [as_text(plain_words(turn.system)) for turn in dialogue.turns]
    for turn in range(1, len(states)):
        for slot in sorted(states[turn].keys() - states[turn - 1].keys()):
            value, (domain, kind) = states[turn][slot], domain_and_type(slot)
            cues = [as_text(plain_words(cue)) for cue in CUES.get(slot) or CUES.get(value) or (value,)]

            def says(text: str, cues: list[str] = cues) -> bool:
                return any(cue in text for cue in cues)

            # Another slot's value is being referred to: "the same day".
            if value in (DONTCARE, "hotel") or (slot not in CUES and value in states[turn - 1].values()):
                continue
            if value.isdigit() or says(users[turn]) or (kind == "name" and says(systems[turn])):
                continue
            for earlier in range(turn - 1, max(turn - REACH, 0) - 1, -1):
                if slot in states[earlier]:
                    break
                is_topic = any(name.startswith(domain) for name in states[earlier]) or kind == "name"
                if is_topic and (says(users[earlier]) or (kind == "name" and says(systems[earlier]))):
                    for state in states[earlier:turn]:
                        state[slot] = value
                    break
