"""Reads the dead-letter topic: to count its causes, and to send its records back."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from worker.broker.port import Admin, Batch, Broker, Partition, Producer, Record, Span
from worker.broker.topics import read_range
from worker.errors import WorkerError
from worker.messages.dead_letters import DeadLetter, original_headers
from worker.settings.schema import Settings


@dataclass
class CauseSummary:
    latest: DeadLetter
    latest_timestamp: int = -1
    count: int = 0
    pending: int = 0
    """Those that no replay has passed yet."""


@dataclass
class ReplayReport:
    sent: Counter[str] = field(default_factory=Counter)
    """By the topic that they went back to."""
    left: Counter[str] = field(default_factory=Counter)
    """By the reason why they could not go back."""


def summarise(settings: Settings, broker: Broker) -> list[CauseSummary]:
    """One summary for each cause and source topic, the most frequent first."""
    with closing(broker.admin()) as admin:
        spans = _spans(settings, admin)
        bookmarks = admin.committed(_bookmark_group(settings), spans)
    summaries: dict[tuple[str, str], CauseSummary] = {}
    for batch in _read(broker, spans):
        for record in batch:
            letter = DeadLetter.read(record) or DeadLetter("", -1, -1, "not_a_dead_letter", "", False)
            summary = summaries.setdefault((letter.cause, letter.topic), CauseSummary(letter))
            summary.count += 1
            summary.pending += record.offset >= bookmarks.get(Partition(record.topic, record.partition), 0)
            if record.timestamp >= summary.latest_timestamp:
                summary.latest, summary.latest_timestamp = letter, record.timestamp
    return sorted(summaries.values(), key=lambda summary: -summary.count)


def replay(
    settings: Settings, broker: Broker, from_start: bool = False, dry_run: bool = False
) -> ReplayReport:
    """Stops at the end that it sees now, so a record that fails again waits for the next replay."""
    report, group = ReplayReport(), _bookmark_group(settings)
    with closing(broker.admin()) as admin, closing(broker.producer()) as producer:
        spans = _spans(settings, admin)
        for partition, bookmark in ({} if from_start else admin.committed(group, spans)).items():
            start, end = spans[partition]
            # A bookmark past the end is from an earlier topic of the same name.
            spans[partition] = Span(bookmark if start < bookmark <= end else start, end)
        for batch in _read(broker, spans):
            for origin, records in _by_origin(settings, batch, report.left).items():
                too_large = 0 if dry_run else _send_back(producer, origin, records)
                report.sent += Counter({origin.topic: len(records) - too_large})
                report.left += Counter({f"too large for {origin.topic}": too_large})
            if not dry_run:
                producer.confirm()
                admin.set_committed(group, batch.next_offsets)
    return report


def _by_origin(settings: Settings, batch: Batch, left: Counter[str]) -> dict[Partition, list[Record]]:
    origins = defaultdict(list)
    for record in batch:
        letter = DeadLetter.read(record)
        if letter is None:
            left["not dead letters"] += 1
        elif letter.is_short:
            left["short dead letters, which hold only the original's position"] += 1
        elif not (settings.input.reads(letter.topic) or letter.topic == settings.feedback.topic):
            # Whoever can write a dead letter must not get to write to any topic with the worker's rights.
            left["from topics that these settings do not read"] += 1
        else:
            origins[Partition(letter.topic, letter.partition)].append(record)
    return origins


def _send_back(producer: Producer, origin: Partition, records: list[Record]) -> int:
    """To the partition that they came from, however their producer chose it. Counts the too large."""
    keys, values = [record.key for record in records], [record.value for record in records]
    headers = [original_headers(record) for record in records]
    return len(producer.send(origin.topic, keys, values, headers, origin.number))


def _spans(settings: Settings, admin: Admin) -> dict[Partition, Span]:
    topic = settings.output.dead_letters
    if not (partitions := admin.topics([topic]).get(topic)):
        raise WorkerError(
            f"the dead-letter topic {topic} does not exist; the worker creates it when it starts"
        )
    return admin.spans(partitions)


def _read(broker: Broker, spans: dict[Partition, Span]) -> Iterator[Batch]:
    with closing(broker.reader()) as reader:
        yield from read_range(reader, spans)


def _bookmark_group(settings: Settings) -> str:
    return f"{settings.kafka.group_id}.replay"
