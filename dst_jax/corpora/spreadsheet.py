"""A user's spreadsheet, as CSV or TSV: a row for each turn, with `id`, `system`, `user` and a column for each slot."""

import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dst_jax.dialogue import DONTCARE, Dialogue, Turn
from dst_jax.errors import InputError, located

COLUMNS = ("id", "system", "user")

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 100
_LINE_END = re.compile(r"\r\n?|\n")
_TURN_COLUMN = re.compile(r"turn[ _-]?(id|idx|index|no\.?|number|#)?")
_UNNAMED_COLUMN = re.compile(r"(unnamed: \d+)?")  # the second is how pandas saves a column that had no name


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    text: str

    @cached_property
    def cells(self) -> list[str]:
        return _clean(next(csv.reader([self.text], delimiter=self.separator, skipinitialspace=True)))

    @property
    def is_cut(self) -> bool:
        """Whether a quoted cell runs on from the line above, or into the line below."""
        ends_a_cell = re.match(rf'[^"]*[^"\s\ufeff{_SEPARATORS}]\s*"[{_SEPARATORS}]', self.text)
        return self.text.count('"') % 2 == 1 or bool(ends_a_cell)

    @property
    def missing(self) -> list[str]:
        found = {cell.lower() for cell in self.cells}
        return [column for column in COLUMNS if column not in found]


class _Row(NamedTuple):
    line: int
    id: str  # Empty where the cell was merged with the one above.
    number: int | None
    turn: Turn


def find_header(head: str) -> Header | None:
    """The first of the lines that have the most of `COLUMNS`, if any has one. Lines above it are a title."""
    candidates = (
        Header(number, separator, line)
        for number, line in enumerate(_LINE_END.split(head)[: _MAX_TITLE_LINES + 1], 1)
        for separator in _SEPARATORS
        if separator in line
    )
    best = min(candidates, key=lambda header: len(header.missing), default=None)
    return best if best and len(best.missing) < len(COLUMNS) else None


def read(text: str, header: Header) -> Iterator[tuple[str, Dialogue]]:
    """Yields each dialogue with its place in the file."""
    by_id: dict[str, list[_Row]] = {}
    previous = None
    for row in _with_merged_ids(list(_rows(text, header))):
        rows = by_id.setdefault(row.id, [])
        if rows and row.id != previous and row.number is None:
            raise InputError(
                f"line {row.line}: the id {row.id!r} is already used at line {rows[0].line}. "
                "Keep a dialogue's rows together, or number them in a column named turn."
            )
        rows.append(row)
        previous = row.id
    # Predictions may come with no text at all. Among rows with text, one with none is a total or a footnote.
    silent = [rows[0] for rows in by_id.values() if not any(row.turn.system or row.turn.user for row in rows)]
    if 0 < len(silent) < len(by_id):
        raise InputError(f"line {silent[0].line}: nobody speaks in {silent[0].id!r}. If it is a note, delete the row.")
    for name, rows in by_id.items():
        yield f"line {rows[0].line}", Dialogue(name, _in_order(rows))


def _with_merged_ids(rows: list[_Row]) -> Iterator[_Row]:
    """A merged cell is saved in its first row only. Any other row with no id is a total or a footnote."""
    written = [row.id for row in rows if row.id]
    merges, users_speak = len(set(written)) == len(written), any(row.turn.user for row in rows)
    name = ""
    for row in rows:
        if not row.id and not (name and merges and (row.turn.user or not users_speak)):
            raise InputError(f"line {row.line}: the id is empty. Fill it in or, if this is a note, delete the row.")
        yield row._replace(id=(name := row.id or name))


def _in_order(rows: list[_Row]) -> tuple[Turn, ...]:
    by_number: dict[int, _Row] = {}
    for row in rows:
        if (other := by_number.setdefault(row.line if row.number is None else row.number, row)) is not row:
            raise InputError(f"line {row.line}: turn {row.number} of {row.id!r} is already at line {other.line}")
    return tuple(by_number[number].turn for number in sorted(by_number))


def _rows(text: str, header: Header) -> Iterator[_Row]:
    with located(f"line {header.line}"):
        columns = _columns(header)
    at_id, at_system, at_user = map(columns.index, COLUMNS)
    at_turn = columns.index("turn") if "turn" in columns else None
    slots = sorted((column, at) for at, column in enumerate(columns) if column not in ("", "turn", *COLUMNS))
    unnamed = [at for at, column in enumerate(columns) if not column]
    for line, cells in _cells(text, header, needed=max(at_id, at_system, at_user) + 1):
        for at in unnamed:
            # Data frames write their row numbers in a first column with no name.
            if cells[at] and not (at == 0 and cells[at].isdecimal()):
                raise InputError(f"line {line}: column {at + 1} holds {cells[at]!r}, but has no name in the header")
        if at_turn is not None and not re.fullmatch(r"\d{1,18}", cells[at_turn]):
            raise InputError(f"line {line}: {header.cells[at_turn]!r} must number the turns, not be {cells[at_turn]!r}")
        state = {slot: _label(cells[at]) for slot, at in slots if cells[at]} if slots else None
        number = None if at_turn is None else int(cells[at_turn])
        yield _Row(line, cells[at_id], number, Turn(cells[at_system], cells[at_user], state))


def _label(cell: str) -> str:
    # Editors capitalise a cell's first letter unasked. States repeat, so interning saves most of their memory.
    return DONTCARE if cell.lower() == DONTCARE else sys.intern(cell)


def _columns(header: Header) -> list[str]:
    """Each column's meaning: one of `COLUMNS`, `turn`, a slot, or empty."""
    if header.is_cut:
        raise InputError('a cell of the header has a line break or a stray ". Write each name on one line.')
    if header.missing:
        raise InputError(
            f"the header has no column named {' or '.join(header.missing)}. "
            f"It needs {', '.join(COLUMNS)} and one for each slot, and has: {', '.join(filter(None, header.cells))}"
        )
    # Capitals on `User` show that capitals are the header's style, and no part of a slot's name.
    keep_case = "user" in header.cells
    columns: dict[str | int, str] = {}
    for at, cell in enumerate(header.cells):
        name = "turn" if _TURN_COLUMN.fullmatch(cell.lower()) else cell.lower()
        if name in columns:
            raise InputError(f"the column {cell!r} occurs twice")
        if _UNNAMED_COLUMN.fullmatch(name):
            columns[at] = ""
        else:
            columns[name] = cell if keep_case and name not in ("turn", *COLUMNS) else name
    return list(columns.values())


def _cells(text: str, header: Header, needed: int) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each as wide as it, after their lines' numbers."""
    width, names = len(header.cells), [cell.lower() for cell in header.cells]
    first_lines: dict[int, int] = {}  # of the rows of each width
    last_line = header.line
    for line, cells in _parse(text, header):
        lowered = [cell.lower() for cell in cells]
        if not any(cells) or lowered == names:  # joined files repeat the header
            continue
        if set(lowered) >= set(COLUMNS):
            raise InputError(f"line {line}: a second header, unlike that of line {header.line}. Keep the sheets apart.")
        if any(_holds_rows(cell, header) for cell in cells):
            raise InputError(
                f'line {line}: a cell that starts with " runs on over the next row. Double or remove the ".'
            )
        if len(cells) < needed or any(cells[width:]):
            raise _wrong_width(line, len(cells), header)
        first_lines.setdefault(len(cells), last_line := line)
        yield line, cells + [""] * (width - len(cells))
    # Programs drop or add empty cells at the end of rows. But one row longer than the rest has a stray separator,
    # and an unfinished last row that is shorter than the rest has been cut off.
    widest, narrowest = max(first_lines, default=width), min(first_lines, default=width)
    if widest > max(width, narrowest):
        raise _wrong_width(first_lines[widest], widest, header)
    others_are_whole = sum(found < width for found in first_lines) == 1
    if others_are_whole and first_lines[narrowest] == last_line and not text.endswith(("\n", "\r")):
        raise _wrong_width(last_line, narrowest, header)


def _holds_rows(cell: str, header: Header) -> bool:
    """Two stray quotes make one cell of all between them. Prose has commas and semicolons too, but with a space."""
    if "\n" not in cell:
        return False
    return cell.count(header.separator) - cell.count(f"{header.separator} ") >= len(header.cells) - 1


def _wrong_width(line: int, found: int, header: Header) -> InputError:
    advice = "The row may be cut off" if found < len(header.cells) else f"Quote any text that has {header.separator!r}"
    return InputError(f"line {line}: {found} columns where the header has {len(header.cells)}. {advice}.")


def _parse(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    lines = (line + "\n" for line in _LINE_END.split(text)[header.line :])
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            yield line, _clean(cells)
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line}: a cell is cut off, too long or wrongly quoted ({error}). "
            'A cell that starts with " must end with one, and double those within.'
        ) from None


def _clean(cells: list[str]) -> list[str]:
    if cells:
        cells[0] = cells[0].lstrip("\ufeff")  # joined files keep their byte-order marks
    return [cell.strip() for cell in cells]
