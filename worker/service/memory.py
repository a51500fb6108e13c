"""Fits Python's collector and glibc's allocator to a process that builds and drops large batches."""

import ctypes
import gc
import platform

from worker.service.logs import Throttle

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BACKLOG_RECORDS = 1000


def relax_collector() -> None:
    """A batch makes thousands of short-lived tuples, each of which counts toward a collection."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)


class Allocator:
    """Keeps freed memory during a backlog, where each batch would otherwise fault its pages in anew.

    At other times it returns all that it can: what a backlog, a snapshot or the compiler left behind.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._trims = Throttle(3)

    def follow(self, lag: int) -> None:
        if self._libc is None:
            return
        in_backlog = lag > _BACKLOG_RECORDS
        self._libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20 if in_backlog else 1 << 20)
        self._libc.mallopt(_M_TRIM_THRESHOLD, 24 << 20 if in_backlog else 1 << 20)
        if not in_backlog and self._trims.allows():
            self._libc.malloc_trim(0)
