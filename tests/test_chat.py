"""`dst-jax chat`, piped and typed."""

import io
import re
import sys

import pytest

from dst_jax import Tracker
from dst_jax.main import main

HOTEL = "I need a cheap hotel in the north."


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load(warm=False)


@pytest.fixture
def chat(tracker, monkeypatch, capsys):
    """Gives the exit status, each printed answer without its percentages and padding, and standard error."""
    monkeypatch.setattr(Tracker, "load", lambda *_, **__: tracker)

    def run(*lines, typed=False):
        stream = io.TextIOWrapper(io.BytesIO("\r\n".join(lines).encode(errors="surrogateescape")), "utf-8")
        stream.isatty = lambda: typed
        monkeypatch.setattr(sys, "stdin", stream)
        status = main(["chat"])
        out, errors = capsys.readouterr()
        return status, re.sub(r" +", " ", re.sub(r" +\(\d+%\)|\d+%, ", "", out)).split("\n\n")[:-1], errors

    return run


def test_changes_are_marked(chat):
    status, answers, errors = chat(HOTEL, "", "System: Do you need parking?", "user: Yes", "I'd prefer the east.")
    first, second, third = (set(answer.splitlines()) for answer in answers)
    assert (status, errors) == (0, "")
    assert first >= {"+ hotel-area north", "+ hotel-pricerange cheap"}
    assert second >= {" hotel-area north", "+ hotel-parking yes"}
    assert "~ hotel-area east (was north)" in third


def test_undo_and_restart_forget(chat):
    train = "I need a train to Ely."
    lines = "/undo", HOTEL, train, "system: Which day?", "/undo", "/undo", train, "/restart", HOTEL, "/quit", HOTEL
    _, (nothing, hotel, with_train, system, undone, train_again, _, hotel_again), _ = chat(*lines)
    assert (nothing, system) == ("Nothing to take back.", "Took back the system's line.")
    assert "- train-destination (was ely)" in undone.splitlines()
    assert (train_again, hotel_again) == (with_train, hotel)


def test_a_bad_line_is_named_and_the_rest_are_read(chat):
    status, answers, errors = chat("word " * 2000, "/udno", f"{HOTEL} \udcff")
    assert (status, len(answers)) == (1, 1)
    assert re.search(r"line 1: .*limit is 1,024\nline 2: .*Did you mean '/undo'", errors)


def test_a_system_line_that_is_too_long_spoils_only_its_own_turn(chat):
    status, answers, errors = chat("system: " + "word " * 2000, "Hello.", HOTEL)
    assert (status, len(answers), re.findall(r"line \d+", errors)) == (1, 1, ["line 2"])


def test_typing_gives_help_and_survives_mistakes(chat, tracker):
    status, answers, errors = chat("/nonsense", "/slots", typed=True)
    assert status == 0
    assert "/restart" in errors
    assert answers[0].replace("> ", "").splitlines() == list(tracker.schema.slots)


def test_values_cannot_steer_the_terminal(chat, tracker, monkeypatch):
    conversation = tracker.start({"hotel-name": "\x1b[2J\x9b\u202e\nCafé 鮨源"})
    monkeypatch.setattr(tracker, "start", lambda: conversation)
    assert r" hotel-name \x1b[2J\x9b\u202e\nCafé 鮨源" in chat("Hello.")[1][0].splitlines()
