"""A lock for many readers or one writer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """`with lock:` reads, and `with lock.alone():` writes. A waiting writer holds back new readers."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._counting = threading.Lock()
        self._occupied = threading.Lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._door, self._counting:
            if not self._readers:
                self._occupied.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._occupied.release()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            self._occupied.acquire()
        try:
            yield
        finally:
            self._occupied.release()
