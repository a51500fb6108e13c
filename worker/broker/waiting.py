"""Backoff and deadlines."""

import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from worker.broker.port import RetryableError

log = logging.getLogger(__name__)
T = TypeVar("T")

LONGEST_BACKOFF_SECONDS = 5


def backoff(failures: int) -> float:
    """Seconds to wait. The jitter keeps replicas from coming back in step."""
    return min(0.05 * 2.0 ** min(failures, 10), LONGEST_BACKOFF_SECONDS) * random.uniform(0.7, 1)


def patiently(
    call: Callable[[], T], what: str, stop: threading.Event | None = None, seconds: float | None = None
) -> T:
    """Repeat a call through outages. Once `stop` is set or the time is up, its last error is raised."""
    stop = stop or threading.Event()
    started = time.monotonic()
    failures = 0
    while True:
        try:
            return call()
        except RetryableError as error:
            failures += 1
            if stop.is_set() or (seconds is not None and time.monotonic() - started > seconds):
                raise
            log.warning("waiting for Kafka", extra={"task": what, "cause": str(error)})
            if stop.wait(backoff(failures)):
                raise


def within(seconds: float, what: str, call: Callable[[], T]) -> T:
    """Put a deadline on a client call that takes none. A late call is left to its thread."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise RetryableError(f"cannot {what}: no answer within {seconds:g} s") from None
