"""Runs the loop on a thread, so that the main one can always hear signals and enforce deadlines."""

import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NoReturn

from worker.service.health import Health

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25


def supervise(
    run: Callable[[], None], stop: threading.Event, health: Health, shutdown_seconds: float
) -> None:
    """Call `run`, and set `stop` on SIGTERM or Ctrl-C. A loop that is stuck ends the process uncommitted."""
    signals: list[float] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: signals.append(time.monotonic()))

    with ThreadPoolExecutor(1, "loop") as pool:
        loop_thread = pool.submit(threading.get_ident).result()
        running = pool.submit(run)
        last_tick = time.monotonic()
        while not wait([running], _TICK_SECONDS).done:
            now = time.monotonic()
            if now - last_tick > health.stall_seconds / 2 and health.age:
                health.beat()  # The whole process was frozen, which is not the loop's fault.
            last_tick = now
            if signals and not stop.is_set():
                log.info("Stopping")
                stop.set()
                if not health.takes_work:  # Compiling and connecting cannot be interrupted, and need not end.
                    os._exit(0)
            if signals and now - signals[0] > shutdown_seconds:
                _give_up("Shutdown took longer than processing.shutdown_seconds", loop_thread)
            if health.age > 1.5 * health.stall_seconds:
                _give_up(f"The loop has stood still for {health.age:.0f} s", loop_thread)
        running.result()


def _give_up(reason: str, loop_thread: int) -> NoReturn:
    stack = "".join(traceback.format_stack(sys._current_frames()[loop_thread], limit=8))
    log.error(
        "%s: exiting without a commit, so the work in hand is done again", reason, extra={"stack": stack}
    )
    os._exit(1)
