"""`make kafka`: run the tests' broker until interrupted."""

import signal
import sys
from contextlib import suppress

from tests.cluster.choice import NO_REAL_BROKER, best_cluster

signal.signal(signal.SIGTERM, signal.default_int_handler)
with suppress(KeyboardInterrupt), best_cluster() as cluster:
    if not cluster.real:
        print(
            f"This is the in-process cluster. Anything more than a trial {NO_REAL_BROKER}.", file=sys.stderr
        )
    print(f"KAFKA_BOOTSTRAP={cluster.bootstrap}", flush=True)
    print("Ctrl-C stops the broker and deletes its data.", file=sys.stderr)
    signal.pause()
