"""The formats of the public corpora: made-up samples first, then the real files."""

import json

import pytest

from dst_jax.corpora import MULTIWOZ_SLOTS, read_split, read_splits
from dst_jax.dialogue import Dialogue, Schema, Turn
from dst_jax.errors import InputError

TABLE = (
    "# Dialogue ID\tTurn Index\tLast Turn\tSystem Response\tUser Utterance\thotel-area\thotel-parking\thotel-type\t\n"
    'SNG9001.json\t0\tFalse\t\t"a room\tnone\ttrue\ttrue\n'
    "SNG9001.json\t1\tFalse\twhere ?\tanywhere\tdo not care\tfalse\tfalse\n"
    "mul9002.json\t0\tTrue\t\teast or west\teast|west\tnone\tnone\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sample").write_bytes(text.encode())
        return read_split(tmp_path / "sample", None)

    return read


def dials(name, informed, requested=(), **changes):
    beliefs = [{"slots": [pair], "act": "inform"} for pair in informed.items()]
    beliefs += [{"slots": [["slot", slot]], "act": "request"} for slot in requested]
    turn = {"system_transcript": "Yes? ", "transcript": " Hello", "belief_state": beliefs} | changes
    return json.dumps([{"dialogue_idx": name, "dialogue": [turn]}])


@pytest.mark.parametrize(
    "text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n") + "\r\n", TABLE.replace("true", "TRUE")]
)
def test_tables(read, text):
    first = Turn("", '"a room', {"hotel-parking": "yes", "hotel-type": "hotel"})
    second = Turn("where ?", "anywhere", {"hotel-area": "dontcare", "hotel-parking": "no", "hotel-type": "guest house"})
    other = Turn("", "east or west", {"hotel-area": "east|west"})
    assert read(text) == [Dialogue("SNG9001", (first, second)), Dialogue("MUL9002", (other,))]


def test_trade(read):
    labels = {"hotel-area": "do n't care", "hotel-name": "none", "hotel-type": "hotel", "bus-day": "monday"}
    state = {"hotel-area": "dontcare", "hotel-type": "hotel"}
    assert read(dials("PMUL9003.json", labels)) == [Dialogue("PMUL9003", (Turn("Yes?", "Hello", state),))]


def test_woz(read):
    text = dials(0, {"area": "center", " price range": "cheap "}, requested=["phone"])
    assert read(text) == [Dialogue("0", (Turn("Yes?", "Hello", {"area": "centre", "price range": "cheap"}),))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE[:-12], "line 4: 6 columns where the header has 8"),
        (TABLE.replace("anywhere", "any\twhere"), "line 3: 9 columns"),
        (TABLE.replace("\t1\t", "\t2\t"), "line 3: expected turn index 1 of SNG9001.json, found '2'"),
        (TABLE.replace("mul9002", "sng9001"), "line 4: the id 'SNG9001' is already used at line 2"),
        (dials(0, {}).replace('"transcript"', '"text"'), "dialogue 1: turn 1: the key 'transcript' is missing"),
        (dials(0, {}, belief_state=[{"slots": ["area"]}]), "dialogue 1: turn 1: expected text"),
        (dials(0, {"area": ["north"]}), "dialogue 1: turn 1: expected text"),
    ],
)
def test_mistakes_are_located(read, text, message):
    with pytest.raises(InputError, match=f"sample: {message}"):
        read(text)


@pytest.mark.parametrize(
    ("path", "counts", "slots"),
    [
        ("multiwoz21_star", {"train": (7904, 54984), "dev": (1000, 7371), "test": (999, 7368)}, MULTIWOZ_SLOTS),
        ("multiwoz24/mwz2_4.zip", {"test": (999, 7368)}, MULTIWOZ_SLOTS),
        ("woz2", {"train": (600, 2536), "dev": (200, 830), "test": (400, 1646)}, ("area", "food", "price range")),
    ],
)
def test_real_corpora_read_whole(real_data, path, counts, slots, caplog):
    splits = read_splits(real_data / path)
    assert {name: (len(split), sum(len(each.turns) for each in split)) for name, split in splits.items()} == counts
    assert Schema.infer(splits["test"]).slots == slots
    assert not caplog.records


def test_real_tables_have_the_labels_of_the_natural_text(real_data):
    def labels(path):
        dialogues = (dialogue for split in read_splits(real_data / path).values() for dialogue in split)
        return {dialogue.id: [turn.state for turn in dialogue.turns] for dialogue in dialogues}

    natural, tables = labels("multiwoz21_natural"), labels("multiwoz21_star/mwz2.1.zip")
    assert len(natural) == 7624 + 982
    assert [name for name, states in natural.items() if states != tables[name]] == []
