"""Settings for the whole process. The command makes them; a library must not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import signal
import sys

from tqdm import tqdm

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


class _LogAboveBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def log_to_stderr() -> None:
    logger = logging.getLogger("dst_jax")
    logger.handlers, logger.propagate = [_LogAboveBar()], False
    logger.setLevel(logging.INFO)
    # Orbax logs a traceback from each of its threads for a failure that it then raises, and we report.
    for name in "absl", "asyncio", "gcsfs":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = _report_unraisable


def _report_unraisable(failure: "sys.UnraisableHookArgs") -> None:
    # After such a failure, each read or write that TensorStore still has under way finds nobody to answer to.
    if str(failure.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(failure)


def log_errors_only() -> None:
    logging.getLogger("dst_jax").setLevel(logging.ERROR)


def reserve_stdout() -> None:
    """For results alone. Gloo, which joins CPU hosts, prints its greetings there."""
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)


def exit_on_sigterm() -> None:
    """For the stages before and after the training loop, in which there is nothing to save."""
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))


def collect_garbage_rarely() -> None:
    """Importing JAX and reading a corpus make millions of objects, and hardly any garbage."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # The last collection frees nothing that exiting does not.


def keep_freed_memory() -> None:
    """XLA frees its scratch memory after each step. Left alone, glibc unmaps it, and the next step faults it in."""
    if library := glibc():
        for option, value in (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1):
            library.mallopt(option, value)


def glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
