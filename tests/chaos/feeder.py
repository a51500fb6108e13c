"""Feeds documents evenly from a thread, so that each fault meets work in flight."""

import math
import threading
import time

from confluent_kafka import Producer

from tests.cluster.pipeline import headers_of, key_of, value_of

TICK_SECONDS = 0.02


class Feeder:
    def __init__(self, pipeline):
        self._allowance = self._per_tick = 0
        self._pipeline = pipeline
        self._failures = []
        self._producer = Producer(
            {
                "bootstrap.servers": pipeline.bootstrap,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
                "log_level": 0,
            }
        )
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._feed, daemon=True)
        self._thread.start()

    def feed(self, until, seconds):
        """Take about this long to reach this count."""
        self._per_tick = math.ceil((until - self._pipeline.fed) * TICK_SECONDS / seconds)
        self._allowance = until

    def is_done(self):
        return self._pipeline.fed == self._allowance

    def finish(self):
        """Make sure that the brokers have every record."""
        self._done.set()
        self._thread.join()
        assert self._producer.flush(300) == 0 and not self._failures, self._failures[:1]

    def _feed(self):
        while not self._done.is_set():
            self._send(min(self._pipeline.fed + self._per_tick, self._allowance))
            time.sleep(TICK_SECONDS)

    def _send(self, until):
        pipeline = self._pipeline
        for number in range(pipeline.fed, until):
            self._producer.produce(
                pipeline.input, value_of(number), key_of(number), headers=headers_of(number)
            )
        pipeline.fed = until
        self._producer.poll(0)
