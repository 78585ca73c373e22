"""Makes consistent what MultiWOZ 2.1's annotators did only some of the time. Each rule reads the tables' text."""

import re
from collections.abc import Iterator, Mapping, Sequence

from dst_jax.corpora.conventions import MULTIWOZ_SLOTS
from dst_jax.dialogue import DONTCARE, Turn, domain_and_type

States = list[dict[str, str]]

HOTEL_AS_TYPE = re.compile(
    r"type (of )?hotel\b(?! (with|that|in))|hotel.type|type (should be|is|to be) (a )?hotel|\bbe (a|an actual) hotel"
    r"|(regular|actual|proper|real|standard|traditional) hotel|hotel.{0,30}(not|rather than|instead of|over|opposed to)"
    r" (a )?guest|(not|no|want|than) (a |an? \w+ )?guest house.{0,40}hotel|prefer (a |to stay in a )?hotel"
)
TYPE_QUESTION = re.compile(
    r"hotel( -s)? or (a )?guest|guest houses? (or|and) (a )?hotel|about a hotel|type of (lodging|accom|place)"
)
INDIFFERENCE = re.compile(
    r"(not|n t|nt) (really |much )?(matter|care|mind|picky|particular|important|concerned|an issue)"
    r"|\bno (\w+ ){0,2}preference|(not|n t|nt) (really )?have (a |an |any )(\w+ ){0,3}(preference|in mind)"
    r"|\bany(where|thing)? (\w+ ){0,3}(is fine|will do|is ok|will be fine|would be fine|works)|\bno particular"
    r"|nothing (in )?(particular|specific)|open to (any|sugg)|^(no|nope|not really) [,.] (just|but|i just|pick|can)"
)
TOPICS = {
    "area": r"\barea|part of (the )?(town|city)|location|side of town",
    "pricerange": r"\bprice|budget",
    "food": r"cuisine|(type|kind|sort) of food|food type",
    "stars": r"star rating|\bstars\b|rating",
    "type": r"(type|kind|sort) of (attraction|place)|attraction type",
    "leaveat": r"(time|when).{0,30}(leave|depart)|departure time",
    "arriveby": r"(time|when).{0,30}arrive|arrival time",
}
TAKING_UP = re.compile(
    r"^(yes|yeah|sure|great|perfect|ok|okay|absolutely|wonderful|excellent)\b"
    r"|sounds (good|great|perfect|nice|fine|like)|entrance fee"
    r"|that (works|will work|would be|is (fine|perfect|great))|\bbook (it|that|a table|a room)|phone|address|post ?code"
)
TURNING_DOWN = re.compile(r"another|something else|any other|instead|different|(how|what) about|rather|\bor the\b")
AMENITIES = {"hotel-parking": "parking", "hotel-internet": "wifi|wi fi|internet"}
NEGATION = re.compile(r"\b(not|no|n t|dont|doesnt|without|matter|care)\b")


def hotel_is_no_type(turns: Sequence[Turn], states: States) -> None:
    """People say "a hotel" of any place to stay."""
    kept = None
    for turn, state in zip(turns, states, strict=True):
        is_meant = HOTEL_AS_TYPE.search(turn.user) or (TYPE_QUESTION.search(turn.system) and "hotel" in turn.user)
        if state.get("hotel-type") != "hotel" or is_meant:
            kept = state.get("hotel-type")
        elif kept:
            state["hotel-type"] = kept
        else:
            del state["hotel-type"]


def stations_are_the_users(turns: Sequence[Turn], states: States) -> None:
    """A station that only the system has named was filled in from the task's instructions."""
    heard = ""
    for turn, state in zip(turns, states, strict=True):
        heard += f" {turn.user} " + " ".join(questions(turn.system)) * turn.user.startswith("yes")
        for slot in state.keys() & {"train-departure", "train-destination"}:
            if state[slot] == "cambridge" and not re.search(r"\bc[am]{1,3}b|\bhere\b", heard):
                del state[slot]


def indifference_is_dontcare(turns: Sequence[Turn], states: States) -> None:
    for number, (turn, domain) in enumerate(zip(turns, domains(states), strict=True)):
        if INDIFFERENCE.search(turn.user):
            clause = " ".join(part for part in re.split(r"[.?!]| but ", turn.user) if INDIFFERENCE.search(part))
            for kind in topics(clause) or topics(" ".join(questions(turn.system))):
                if f"{domain}-{kind}" in MULTIWOZ_SLOTS and domain != "taxi":
                    fill(states, number, f"{domain}-{kind}", DONTCARE)


def asking_is_wanting(turns: Sequence[Turn], states: States) -> None:
    """Whoever asks "does it have parking?" wants parking."""
    for number, (turn, domain) in enumerate(zip(turns, domains(states), strict=True)):
        for slot, words in AMENITIES.items():
            wanted = any(re.search(words, part) and not NEGATION.search(part) for part in sentences(turn.user))
            if wanted and domain == "hotel":
                fill(states, number, slot, "yes")


def offers_taken_up_are_chosen(turns: Sequence[Turn], states: States, venues: Mapping[str, str]) -> None:
    """`venues` gives the slot of each name."""
    for number, turn in enumerate(turns):
        offered, named = (names_in(text, venues) for text in (turn.system, turn.user))
        taken_up = TAKING_UP.search(turn.user) and not TURNING_DOWN.search(turn.user)
        chosen = [name for name in named if name in offered] or offered * bool(taken_up)
        if len(chosen) == 1 and "taxi" not in turn.system:
            fill(states, number, venues[chosen[0]], chosen[0])


def fill(states: States, start: int, slot: str, value: str) -> None:
    """Until the annotator gives the slot a value."""
    for state in states[start:]:
        if slot in state:
            break
        state[slot] = value


def domains(states: States) -> Iterator[str]:
    """The topic of each turn: the domain that changed last."""
    domain, previous = "", {}
    for state in [dict(state) for state in states]:
        changed = [slot for slot in state if state[slot] != previous.get(slot)]
        domain, previous = domain_and_type(changed[0])[0] if changed else domain, state
        yield domain


def names_in(text: str, venues: Mapping[str, str]) -> list[str]:
    text = f" {text.replace(' s ', 's ')} "
    found = [name for name in venues if f" {name} " in text]
    return [name for name in found if not any(name != other and name in other for other in found)]


def topics(text: str) -> list[str]:
    return [kind for kind, words in TOPICS.items() if re.search(words, text)]


def sentences(text: str) -> list[str]:
    return re.findall(r"[^.?!]+[.?!]?", text)


def questions(text: str) -> list[str]:
    return [sentence for sentence in sentences(text) if sentence.endswith("?")]
