"""Follows the journal on a thread of its own, and keeps this replica's models in step with all others."""

import logging
import threading
from collections.abc import Mapping
from contextlib import closing
from typing import Protocol

from worker.broker.port import Batch, Broker, GapError, RetryableError
from worker.broker.waiting import patiently
from worker.engine.classifier import Classifier
from worker.engine.lessons import Lesson
from worker.errors import ModelError
from worker.learning.entries import SWITCH_KEY
from worker.learning.replay import Replay
from worker.learning.saver import Saver
from worker.learning.store import Store, View, first_drafts, in_steps
from worker.settings.schema import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CLOSE_SECONDS = 3


class Observer(Protocol):
    """Called from the replica's threads."""

    def lessons(self, classifier: str, lessons: list[Lesson]) -> None: ...

    def snapshot(self, written: bool) -> None: ...


class Replica:
    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        bases: Mapping[str, Classifier],
        observer: Observer,
    ) -> None:
        """`bases` are the configured models. Each counts only while the journal has none by its name."""
        self._settings, self._broker, self._observer = settings, broker, observer
        self._bases = dict(bases)
        self._replays: dict[str, Replay] = {}
        self._stop = threading.Event()
        self._saver = Saver(settings, broker, self._stop, observer.snapshot)
        self._thread = threading.Thread(target=self._run, name="replica", daemon=True)
        self._failure: Exception | None = None
        self._end = 0
        self.offset = 0
        """The journal's next offset to apply."""
        self.settled = 0
        """Like `offset`, but it stays behind while a switch's model is being made ready."""
        self.caught_up = False
        """Whether the journal has been read to the end that it had at the start."""
        self.stopped: frozenset[str] = frozenset()
        """Classifiers whose model this release cannot teach."""

    @property
    def lag(self) -> int:
        return max(self._end - self.offset, 0)

    def model(self, classifier: str) -> Classifier:
        replay = self._replays.get(classifier)
        return replay.model if replay else self._bases[classifier]

    def start(self) -> None:
        self._thread.start()

    def raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)
        self._saver.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            with closing(Store(self._settings, self._broker)) as self._store:
                while not self._stop.is_set():
                    patiently(self._catch_up, "reading the journal", self._stop)
                    try:
                        self._follow()
                    except (GapError, RetryableError) as error:
                        log.warning("Lost the place in the journal: %s", error)
        except Exception as error:
            if not self._stop.is_set():
                self._failure = error

    def _catch_up(self) -> None:
        # Idle clients still cost CPU. They open again when they are needed.
        with closing(self._store.admin), closing(self._store.producer):
            if not self.caught_up:
                self._store.with_view(self._offer_bases)
            self._store.with_view(self._adopt)

    def _offer_bases(self, view: View) -> None:
        if missing := {name: base for name, base in self._bases.items() if name not in view.recipes}:
            self._store.switch(view, "start", first_drafts(view, missing))

    def _adopt(self, view: View) -> None:
        """Brings every model to the view's end. A replaced one serves until its successor is there."""
        store, end = self._store, view.span.end
        store.require(max(self.offset, view.span.start), view.span)
        self._end = end
        replays = {name: self._resume(view, name) for name in self._bases}
        learning = [replay for name, replay in replays.items() if name not in self.stopped]
        start = min((replay.offset for replay in learning), default=end)
        self.offset = max(self.offset, start)
        for batch in store.read(start, end):
            if self._stop.is_set():
                return
            self._apply(learning, batch)
        for name, replay in replays.items():
            replay.offset = end
            if replay is not self._replays.get(name):
                self._announce(replay)
        self._replays = replays
        self.offset = self.settled = end
        self.caught_up = True

    def _resume(self, view: View, name: str) -> Replay:
        if name not in view.recipes:
            raise GapError(f"the journal {self._store.journal.topic} was created anew, and has lost {name}")
        held, recipe = self._replays.get(name), view.recipes[name]
        if held and held.recipe == recipe and held.offset >= view.span.start:
            return held
        self._saver.reset(name)
        try:
            replay = self._store.restore(view, name, recipe)
        except ModelError as error:
            if not held:
                raise
            self._stop_learning(name, str(error))
            return Replay(name, recipe, held.model, view.span.end)
        if replay.model.learner_known:
            self.stopped -= {name}
        else:
            self._stop_learning(name, "the model needs a learner that this release lacks; upgrade")
        return replay

    def _stop_learning(self, name: str, cause: str) -> None:
        self.stopped |= {name}
        log.error("Stopped learning: %s", cause, extra={"classifier": name})

    def _announce(self, replay: Replay) -> None:
        name, model, base = replay.classifier, replay.model, self._bases[replay.classifier]
        model.predict(["Compile any new kernel here, not in the loop."])
        details = {"classifier": name, "fingerprint": model.fingerprint, "offset": replay.offset}
        log.info("Took a model from the journal", extra=details)
        if self.caught_up:
            return
        if model.learner_known:  # The first correction must not wait for the compiler either.
            Classifier.empty(model.method, model.multi_label).learn(["one\ntext", "another"], ["a", "b"])
        own = self._settings.classifiers[name]
        if own.model or own.examples:
            if base.fingerprint != replay.recipe.origin:
                source, argument = own.model or "these examples", own.model or "--from-settings"
                log.warning(
                    f"The journal's model is used, and it does not come from {source}. "
                    f"To change that, run: ngram-worker model publish {argument} --classifier {name}"
                )
        elif (base.method, base.multi_label) != (model.method, model.multi_label):
            log.warning(
                "The journal's model is used, and its method or multi_label differs from the settings. "
                f"To change that, run: ngram-worker model publish --empty --classifier {name}"
            )

    def _follow(self) -> None:
        """Returns at a switch, whether it counts or not: `_catch_up` sorts that out."""
        reader, journal = self._store.reader, self._store.journal
        learning = [replay for name, replay in self._replays.items() if name not in self.stopped]
        reader.assign({journal: self.offset})
        while not self._stop.is_set():
            batch = reader.poll(_POLL_SECONDS)
            self._end = (batch.offsets[-1] + 1 if batch else self.offset) + reader.lag().get(journal, 0)
            for step in in_steps(batch):
                if SWITCH_KEY in step.keys or self._stop.is_set():
                    return
                self._apply(learning, step)
                self.settled = self.offset
            for replay in learning:
                self._saver.consider(replay, idle=not batch)

    def _apply(self, replays: list[Replay], batch: Batch) -> None:
        for replay in replays:
            name, lessons = replay.classifier, replay.apply(batch)
            if not lessons:
                continue
            self._saver.note(name, lessons.keys())
            # After a switch, some are learned for the second time.
            fresh = {offset: lesson for offset, lesson in lessons.items() if offset >= self.offset}
            self._observer.lessons(name, list(fresh.values()))
            if refused := [offset for offset, lesson in fresh.items() if lesson.outcome == "refused"]:
                details = {"classifier": name, "count": len(refused), "offset": refused[0]}
                log.warning("The model refused examples in the journal", extra=details)
        self.offset = max(self.offset, batch.offsets[-1] + 1)
