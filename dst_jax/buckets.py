"""`gs://` paths. Their libraries are slow to import, so they wait until such a path is met."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dst_jax.errors import InputError
from dst_jax.files import Location, replace_file

PREFIX = "gs://"
# What gcsfs raises, beside OSError, when the service refuses or cannot be reached.
_CLIENT_PACKAGES = ("gcsfs", "aiohttp", "google", "requests")


def locate(path: str | os.PathLike[str]) -> Location:
    if not os.fspath(path).startswith(PREFIX):
        return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises on a name like ~x.
    if not importlib.util.find_spec("gcsfs"):
        raise InputError(f"{path}: {PREFIX} paths need the gcs extra. In a clone, run: pip install '.[gcs]'")
    if not os.fspath(path).removeprefix(PREFIX).partition("/")[0]:
        raise InputError(f"{path}: names no bucket")
    import fsspec.config
    from etils import epath

    # Other hosts and Orbax write behind gcsfs's back, so a listing that it kept would soon be wrong.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    return epath.Path(path)


@contextmanager
def local_copy(path: Location) -> Iterator[Path]:
    """The file or folder on a disk, under its own name. Errors name the original."""
    if isinstance(path, Path):
        yield path
        return
    import fsspec

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with reporting_failures(path):
            if not path.exists():
                raise InputError(f"{path}: no such file or folder")
            fsspec.filesystem("gcs").get(str(path), str(copy), recursive=True)
        try:
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


@contextmanager
def local_output(folder: Location) -> Iterator[Path]:
    """A folder on a disk, whose files are in `folder` once the block ends."""
    if isinstance(folder, Path):
        yield folder
        return
    with tempfile.TemporaryDirectory() as local:
        yield Path(local)
        with reporting_failures(folder):
            for file in Path(local).iterdir():
                replace_file(folder / file.name, file.read_bytes())


@contextmanager
def reporting_failures(path: Location) -> Iterator[None]:
    """Turns the errors of the storage clients into ones that name `path`."""
    try:
        yield
    except Exception as error:
        # gcsfs words an OSError for its own developers, and often gives only a URL.
        from_client = type(error).__module__.partition(".")[0] in _CLIENT_PACKAGES or isinstance(error, OSError)
        if isinstance(path, Path) or not from_client:
            raise
        raise InputError(f"{path}: Cloud Storage failed ({type(error).__name__}: {error})") from None
