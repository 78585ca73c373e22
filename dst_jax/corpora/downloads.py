"""Fetches a file of a public corpus and checks that it is the one we expect."""

import hashlib
import http.client
import urllib.request
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from dst_jax.corpora.files import MAX_FILE_MIB
from dst_jax.errors import InputError, located

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class Download:
    url: str
    blob_id: str  # as `git hash-object` prints it

    def save_in(self, folder: Path) -> None:
        """Writes the file under its own name, and only once it has arrived whole and unchanged."""
        name = PurePosixPath(self.url).name
        with located(self.url):
            content = self._fetch(name)
            found = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
            if found != self.blob_id:
                raise InputError(f"the download is cut off or changed: its checksum is {found}, not {self.blob_id}")
        (folder / name).write_bytes(content)

    def _fetch(self, name: str) -> bytearray:
        content = bytearray()
        try:
            with (
                urllib.request.urlopen(self.url, timeout=_TIMEOUT_SECONDS) as response,
                tqdm(desc=name, total=response.length, unit="B", unit_scale=True, disable=None) as progress,
            ):
                while len(content) <= MAX_FILE_MIB * 2**20 and (chunk := response.read(_CHUNK_BYTES)):
                    content += chunk
                    progress.update(len(chunk))
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"the download failed: {error}") from None
        return content
