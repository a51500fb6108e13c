"""Fits Python's collector and glibc's allocator to a process that builds and drops large batches."""

import ctypes
import gc
import platform
import threading

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TRIM_SECONDS = 3


def tune_for_batches(stop: threading.Event) -> None:
    """Call once the models are loaded and the kernels compiled."""
    gc.collect()
    gc.freeze()
    # A batch makes thousands of short-lived tuples, each of which counts toward a collection.
    gc.set_threshold(100_000)
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # By default each batch's buffers go back to the system, and the next pays for them in page faults.
    libc.mallopt(_M_MMAP_THRESHOLD, 12 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 16 << 20)

    def keep_trimming() -> None:
        """What a backlog, a snapshot or the compiler left behind would otherwise stay resident for good."""
        libc.malloc_trim(0)
        while not stop.wait(_TRIM_SECONDS):
            libc.malloc_trim(0)

    threading.Thread(target=keep_trimming, name="trim", daemon=True).start()
