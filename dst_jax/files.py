"""Writing a file so that a reader, or a crash, never meets half of it, and so that no input is lost."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dst_jax.errors import InputError

if TYPE_CHECKING:
    from etils import epath

# On a disk, or in a Cloud Storage bucket.
type Location = Path | epath.Path


def replace_file(path: Location, content: bytes) -> None:
    if not isinstance(path, Path):
        path.write_bytes(content)  # An object appears whole or not at all.
        return
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    if _is_stream(path):
        yield path
        return
    target = path.resolve()  # A link stays a link.
    partial = target.with_name(f".{target.name}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())  # Or a machine that loses power could keep the new name and not its content.
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_output(output: Path, inputs: Mapping[str, Path | None]) -> None:
    """Raises, before any work is done, if `output` cannot be written or is one of the inputs, named by flag."""
    if _is_stream(output):
        return
    target = output.resolve()
    for flag, path in inputs.items():
        if path and path.exists() and target.is_file() and _holds(path, output):
            raise InputError(f"{output}: --output would overwrite a file of {flag}")
    if target.is_dir():
        raise InputError(f"{output}: --output must name a file, and this is a folder")
    if not target.parent.is_dir():
        raise InputError(f"{output}: the folder {output.parent} does not exist")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"{output}: no permission to write")


def _holds(path: Path, file: Path) -> bool:
    """Whether `file` is `path` or lies in it, under any name."""
    if not path.is_dir():
        return path.samefile(file)
    if file.resolve().suffix == ".html":  # An earlier report, which no command reads.
        return False
    linked = (entry.exists() and entry.samefile(file) for entry in path.rglob("*"))
    return (".." not in file.parts and file.absolute().is_relative_to(path.absolute())) or any(linked)


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, must be written to and not replaced."""
    return path.is_fifo() or path.is_char_device()
