"""Which labels a model will have once the learner has reached the journal's present end.

Replicas add labels at the same time, so only the journal's order tells who got the last places. The learner
may be minutes behind, but following the labels alone is quick.
"""

import time
from contextlib import suppress
from dataclasses import dataclass

from worker.broker.port import GapError, RetryableError
from worker.engine.classifier import Classifier
from worker.engine.labels import LabelSet
from worker.errors import UsageError
from worker.learning.entries import examples_in, switches_in
from worker.learning.replica import Replica
from worker.learning.store import Store

_USUAL_DELAY_SECONDS = 0.1
_SWITCH_PATIENCE_SECONDS = 10


@dataclass
class _Outlook:
    model: Classifier  # A switch replaces the object.
    labels: LabelSet
    offset: int


class Lookahead:
    def __init__(self, store: Store, replica: Replica) -> None:
        self._store, self._replica = store, replica
        self._outlooks: dict[str, _Outlook] = {}

    def labels_so_far(self, classifier: str) -> tuple[str, ...]:
        """Those known to have a place, without asking Kafka."""
        return self._outlook(classifier).labels.names

    def labels_at_end(self, classifier: str) -> tuple[str, ...]:
        end = self._store.span().end
        self._wait_for(end, _USUAL_DELAY_SECONDS)  # Then there is nothing left to read.
        while True:
            outlook = self._outlook(classifier)
            blocked_until = self._read_on(classifier, outlook, end)
            if blocked_until is None:
                return outlook.labels.names
            if not self._wait_for(blocked_until, _SWITCH_PATIENCE_SECONDS):
                raise RetryableError("feedback with a new label waits for this replica to reach a switch")

    def _wait_for(self, offset: int, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._replica.settled < offset and time.monotonic() < deadline:
            time.sleep(0.002)
        return self._replica.settled >= offset

    def _outlook(self, classifier: str) -> _Outlook:
        # The offset comes first: going over an example for the second time changes nothing.
        offset, model = self._replica.settled, self._replica.model(classifier)
        outlook = self._outlooks.get(classifier)
        if not outlook or outlook.model is not model or outlook.offset < offset:
            outlook = self._outlooks[classifier] = _Outlook(model, LabelSet(model.labels), offset)
        return outlook

    def _read_on(self, classifier: str, outlook: _Outlook, end: int) -> int | None:
        """None at the end. Past a switch only the learner can see: then, the offset that it must reach."""
        if outlook.offset >= end:
            return None
        try:
            for batch in self._store.read(outlook.offset, end):
                for offset, switch in switches_in(batch):
                    if classifier in switch.fingerprints:
                        return offset + 1
                for _, example in examples_in(batch, classifier):
                    with suppress(UsageError):
                        outlook.labels.add(example.labels)
                outlook.offset = batch.offsets[-1] + 1
        except GapError:
            return self._store.span().start
        finally:
            self._store.reader.assign({})  # Or it would go on fetching the journal.
        return None
