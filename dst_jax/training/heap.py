"""Bounds what `process.keep_freed_memory` keeps."""

from pathlib import Path

from dst_jax import process

_SLACK = 1.2


class Heap:
    """A small allocation can split a step's freed scratch memory, and the next step then takes as much again."""

    def __init__(self) -> None:
        self._glibc = process.glibc()
        self._usual_pages: int | None = None

    def release(self) -> None:
        if self._glibc:
            self._glibc.malloc_trim(0)
        self._usual_pages = None

    def release_if_grown(self) -> None:
        """Call it between steps."""
        if self._glibc:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            self._usual_pages = min(self._usual_pages or pages, pages)
            if pages > _SLACK * self._usual_pages:
                self.release()
