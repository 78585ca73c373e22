"""A user's spreadsheet, as people really save it."""

import csv
import io

import pytest

from dst_jax.corpora import read_split, read_splits
from dst_jax.dialogue import Dialogue, Turn
from dst_jax.errors import InputError

HEADER = ["id", "system", "user", "size", "hotel-type"]
ROWS = [
    ["d1", "", 'A large one; the "Café", please', "large", ""],
    ["d1", "Which\ntype?", "None", "dontcare", "none"],
    ["sng2.json", "", "Hello", "", ""],
]
DIALOGUES = [
    Dialogue(
        "d1",
        (
            Turn("", 'A large one; the "Café", please', {"size": "large"}),
            Turn("Which\ntype?", "None", {"size": "dontcare", "hotel-type": "none"}),
        ),
    ),
    Dialogue("sng2.json", (Turn("", "Hello", {}),)),
]


def saved(rows=(HEADER, *ROWS), **options):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", **options).writerows(rows)
    return stream.getvalue()


CLEAN = saved()


@pytest.fixture
def read(tmp_path):
    def read(content, name="ORDERS.CSV"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_split(tmp_path / name)

    return read


SAME_DIALOGUES = {
    "clean": CLEAN,
    "tabs": saved(delimiter="\t"),
    "semicolons": "sep=;\n" + saved(delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "capitals": saved([[name.upper() for name in HEADER], *ROWS]),
    "title case": saved([[name.title() for name in HEADER], *ROWS]),
    "title": '[Draft] "Orders, by user, May\n,,,,\n' + CLEAN,
    "empty rows": saved([HEADER, [], ROWS[0], [""] * 5, *ROWS[1:], [" "]]),
    "margins": saved(["", *row, ""] for row in (HEADER, *ROWS)),
    "trailing separators": saved([HEADER, *([*row, ""] for row in ROWS)]),
    "trailing cells dropped": CLEAN.replace("large,\n", "large\n").replace("Hello,,\n", "Hello"),
    "spaces": CLEAN.replace("id,system,", "id , system, ").replace(",large,", ", large\xa0,").replace(',"A', ', "A'),
    "column order": saved(row[::-1] for row in (HEADER, *ROWS)),
    "merged ids": saved([HEADER, ROWS[0], ["", *ROWS[1][1:]], ROWS[2]]),
    "data frame's index": saved([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]),
    "turn numbers": saved([["Turn No.", *HEADER], [10, *ROWS[1]], [1, *ROWS[2]], [9, *ROWS[0]]]),
    "joined files": saved([HEADER, *ROWS[:2]]) + "\ufeff" + saved([HEADER, ROWS[2]]),
    "joined files, one in capitals": saved([HEADER, *ROWS[:2], [name.upper() for name in HEADER], ROWS[2]]),
    "capital on dontcare": CLEAN.replace("dontcare", "Dontcare"),
}


@pytest.mark.parametrize("content", SAME_DIALOGUES.values(), ids=SAME_DIALOGUES)
def test_harmless_differences_give_the_same_dialogues(read, tmp_path, content):
    assert read(content, "orders (train).txt") == DIALOGUES
    assert read_splits(tmp_path) == {"train": DIALOGUES}


def test_slot_names_and_values_are_the_users_own(read):
    [dialogue] = read("id,system,user,Größe,Buses_1-to city\n007,,,XL,TRUE\n")
    assert dialogue == Dialogue("007", (Turn("", "", {"Größe": "XL", "Buses_1-to city": "TRUE"}),))


def test_a_sheet_with_no_slots_is_unlabelled(read):
    assert read(saved(row[:3] for row in (HEADER, *ROWS))) == [each.without_labels() for each in DIALOGUES]


MISTAKES = [
    (saved([HEADER]), "holds no dialogues"),
    ("Orders\n" + CLEAN.replace("system", "agent"), "line 2: the header has no column named system"),
    (CLEAN.replace("hotel-type", "Size"), "line 1: the column 'Size' occurs twice"),
    (CLEAN.replace("hotel-type", '"hotel\ntype"'), "line 1: a cell of the header has a line break"),
    ('"pizza\nsize",id,system,user\nlarge,d1,,Hi\n', "line 2: a cell of the header has a line break"),
    ('\n"pizza\nsize",id,system,user,"hotel\ntype"\n', "line 3: a cell of the header has a line break"),
    (CLEAN.replace("hotel-type", ""), "line 3: column 5 holds 'none', but has no name"),
    (CLEAN.replace("Hello", "Hello, there"), "line 5: 6 columns where the header has 5. Quote any text that has ','"),
    (CLEAN[:-5], "line 5: 3 columns where the header has 5. The row may be cut off"),
    (CLEAN + "Exported on Monday\n", "line 6: 1 columns"),
    (CLEAN[: CLEAN.index("type?")], "line 3: a cell is cut off"),
    (CLEAN.replace("Hello", '"Hello" there'), "line 5: a cell is cut off, too long or wrongly quoted"),
    (CLEAN.replace("Hello", "o" * 200_000), "line 5: a cell is cut off, too long"),
    (CLEAN + "Total,,,3,\n", "line 6: nobody speaks in 'Total'"),
    (CLEAN + ",,Total,3,1\n", "line 6: the id is empty"),
    (SAME_DIALOGUES["merged ids"] + "\n,Exported on Monday,,,\n", "line 7: the id is empty"),
    (CLEAN + "id,system,user,hotel-type,size\n", "line 6: a second header, unlike that of line 1"),
    ('id\tsystem\tuser\tsize\na\t\t"large\tL\na\t\tno, 12"\t12\n', 'line 2: a cell that starts with " runs on'),
    (CLEAN.replace("d1", ""), "line 2: the id is empty"),
    (CLEAN + "d1,,Again,,\n", "line 6: the id 'd1' is already used at line 2"),
    ("id,turn,system,user\na,1,,Hi\na,1,,Ho\n", "line 3: turn 1 of 'a' is already at line 2"),
    ("id,system,user,turn\na,,Go left,left\n", "line 2: 'turn' must number the turns, not be 'left'"),
    (CLEAN.encode("cp1252"), "line 2: not UTF-8"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_names_its_file_place_and_cause(read, content, message):
    with pytest.raises(InputError) as raised:
        read(content)
    assert f"ORDERS.CSV: {message}" in str(raised.value)


def test_a_utf16_sheet_in_a_folder_is_never_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "b.txt").write_text(SAME_DIALOGUES["tabs"], encoding="utf-16")
    with pytest.raises(InputError, match=r"b\.txt: line 1: not UTF-8"):
        read_splits(tmp_path)


def test_a_workbook_is_refused_with_the_remedy(read):
    with pytest.raises(InputError, match=r"orders\.xlsx: is a workbook. Save its sheet as CSV"):
        read(b"PK\x03\x04", "orders.xlsx")
