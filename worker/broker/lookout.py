"""Watches the cluster from a thread of its own, so that the loop never waits for the answer."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from worker.broker.port import Admin, RetryableError
from worker.broker.topics import matching_topics

log = logging.getLogger(__name__)

_PING_SECONDS = 2
_SILENCE_SECONDS = 6
_LISTING_SECONDS = 10


class Lookout:
    """Knows whether a broker answers, and which of the topics to read exist.

    The clients differ in their regular expressions, and may take minutes to notice a new topic.
    """

    def __init__(self, admin: Admin, topics: Sequence[str], pattern: str | None) -> None:
        self.topics: list[str] | None = None  # None until a broker has answered.
        self.failure: Exception | None = None
        self._admin = admin
        self._named = set(topics)
        self._pattern = pattern
        self._answered_at = self._listed_at = -float("inf")
        self._answered = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="kafka-lookout", daemon=True)
        self._thread.start()

    @property
    def reachable(self) -> bool:
        return time.monotonic() - self._answered_at < _SILENCE_SECONDS

    def wait_for_answer(self, seconds: float) -> None:
        self._answered.clear()
        if not self.reachable:
            self._answered.wait(seconds)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)

    def _watch(self) -> None:
        with closing(self._admin):
            while not self._closed.is_set():
                try:
                    self._look()
                except RetryableError as error:
                    log.warning("waiting for Kafka", extra={"cause": str(error)})
                except Exception as error:
                    self.failure = error
                    return
                self._closed.wait(_PING_SECONDS)

    def _look(self) -> None:
        self._admin.ping()
        if self._pattern is None:
            if not self._named.issubset(self.topics or ()):
                self.topics = sorted(self._admin.topics(self._named))
        elif time.monotonic() - self._listed_at > _LISTING_SECONDS:
            self.topics = sorted(
                {*self._admin.topics(self._named), *matching_topics(self._admin, self._pattern)}
            )
            self._listed_at = time.monotonic()
        self._answered_at = time.monotonic()
        self._answered.set()
