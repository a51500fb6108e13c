"""Routine snapshots, which spare a new replica most of the journal."""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace

from worker.broker.port import Broker
from worker.errors import WorkerError
from worker.learning.replay import Replay
from worker.learning.snapshots import Manifest, pack
from worker.learning.store import Store, View, describe
from worker.settings.schema import Settings

log = logging.getLogger(__name__)

KEPT = 2  # The older one lets a rollback of recent feedback start near its target.
_WORK_PER_SNAPSHOT = 4  # During a flood, a snapshot is under way for at most a quarter of the time.
_RETRY_SECONDS = 30
_JITTER_SECONDS = 1.0


def superseded(view: View) -> list[Manifest]:
    """The routine snapshots that no replica will want again."""
    wanted = set()
    for classifier, recipe in view.recipes.items():
        finished = 0
        for manifest in view.snapshots_of(classifier, recipe):
            if finished < KEPT:
                wanted.add(manifest.id)
                finished += manifest.span is not None
    return [each for each in view.manifests if not (each.pinned or each.is_under_way or each.id in wanted)]


class Saver:
    """Any replica may write a snapshot. Each waits a random moment, and yields to one that has begun."""

    def __init__(
        self, settings: Settings, broker: Broker, stop: threading.Event, report: Callable[[bool], None]
    ) -> None:
        self._settings, self._broker, self._stop, self._report = settings, broker, stop, report
        self._unsaved: Counter[str] = Counter()
        self._first_unsaved: dict[str, tuple[int, float]] = {}  # Its offset, and when it was learned.
        self._thread: threading.Thread | None = None
        self._rested_at = self._retry_at = 0.0

    def note(self, classifier: str, offsets: Collection[int]) -> None:
        """The model has learned the examples at these offsets."""
        self._unsaved[classifier] += len(offsets)
        self._first_unsaved.setdefault(classifier, (min(offsets), time.monotonic()))

    def reset(self, classifier: str) -> None:
        self._unsaved.pop(classifier, None)
        self._first_unsaved.pop(classifier, None)

    def consider(self, replay: Replay, idle: bool) -> None:
        """Call between lessons: the model is copied here, and written on another thread."""
        name, now, policy = replay.classifier, time.monotonic(), self._settings.feedback
        if name not in self._first_unsaved or (self._thread and self._thread.is_alive()):
            return
        first, learned_at = self._first_unsaved[name]
        is_due = (
            self._unsaved[name] >= policy.snapshot_examples or now >= learned_at + policy.snapshot_seconds
        )
        if is_due and now >= self._retry_at and (idle or now >= self._rested_at):
            self.reset(name)
            frozen = replace(replay, model=replay.model.copy())
            self._thread = threading.Thread(
                target=self._save, args=(frozen, first), name="saver", daemon=True
            )
            self._thread.start()

    def join(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _save(self, replay: Replay, first: int) -> None:
        if self._stop.wait(random.uniform(0, _JITTER_SECONDS)):
            return
        started = time.monotonic()
        try:
            with closing(Store(self._settings, self._broker)) as store:
                self._write(store, replay, good_enough=(first + replay.offset) // 2 + 1)
        except Exception as error:
            unforeseen = not isinstance(error, WorkerError)
            details = {"classifier": replay.classifier}
            log.error("Could not write a snapshot: %s", error, extra=details, exc_info=unforeseen)
            self._report(False)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._first_unsaved[replay.classifier] = first, float("-inf")
        self._rested_at = started + (time.monotonic() - started) * _WORK_PER_SNAPSHOT

    def _write(self, store: Store, replay: Replay, good_enough: int) -> None:
        name, view = replay.classifier, store.view()
        rivals = (each for each in view.snapshots_of(name, replay.recipe) if each.span or each.is_under_way)
        if view.recipes.get(name) != replay.recipe or any(each.offset >= good_enough for each in rivals):
            return

        def is_current() -> bool:
            """After a switch, this model may hold what `forget` has removed."""
            return store.view().recipes.get(name) == replay.recipe

        data = pack(replay.model)
        if store.snapshots.write(describe(replay, view, pinned=False), data, is_current):
            store.snapshots.remove(superseded(store.view()))
            log.info(
                "Wrote a snapshot", extra={"classifier": name, "offset": replay.offset, "bytes": len(data)}
            )
            self._report(True)
