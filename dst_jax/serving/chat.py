"""`dst-jax chat`: type or pipe a conversation, and see the state after each turn."""

import contextlib
import io
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from dst_jax.dialogue import State
from dst_jax.errors import InputError, unknown_name
from dst_jax.tracker import Tracker

_HELP = """\
Type what the user says. In the state, + marks a new value, ~ a changed one and - a dropped one.
  system: TEXT   what the system says before the user's next line
  /undo          take back the last line
  /restart       begin a new conversation
  /slots         list the slots that this model fills
  /help, /quit"""


class Chat:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._conversation = tracker, tracker.start()
        self._system: list[str] = []  # Lines that wait for the user's reply.

    def answer(self, line: str) -> str:
        """What to print for a line, which may be nothing."""
        speaker, colon, text = line.partition(":")
        if colon and speaker.lower() == "system":
            self._system.append(text.strip())
            return ""
        if line.startswith("/"):
            return self._obey(line)
        before = self._conversation.state
        user = text.strip() if colon and speaker.lower() == "user" else line
        # A refused turn goes whole, or a system line that is too long would spoil every later one.
        system, self._system = " ".join(self._system), []
        self._conversation.update(system=system, user=user)
        return self._show(before)

    def _obey(self, command: str) -> str:
        commands = {"/undo": self._undo, "/restart": self._restart, "/slots": self._slots, "/help": lambda: _HELP}
        if command not in commands:
            raise unknown_name("command", command[:40], [*commands, "/quit"])
        return commands[command]()

    def _undo(self) -> str:
        if self._system:
            self._system.pop()
            return "Took back the system's line."
        saved, before = self._conversation.to_json(), self._conversation.state
        if not saved["events"]:
            return "Nothing to take back."
        self._conversation = self._tracker.restore(saved | {"events": saved["events"][:-1]})
        return self._show(before)

    def _restart(self) -> str:
        self._conversation, self._system = self._tracker.start(), []
        return "A new conversation."

    def _slots(self) -> str:
        return "\n".join(map(_printable, self._tracker.schema.slots))

    def _show(self, before: State) -> str:
        now, confidence = self._conversation.state, self._conversation.confidence
        slots = [slot for slot in self._tracker.schema.slots if slot in now or slot in before]
        width, lines = max(map(len, slots), default=0), []
        for slot in slots:
            if slot not in now:
                mark, text = "-", f"(was {before[slot]})"
            elif before.get(slot, now[slot]) != now[slot]:
                mark, text = "~", f"{now[slot]}  ({confidence[slot]:.0%}, was {before[slot]})"
            else:
                mark, text = " " if slot in before else "+", f"{now[slot]}  ({confidence[slot]:.0%})"
            lines.append(_printable(f"{mark} {slot:{width}}  {text}"))
        return "\n".join(lines) or "  (no slot is set)"


def run(model: Path | None) -> None:
    typed = sys.stdin.isatty()
    for stream in sys.stdin, sys.stdout:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if typed:
        print(f"{_HELP}\n\nLoading the model...", file=sys.stderr)
    chat, refused = Chat(Tracker.load(model, warm=typed)), 0
    for number, written in enumerate(_typed_lines() if typed else sys.stdin, 1):
        line = written.removeprefix("\ufeff").strip()
        if line == "/quit":
            break
        try:
            if line and (answer := chat.answer(line)):
                print(answer, end="\n\n", flush=True)
        except InputError as error:
            print(_printable(f"{error}" if typed else f"line {number}: {error}"), file=sys.stderr)
            refused += 1
    if refused and not typed:
        raise InputError(f"{refused} of the lines could not be read")


def _typed_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  Gives `input` line editing and history.
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ")
    print()


def _printable(text: str) -> str:
    """Values are copied from what people wrote, and must not steer the terminal or reorder a line."""

    def steers(character: str) -> bool:
        reorders = unicodedata.bidirectional(character) in ("LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI")
        return reorders or unicodedata.category(character) in ("Cc", "Zl", "Zp")

    return "".join(ascii(character)[1:-1] if steers(character) else character for character in text)
