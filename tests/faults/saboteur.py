"""The worker, struck in mid-batch: its outputs are with the client, and the batch is not finished."""

import os
import signal
import threading

from worker.broker.stream import Stream
from worker.cli.app import main

SPARED_RECORDS = 100
finish, seen = Stream.finish, []


def strike(stream, batch):
    seen.append(len(batch))
    if sum(seen) <= SPARED_RECORDS:
        finish(stream, batch)
        return
    stream._producer.confirm()
    if os.environ["SABOTAGE"] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    threading.Event().wait()


if __name__ == "__main__":
    Stream.finish = strike
    main()
