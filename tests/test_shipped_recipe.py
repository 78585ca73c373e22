"""The data that the shipped tracker is rebuilt from."""

from dst_jax import Dialogue, Turn, corpora
from dst_jax.corpora.conventions import MULTIWOZ_SLOTS
from scripts.shipped import data
from scripts.shipped.relabel import relabel


def relabelled(*turns):
    [dialogue] = relabel([Dialogue("d", tuple(Turn(*turn) for turn in turns))])
    return [turn.state for turn in dialogue.turns]


def test_a_late_label_moves_to_the_turn_that_said_it_and_a_gap_is_closed():
    cheap, north = {"hotel-pricerange": "cheap"}, {"hotel-area": "north"}
    turns = ("", "a cheap room in the north", cheap), ("one moment", "ok", north), ("found one", "good", cheap | north)
    assert relabelled(*turns) == [cheap | north] * 3


def test_hotel_is_a_type_only_where_it_is_meant_as_one():
    label = {"hotel-type": "hotel"}
    assert relabelled(("", "i need a hotel", label)) == [{}]
    assert relabelled(("hotel or guest house ?", "a hotel", label)) == [label]


def test_it_learns_from_multiwozs_slots_and_from_no_dialogue_of_woz(real_data, monkeypatch):
    monkeypatch.setattr(data, "SIMULATED", 200)
    tables, typed = (
        corpora.read_split(real_data / path, "train") for path in ("multiwoz21_star/mwz2.1.zip", "multiwoz21_natural")
    )
    assert any(dialogue.id.startswith("WOZ") for dialogue in tables[::8])
    dialogues = data.training_dialogues(tables[::8], typed)
    assert {dialogue.id.partition("-")[0] for dialogue in dialogues} > {"typed", "simulated"}
    assert not any("WOZ" in dialogue.id for dialogue in dialogues)
    assert {slot for dialogue in dialogues for turn in dialogue.turns for slot in turn.state} == set(MULTIWOZ_SLOTS)
    assert dialogues == data.training_dialogues(tables[::8], typed)
