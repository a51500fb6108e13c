"""Consume, produce and commit as one unit of work. The delivery guarantee is kept here."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from worker.broker.lookout import Lookout
from worker.broker.port import Batch, Broker, Headers, Partition, RetryableError
from worker.broker.waiting import backoff
from worker.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

# Commits are spaced so that they take about a tenth of the time, but not further apart than this.
_WORK_PER_COMMIT = 10
_LONGEST_STRETCH_SECONDS = 1.0


class Stream:
    """Poll a batch, send its outputs, finish it, and commit when due. For one thread.

    After a RetryableError from any call, drop the batches in hand and call `abort`: they will come again.
    `before_commit` must finish batches in hand and confirm writes of its own; it also runs inside `poll`.
    `on_event` hears of "assigned", "revoked", "lost", "expired", "committed" and "aborted", with a count.
    """

    def __init__(
        self,
        broker: Broker,
        settings: KafkaSettings,
        topics: Sequence[str],
        pattern: str | None = None,
        before_commit: Callable[[], None] = lambda: None,
        on_event: Callable[[str, int], None] = lambda name, count: None,
    ) -> None:
        self._transactional = settings.delivery == "exactly-once"
        self._before_commit = before_commit
        self._on_event = on_event
        self._consumer = broker.consumer(self)
        self._producer = broker.producer(self._transactional)
        self._lookout = Lookout(broker.admin(), topics, pattern)
        self._subscription: list[str] = []
        self._joined = self._closed = False

        interval = settings.commit_interval_seconds
        self._least_interval = (0.1 if self._transactional else 0.5) if interval is None else interval
        self._interval = self._least_interval

        # The unit of work: everything since the last commit or abort.
        self._unfinished = 0
        self._offsets: dict[Partition, int] = {}
        self._began_at: float | None = None

        # A start is a recovery too: it ends the transaction that a crashed predecessor left open.
        self._recover_at: float | None = 0.0
        self._failures = 0
        self._error_in_rebalance: Exception | None = None

    @property
    def ready(self) -> bool:
        """In the group and able to work, though perhaps idle. Any thread may ask."""
        nothing_to_join = self._lookout.topics == []
        # One abort is routine in a rebalance; more in a row mean that work is not getting through.
        return self._lookout.reachable and (self._joined or nothing_to_join) and self._failures < 3

    @property
    def commit_due(self) -> bool:
        return self._until_commit() <= 0

    def poll(self, timeout: float) -> Batch:
        """Whatever is ready. Waits only while there is nothing, and not past the next commit."""
        if self._lookout.failure:
            raise self._lookout.failure
        if self._recover_at is not None:
            self._recover(self._recover_at, timeout)
            return Batch()
        if not self._consumer.commits_on_revoke:
            self.commit()
        if self._lookout.topics != self._subscription:
            self._subscribe()
        batch = self._poll_consumer(max(min(timeout, self._until_commit()), 0))
        if batch:
            self._unfinished += 1
        elif self._failures and self._began_at is None and not any(self._consumer.lag().values()):
            self._failures = 0
        return batch

    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
    ) -> list[int]:
        """Queue outputs, and return the rows left out as too large. Finish their batch before a commit."""
        if not values:
            return []
        self._begin()
        return self._producer.send(topic, keys, values, headers)

    def finish(self, batch: Batch) -> None:
        """All outputs of this batch are sent, so the next commit covers it. Go in the order of polling."""
        if batch:
            self._begin()
            self._offsets |= batch.next_offsets
            self._unfinished -= 1

    def commit(self) -> None:
        """Confirm every delivery, and only then move the group past the finished batches."""
        if self._recover_at is not None or (self._began_at is None and not self._unfinished):
            return
        self._before_commit()
        if not self._offsets:
            return
        started = time.monotonic()
        self._producer.confirm()
        if self._transactional:
            self._producer.commit(self._offsets, self._consumer.membership())
        else:
            self._consumer.commit(self._offsets)
        self._offsets, self._began_at, self._failures = {}, None, 0
        stretched = min((time.monotonic() - started) * _WORK_PER_COMMIT, _LONGEST_STRETCH_SECONDS)
        self._interval = self._least_interval and max(self._least_interval, stretched)
        self._on_event("committed", 1)

    def abort(self) -> None:
        """Give up the work since the last commit. The next polls go back to it, after a backoff."""
        self._unfinished, self._offsets, self._began_at = 0, {}, None
        self._recover_at = time.monotonic() + backoff(self._failures)
        self._failures += 1
        self._on_event("aborted", 1)

    def pause(self, paused: bool) -> None:
        """Stay in the group without fetching. Go on polling."""
        self._consumer.pause(paused)

    def lag(self) -> dict[Partition, int]:
        """Offsets not yet polled, for each partition that this replica owns."""
        return self._consumer.lag()

    def close(self) -> None:
        """Leave the group. Nothing is committed."""
        self._closed = True
        self._lookout.close()
        self._producer.close()
        self._consumer.close()

    def _until_commit(self) -> float:
        if self._began_at is None:
            return float("inf")
        return self._began_at + self._interval - time.monotonic() if self._consumer.commits_on_revoke else 0

    def _begin(self) -> None:
        if self._recover_at is not None:
            raise RetryableError("this batch was polled before an abort")
        if self._began_at is None:
            self._began_at = time.monotonic()
            if self._transactional:
                self._producer.begin()

    def _subscribe(self) -> None:
        topics = self._lookout.topics or []
        self._consumer.subscribe(topics)
        self._subscription = topics
        log.info("subscribed", extra={"topics": topics})

    def _poll_consumer(self, timeout: float) -> Batch:
        try:
            batch = self._consumer.poll(timeout)
        finally:
            error, self._error_in_rebalance = self._error_in_rebalance, None
            if error:
                raise error
        return batch

    def _recover(self, not_before: float, timeout: float) -> None:
        if not self._lookout.reachable:
            self._lookout.wait_for_answer(timeout)
        elif (remaining := not_before - time.monotonic()) > 0:
            time.sleep(min(remaining, timeout))
        else:
            self._producer.abort()
            if self._subscription:
                with suppress(RetryableError):
                    self._poll_consumer(0)  # Serves rebalances, however long the trouble lasts.
                self._consumer.rewind()
            self._recover_at = None

    # The port's Listener. These run inside the client's poll, which an exception must not cross.

    def assigned(self, partitions: Collection[Partition]) -> None:
        self._joined = True
        if not self._consumer.commits_on_revoke:  # Such a client starts again from the committed offsets.
            self._give_up_work("the group rebalanced")
        self._report("assigned", partitions, logging.INFO)

    def revoked(self, partitions: Collection[Partition]) -> None:
        if not self._closed and not self._error_in_rebalance:
            try:
                self.commit()
            except Exception as error:
                self._error_in_rebalance = error
            self._give_up_work("partitions were revoked")
        self._report("revoked", partitions, logging.INFO)

    def lost(self, partitions: Collection[Partition]) -> None:
        self._joined = False
        self._give_up_work("partitions were lost")
        self._report("lost", partitions, logging.WARNING)

    def expired(self, partition: Partition, offsets: int) -> None:
        details = {"partition": str(partition), "offsets": offsets}
        log.error("retention deleted records before they were read", extra=details)
        self._on_event("expired", offsets)

    def _give_up_work(self, cause: str) -> None:
        if (self._unfinished or self._began_at is not None) and not self._error_in_rebalance:
            self._error_in_rebalance = RetryableError(f"{cause} before the work on them was committed")

    def _report(self, event: str, partitions: Collection[Partition], level: int) -> None:
        if partitions:
            log.log(level, f"partitions {event}", extra={"partitions": list(map(str, sorted(partitions)))})
            self._on_event(event, len(partitions))
