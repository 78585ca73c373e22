"""Orbax checkpoints of the arrays and the progress of a run."""

import dataclasses
from pathlib import Path

import orbax.checkpoint as ocp

from dst_jax.errors import InputError
from dst_jax.training.plan import Progress
from dst_jax.training.step import TrainState

FORMAT_VERSION = 1


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manager = ocp.CheckpointManager(folder.absolute(), options=ocp.CheckpointManagerOptions(max_to_keep=2))

    def save(self, state: TrainState, progress: Progress) -> None:
        """Returns once the arrays are copied; the files are written in the background."""
        record = {"format_version": FORMAT_VERSION, "progress": dataclasses.asdict(progress)}
        items = ocp.args.Composite(arrays=ocp.args.StandardSave(state), run=ocp.args.JsonSave(record))
        self._manager.save(progress.step, args=items)

    def restore(self, like: TrainState) -> tuple[TrainState, Progress] | None:
        """The newest checkpoint, if there is one, sharded as `like` is."""
        step = self._manager.latest_step()
        if step is None:
            return None
        items = ocp.args.Composite(arrays=ocp.args.StandardRestore(like), run=ocp.args.JsonRestore())
        restored = self._manager.restore(step, args=items)
        if (version := restored["run"]["format_version"]) != FORMAT_VERSION:
            raise InputError(f"{self._folder}: format version {version}; this release reads {FORMAT_VERSION}")
        return restored["arrays"], Progress(**restored["run"]["progress"])

    def close(self) -> None:
        """Waits for the last save."""
        self._manager.close()
