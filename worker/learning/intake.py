"""Takes feedback into the journal, on the thread of the worker's loop."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec

from worker.broker.port import Batch, Broker
from worker.engine.classifier import Classifier
from worker.engine.labels import label_key
from worker.engine.lessons import NO_WORDS, have_words
from worker.engine.limits import MAX_LABELS
from worker.learning.entries import Example, example_key
from worker.learning.feedback import read_feedback
from worker.learning.lookahead import Lookahead
from worker.learning.replica import Replica
from worker.learning.store import Store
from worker.messages.causes import Cause, RecordError
from worker.settings.schema import Settings

Rows = dict[int, Example]
Refusals = Iterator[tuple[int, RecordError]]

_NO_WORDS = RecordError(Cause.FEEDBACK_REFUSED, NO_WORDS)
_NO_ROOM = RecordError(Cause.FEEDBACK_REFUSED, f"a new label would pass the limit of {MAX_LABELS:,} labels")


class Intake:
    """Appends stay outside transactions: a dead worker's open one would stall every reader of the journal."""

    def __init__(self, settings: Settings, broker: Broker, replica: Replica) -> None:
        self._learners, self._replica = settings.learners, replica
        self._store = Store(settings, broker)
        self._lookahead = Lookahead(self._store, replica)

    def submit(self, batch: Batch) -> dict[int, RecordError]:
        """Queues the good feedback, and returns the rows to dead-letter. May raise `RetryableError`."""
        models = {name: self._replica.model(name) for name in self._learners}
        examples: dict[str, Rows] = defaultdict(dict)
        refusals = {}
        records = zip(batch.values, batch.topics, batch.partitions, batch.offsets, strict=True)
        for row, (value, topic, partition, offset) in enumerate(records):
            try:
                name, example = read_feedback(value, f"{topic}:{partition}:{offset}", models)
                examples[name][row] = example
            except RecordError as error:
                refusals[row] = error
        for name, rows in examples.items():
            refusals.update(self._journal(name, models[name], rows))
        return dict(sorted(refusals.items()))

    def confirm(self) -> None:
        """Call before the group's offsets are committed."""
        self._store.producer.confirm()

    def abort(self) -> None:
        self._store.producer.abort()

    def close(self) -> None:
        self._store.close()

    def _journal(self, name: str, model: Classifier, rows: Rows) -> Refusals:
        worded = have_words([example.text for example in rows.values()], model.rules)
        wordless = [row for row, has_words in zip(rows, worded, strict=True) if not has_words]
        yield from _take_out(rows, wordless, _NO_WORDS)
        labels = self._lookahead.labels_so_far(name)
        new_labels = _new_labels(rows, labels)
        yield from _take_out(rows, _without_room(new_labels, labels), _NO_ROOM)

        producer, topic = self._store.producer, self._store.journal.topic
        values = list(map(msgspec.json.encode, rows.values()))
        if left_out := producer.send(topic, [example_key(name)] * len(rows), values, partition=0):
            limit, numbers = producer.size_limit(topic), list(rows)
            error = RecordError(
                Cause.TOO_LARGE, f"{topic} takes {limit:,} bytes; raise its max.message.bytes"
            )
            yield from _take_out(rows, [numbers[place] for place in left_out], error)

        # Settled before the commit, so that the dead letter has the same guarantee as any other.
        if new_labels.keys() & rows.keys():
            producer.confirm()
            labels = self._lookahead.labels_at_end(name)
            yield from _take_out(rows, _without_room(_new_labels(rows, labels), labels), _NO_ROOM)


def _new_labels(rows: Rows, labels: Collection[str]) -> dict[int, int]:
    """For each row that has labels beyond these, how many."""
    used = {label for example in rows.values() for label in example.labels}.difference(labels)
    known = set(map(label_key, labels)) if used else set()
    new = {label for label in used if label_key(label) not in known}
    return {row: count for row, one in rows.items() if (count := len(new.intersection(one.labels)))}


def _without_room(new_labels: dict[int, int], labels: Collection[str]) -> list[int]:
    return [row for row, count in new_labels.items() if len(labels) + count > MAX_LABELS]


def _take_out(rows: Rows, refused: list[int], error: RecordError) -> Refusals:
    for row in refused:
        del rows[row]
        yield row, error
