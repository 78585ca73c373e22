"""Writing a file so that a reader, or a crash, never meets half of it."""

from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
