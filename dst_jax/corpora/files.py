"""The files at a path, read in place whether they are loose, gzipped or zipped."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePath
from typing import cast

from dst_jax.errors import InputError, located

MAX_FILE_MIB = 512
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True, slots=True)
class DataFile:
    """A file on disk or, if `member` is set, one in the zip at `path`."""

    name: PurePath  # relative to the folder or zip that the user named
    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    def read_bytes(self, limit: int) -> bytes:
        """The first `limit` bytes, decompressed."""
        with _reading(), self._open() as stream:
            gzipped = stream.peek(2).startswith(_GZIP_MAGIC)
            return (gzip.GzipFile(fileobj=stream) if gzipped else stream).read(limit)

    def read_text(self) -> str:
        limit = MAX_FILE_MIB * 2**20
        content = self.read_bytes(limit + 1)
        if len(content) > limit:
            raise InputError(f"holds more than {MAX_FILE_MIB} MiB. Divide it into several files in one folder.")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line}: not UTF-8 text. Save the file as UTF-8.") from None

    @contextmanager
    def _open(self) -> Iterator[BufferedReader]:
        if self.member is None:
            with self.path.open("rb") as stream:
                yield stream
        else:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                yield cast(BufferedReader, member)


def is_collection(path: Path) -> bool:
    """Whether `path` is a folder or a zip, and not one file of dialogues."""
    with located(path), _reading():
        return path.is_dir() or path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path))


def files_in(collection: Path) -> list[DataFile]:
    """The visible files of a zip, or of a folder and the zips in it, at any depth, by name."""
    with located(collection), _reading():
        if not collection.is_dir():
            return _members(collection, PurePath())
        paths = sorted(_walk(collection))
    files = []
    for path in paths:
        name = path.relative_to(collection)
        with located(path), _reading():
            files += _members(path, name) if path.suffix.lower() == ".zip" else [DataFile(name, path)]
    return files


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if not _is_hidden(path.name):
            yield from _walk(path) if path.is_dir() else [path]


def _members(path: Path, prefix: PurePath) -> list[DataFile]:
    with zipfile.ZipFile(path) as archive:
        members = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
    visible = (member for member in members if not any(map(_is_hidden, PurePath(member).parts)))
    return [DataFile(prefix / member, path, member) for member in visible]


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for an encrypted member or an unknown method of compression.
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"cannot be unpacked, and may be damaged or cut off: {error}") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
