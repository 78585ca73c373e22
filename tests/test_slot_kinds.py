"""What DST-HTSI learns about each slot from its labels, and the one form that a value comes back in."""

import itertools
import random

import pytest

from dst_jax import Dialogue, Schema, Turn
from dst_jax.models.htsi.augment import Augmenter, Noise
from dst_jax.models.htsi.grounding import as_text, turn_texts
from dst_jax.models.htsi.speller import Speller
from dst_jax.models.htsi.vocabulary import build_vocabulary
from dst_jax.models.htsi.words import plain_words

TOWNS = "peterborough", "stansted airport", "london kings cross", "london liverpool street", "ely"
TOWNS += "norwich", "leicester", "stevenage"
GUESTS = ["".join(parts) for parts in itertools.product(("har", "mar", "bel", "cor"), ("ton", "don", "ley", "wick"))]
PRICES = {"cheap": "not too dear", "expensive": "the best"}


def corpus():
    rng = random.Random(0)
    for number in range(200):
        hour, seats, town, price = rng.randint(5, 9), rng.randint(1, 3), rng.choice(TOWNS), rng.choice(list(PRICES))
        guest = GUESTS[number % len(GUESTS)]
        typed = town.replace("peterb", "petersb").removesuffix(" airport") if number % 2 else town
        first = {"time": f"{hour + 12}:00", "seats": str(seats), "town": town}
        turns = (
            Turn("", f"To {typed} at {hour}pm for {['one', 'two', 'three'][seats - 1]}", first),
            Turn("Who is it for?", f"For {guest}, and {PRICES[price]}", first | {"guest": guest, "price": price}),
        )
        yield Dialogue(str(number), turns)


def learned(dialogues, infer_slot_kinds=True, real_words=()):
    settings = {"min_dialogues": 3, "generate_any_word": False, "follow_label_case": True}
    schema, is_word = Schema.infer(dialogues), set(real_words).__contains__
    vocabulary, examples = build_vocabulary(dialogues, schema, is_word, infer_slot_kinds=infer_slot_kinds, **settings)
    return Speller(vocabulary, is_word), examples


def spelt(speller, slot, said):
    return speller.label(slot, plain_words(said), lambda: said)


def one_slot(pairs, **options):
    return learned([Dialogue("d", (Turn("", f"so {said} then", {"x": label}),)) for said, label in pairs], **options)[0]


@pytest.fixture(scope="module")
def lesson():
    return learned(list(corpus()))


def test_slots_are_told_apart_by_their_labels(lesson):
    vocabulary = lesson[0].vocabulary
    assert (vocabulary.closed_slots, vocabulary.copied_slots) == (["price"], ["guest"])
    assert vocabulary.forms == {"seats": ["number"], "time": ["clock"], "town": ["short", "slip"]}
    plain = learned(list(corpus()), infer_slot_kinds=False)[0].vocabulary
    assert not (plain.closed_slots or plain.copied_slots or plain.forms)


@pytest.mark.parametrize(
    ("slot", "said", "label"),
    [
        *(("time", said, "19:00") for said in ("7pm", "7 P.M.", "seven in the evening", "7", "19.00", "7 o'clock")),
        *(("time", said, "19:30") for said in ("7:30", "half past seven", "1930", "seven thirty pm")),
        *(("time", said, "07:30") for said in ("07:30", "7:30am")),
        ("time", "noon", "12:00"),
        ("time", "12:15 am", "00:15"),
        ("time", "11 at night", "23:00"),
        ("time", "1 at night", "01:00"),
        ("time", "quarter to 6", "17:45"),
        ("time", "25:00", None),
        ("time", "after lunch", None),
        ("seats", "Twenty-one", "21"),
        ("seats", "a few", None),
        ("town", "Peterboruogh", "peterborough"),
        ("town", "London s Kings Cross", "london kings cross"),
        ("town", "Stansted", "stansted airport"),
        ("town", "London", None),  # Two labels have it.
        ("town", "Rye", None),
        ("guest", "Hartor", None),  # Training never showed a misspelt guest, so this is a new one.
    ],
)
def test_a_value_comes_back_in_the_form_of_the_labels(lesson, slot, said, label):
    assert spelt(lesson[0], slot, said) == label


def test_a_new_value_near_a_known_one_stays_as_it_is():
    countries = [(name, name) for name in ("Australia", "Iraq", "South Sudan", "North Korea", "South Africa")] * 30
    one_slip = one_slot([*countries, ("Austraila", "Australia")])
    assert [spelt(one_slip, "x", said) for said in ("Austria", "Iran", "Sudan")] == [None] * 3

    many_slips = one_slot(countries + [("Austraila", "Australia")] * 20, real_words=["austria", "iran"])
    assert not many_slips.vocabulary.closed_slots
    assert spelt(many_slips, "x", "Ausrtalia") == "Australia"
    assert [spelt(many_slips, "x", said) for said in ("Austria", "Iran", "Sudan", "South Korea")] == [None] * 4


def test_a_real_word_is_a_slip_only_if_training_showed_it_as_one():
    speller = one_slot(
        [("theater", "theatre"), ("center", "centre")] * 10 + [(c, c) for c in "abcdefgh"] * 5,
        real_words=["theater", "center", "centra"],
    )
    assert [spelt(speller, "x", said) for said in ("Theater", "centra")] == ["theatre", None]


@pytest.mark.parametrize(
    ("label", "short", "new"),
    [("{} June 2025", "{} June", "15 July 2025"), ("{}:30 pm", "{}:30", "7:30 am"), ("${}00", "{}00", "£1500")],
)
def test_values_with_digits_never_become_other_ones(label, short, new):
    pairs = [(said.format(number), label.format(number)) for said in (label, label, short) for number in range(1, 20)]
    assert spelt(one_slot(pairs * 3), "x", new) is None


def test_a_bare_hour_stays_in_the_morning_if_the_labels_often_are():
    times = [f"21:{minute}" for minute in ("00", "15", "30", "45")] * 10 + ["09:30"] * 20
    speller = one_slot((time.lstrip("0"), time) for time in times)
    assert [spelt(speller, "x", said) for said in ("9:30", "9:10", "9pm")] == ["09:30", "09:10", "21:00"]


@pytest.mark.parametrize(
    ("labels", "said", "label"),
    [
        (["9:30", "14:00", "8:15"], "2.15pm", "14:15"),
        (["9:30", "14:00", "8:15"], "seven in the morning", "7:00"),
        (["09:30", "14:00", "08:15"], "7 a . m", "07:00"),
        (["9:30", "2:00", "8:15"], "2.15pm", None),  # A 12-hour clock.
        (["09:30", "41:00", "28:15"], "24:10", None),  # Minutes and seconds.
    ],
)
def test_times_are_written_as_the_labels_write_them(labels, said, label):
    assert spelt(one_slot((time, time) for time in labels * 5), "x", said) == label


def test_the_decoder_learns_the_words_that_were_said(lesson):
    speller, examples = lesson
    slots = list(speller.vocabulary.labels)
    for dialogue, example in zip(corpus(), examples, strict=True):
        text = "".join(turn_texts(example))
        for place, value in example.states[-1].items():
            slot, said = slots[place], " ".join(value)
            assert slot == "price" or as_text(value) in text
            assert spelt(speller, slot, said) == dialogue.turns[-1].state[slot]


def test_reworded_dialogues_still_say_their_open_values_and_keep_the_other_labels(lesson):
    vocabulary, examples = lesson[0].vocabulary, lesson[1]
    noise = Noise(swap_value=1, invent_value=0.5, stray_words=0.5, misspell_word=0.3)
    augmenter, rng = Augmenter(noise, vocabulary, None, examples), random.Random(0)
    guest, names = list(vocabulary.labels).index("guest"), set()
    for example in examples:
        reworded = augmenter.reword(example, rng)
        names.add(name := reworded.states[-1][guest])
        assert as_text(name) in turn_texts(reworded)[1]
        assert reworded.states == [example.states[0], example.states[1] | {guest: name}]
    assert len(names) > 2 * len(GUESTS)
