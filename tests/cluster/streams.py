"""A Stream that copies one topic to another, driven step by step."""

from collections import Counter

from tests.cluster.waiting import wait_until
from worker.broker.clients import connect
from worker.broker.port import Batch, RetryableError
from worker.broker.stream import Stream


class Copier:
    def __init__(self, settings, source, target, **options):
        self.events = Counter()
        self.polled = []
        self.too_large = []
        self.target = target
        topics = [source] if source else []
        self.stream = Stream(connect(settings), settings, topics, on_event=self._count, **options)

    def _count(self, event, count):
        self.events[event] += count

    def poll(self, timeout=0.1):
        try:
            batch = self.stream.poll(timeout)
        except RetryableError:
            self.stream.abort()
            return Batch()
        self.polled += batch.values
        return batch

    def next_batch(self):
        return wait_until(self.poll, "a batch")

    def copy(self, batch):
        rows = self.stream.send(self.target, batch.keys, batch.values, batch.headers)
        self.too_large += [batch.values[row] for row in rows]
        self.stream.finish(batch)

    def step(self):
        try:
            self.copy(self.poll())
            if self.stream.commit_due:
                self.stream.commit()
        except RetryableError:
            self.stream.abort()

    def run_until(self, condition):
        wait_until(lambda: self.step() or condition(), lambda: f"a condition; events: {self.events}")

    @property
    def owned(self):
        return self.events["assigned"] - self.events["revoked"] - self.events["lost"]

    def close(self):
        self.stream.close()


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]
