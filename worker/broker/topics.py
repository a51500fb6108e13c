"""Jobs on whole topics, written once over the port."""

import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence

from worker.broker.port import Admin, Batch, BrokerError, NewTopic, Partition, Reader, RetryableError, Span

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30


def ensure_topics(admin: Admin, topics: Sequence[NewTopic]) -> None:
    """Create those that are missing, and wait until the cluster shows them."""
    present = admin.topics({topic.name for topic in topics})
    missing = {topic.name: topic for topic in topics if topic.name not in present}
    if not missing:
        return
    names = ", ".join(missing)
    try:
        admin.create_topics(list(missing.values()))
    except RetryableError:
        raise
    except BrokerError as error:
        raise BrokerError(f"these topics are missing and must be created: {names}; {error}") from None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while len(admin.topics(missing)) < len(missing):
        if time.monotonic() > deadline:
            raise RetryableError(f"the cluster does not show these new topics yet: {names}")
        time.sleep(0.05)
    log.info("created topics", extra={"topics": list(missing)})


def matching_topics(admin: Admin, pattern: str) -> list[str]:
    """Those whose whole name matches. Names that begin with two underscores are Kafka's own."""
    return sorted(
        name for name in admin.topics() if re.fullmatch(pattern, name) and not name.startswith("__")
    )


def read_range(reader: Reader, spans: Mapping[Partition, Span]) -> Iterator[Batch]:
    """The committed records inside the spans, and none that arrived later."""
    ends = {partition: span.end for partition, span in spans.items() if span.start < span.end}
    if not ends:
        return
    positions = {partition: spans[partition].start for partition in ends}
    reader.assign(positions)
    moved_at = time.monotonic()
    while any(positions[partition] < end for partition, end in ends.items()):
        batch = reader.poll(0.1)
        if any(offset > ends[partition] for partition, offset in batch.next_offsets.items()):
            batch = Batch.of([r for r in batch if r.offset < ends[Partition(r.topic, r.partition)]])
        if batch:
            yield batch
        before, positions = positions, reader.positions()
        if positions != before:
            moved_at = time.monotonic()
        elif time.monotonic() - moved_at > _PATIENCE_SECONDS:
            topics = ", ".join(sorted({partition.topic for partition in ends}))
            raise RetryableError(f"cannot read {topics}: nothing arrived for {_PATIENCE_SECONDS} s")
