"""What a person sees of a run: a progress bar, and TensorBoard events."""

import logging
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tensorboardX import SummaryWriter
from tqdm import tqdm

from dst_jax.training.plan import Progress

logger = logging.getLogger(__name__)


@dataclass
class _Window:
    """The steps since the last report."""

    fraction_before: float
    start: float = field(default_factory=time.monotonic)
    loss: float = 0.0
    examples: int = 0


class Monitor:
    def __init__(self, folder: Path, unit: str, first_step: int, fraction_done: float) -> None:
        self._unit = unit
        # `purge_step` hides what an interrupted run logged after its last checkpoint.
        self._events = SummaryWriter(str(folder), purge_step=first_step + 1)
        self._bar = tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar:20}| {desc}", disable=None)
        self._interval = 1.0 if sys.stderr.isatty() else 15.0
        self._window = _Window(fraction_done)

    def step(self, progress: Progress, fraction_done: float, loss: float, examples: int, rate: float) -> None:
        window = self._window
        window.loss += loss
        window.examples += examples
        seconds = time.monotonic() - window.start
        if seconds < self._interval and fraction_done < 1:
            return
        mean_loss, speed = window.loss / window.examples, window.examples / seconds
        left = tqdm.format_interval(seconds * (1 - fraction_done) / max(fraction_done - window.fraction_before, 1e-9))
        self._window = _Window(fraction_done)
        self.scalars("train", {"loss": mean_loss, f"{self._unit}_per_second": speed, "learning_rate": rate}, progress)
        summary = f"step {progress.step}, loss {mean_loss:.3f}, {speed:.0f} {self._unit}/s, {left} left"
        if self._bar.disable:
            logger.info("%3.0f%% %s", 100 * fraction_done, summary)
        else:
            self._bar.n = fraction_done
            self._bar.set_description_str(summary)

    def scalars(self, group: str, values: Mapping[str, float], progress: Progress) -> None:
        for name, value in values.items():
            self._events.add_scalar(f"{group}/{name}", value, progress.step)

    def close(self) -> None:
        self._bar.close()
        self._events.close()
