"""Progress of a long job on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from worker.cli.printing import console, note

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def show_progress() -> Iterator[Callable[[str, float], None]]:
    """Yields the function to call with the current stage and the fraction of the whole that is done."""
    if sys.stderr.isatty():
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=1)
            yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
        return

    last_stage, last_time = "", 0.0

    def log_line(stage: str, fraction: float) -> None:
        nonlocal last_stage, last_time
        if stage != last_stage or time.monotonic() - last_time >= _SECONDS_BETWEEN_LINES:
            last_stage, last_time = stage, time.monotonic()
            note(f"{fraction:4.0%} {stage}")

    yield log_line
