"""The journal as a story: what happened when, and the points that a rollback can return to."""

import re
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from worker.engine.limits import REMEMBERED_IDS
from worker.errors import UsageError, WorkerError
from worker.learning.entries import Recipe, Switch, examples_in, switches_in
from worker.learning.store import Progress, Store, View

_PAUSE_MS = 60_000  # Feedback after a longer pause begins a new run.
_REACH = "a rollback reaches back to the last checkpoint; see `model history`"


class Step(NamedTuple):
    """A switch that counted."""

    offset: int
    timestamp: int
    switch: Switch


class Point(NamedTuple):
    """The model that a recipe gives just before an offset."""

    recipe: Recipe
    offset: int


@dataclass
class Run:
    """Feedback that came together."""

    offset: int
    timestamp: int
    examples: int = 0
    dropped: int = 0
    labels: Counter[str] = field(default_factory=Counter)


class History:
    """Of one classifier, since its start or the last checkpoint."""

    def __init__(self, store: Store, view: View, classifier: str) -> None:
        self._store, self._view, self._classifier = store, view, classifier
        self._recipe = view.recipe(classifier)
        self.steps = [step for step in self._chain() if classifier in step.switch.fingerprints]
        # Where records were deleted by hand, the switches among them are gone.
        self._start = max(view.span.start, self._recipe_of(self.steps[0]).since if self.steps else 0)

    def events(self) -> Iterator[Step | Run]:
        """Oldest first."""
        waiting, run, latest = self.steps[::-1], None, 0
        for batch in self._store.read(self._start, self._view.span.end):
            timestamps = dict(zip(batch.offsets, batch.timestamps, strict=True))
            for offset, example in examples_in(batch, self._classifier):
                is_after_switch = bool(waiting) and waiting[-1].offset < offset
                if run and (is_after_switch or timestamps[offset] > latest + _PAUSE_MS):
                    yield run
                    run = None
                while waiting and waiting[-1].offset < offset:
                    yield waiting.pop()
                run, latest = run or Run(offset, timestamps[offset]), timestamps[offset]
                run.examples += 1
                run.dropped += not self._recipe.takes(offset)
                run.labels.update(example.labels)
        yield from filter(None, [run, *reversed(waiting)])

    def point(self, name: str, progress: Progress) -> Point:
        """By a fingerprint, an offset or a time."""
        if re.fullmatch(r"[0-9a-f]{12}", name := name.strip(), re.IGNORECASE):
            return self._point_with(name.lower(), progress)
        is_offset = re.fullmatch(r"[0-9]{1,18}", name)
        offset = int(name) if is_offset else self._offset_at(_milliseconds(name))
        end = self._view.span.end
        if not self._start <= offset <= end:
            raise UsageError(f"offset {offset} is outside {self._start} to {end}: {_REACH}")
        earlier = [step for step in self.steps if step.offset < offset] or self.steps[:1]
        return Point(self._recipe_of(earlier[-1]) if earlier else self._recipe, offset)

    def before_last(self, count: int) -> Point:
        """Before the latest examples that count. A record that a crash had journaled twice is one."""
        firsts: OrderedDict[tuple[str, int], int] = OrderedDict()
        for offset, example in self._store.examples(self._classifier, self._recipe, self._view.span.end):
            # With the text, because a feedback topic that is created anew repeats its offsets.
            firsts.setdefault((example.source, hash(example.text)), offset)
            if len(firsts) > count + REMEMBERED_IDS:
                firsts.popitem(last=False)
        if len(firsts) < count:
            raise UsageError(f"only {len(firsts):,} examples can be taken back: {_REACH}")
        return Point(self._recipe, list(firsts.values())[-count])

    def _recipe_of(self, step: Step) -> Recipe:
        return step.switch.recipes[self._classifier]

    def _chain(self) -> list[Step]:
        found: dict[str | None, Step] = {}
        for batch in self._store.read(*self._view.span):
            for offset, switch in switches_in(batch):
                timestamp = batch.timestamps[batch.offsets.index(offset)]
                found.setdefault(switch.id, Step(offset, timestamp, switch))
        chain, step = [], found.get(self._view.head.id) if self._view.head else None
        while step:
            chain.append(step)
            step = None if step.switch.action == "checkpoint" else found.get(step.switch.parent)
        return chain[::-1]

    def _offset_at(self, milliseconds: float) -> int:
        for batch in self._store.read(self._start, self._view.span.end):
            for offset, timestamp in zip(batch.offsets, batch.timestamps, strict=True):
                if timestamp >= milliseconds:
                    if offset == self._start:
                        raise UsageError(f"the journal begins after that time: {_REACH}")
                    return offset
        return self._view.span.end

    def _point_with(self, fingerprint: str, progress: Progress) -> Point:
        """Goes through the models that the fleet has had, example by example, the latest stretches first."""
        store, view, name = self._store, self._view, self._classifier
        ends = [*(step.offset for step in self.steps[1:]), view.span.end]
        stretches = []
        for step, end in zip(self.steps, ends, strict=False):
            recipe, through = self._recipe_of(step), step.switch.through
            if step.switch.fingerprints[name] == fingerprint:
                return Point(recipe, through)
            saved = {each.offset for each in view.snapshots_of(name, recipe) if each.span}
            starts = sorted({through} | {offset for offset in saved if through < offset < end})
            stretches += [(recipe, *bounds) for bounds in zip(starts, [*starts[1:], end], strict=True)]
        for recipe, start, end in reversed(stretches):
            replay = store.restore(view, name, recipe, latest=start)
            for batch in store.read(replay.offset, end):
                progress("Looking for the fingerprint", 1 - (end - batch.offsets[0]) / (end - replay.offset))
                for offset, example in replay.pending(batch).items():
                    replay.learn([example])
                    if replay.model.fingerprint == fingerprint:
                        return Point(recipe, offset + 1)
        raise WorkerError(f"{name} has not had the fingerprint {fingerprint}: {_REACH}")


def _milliseconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(
            f"{text!r} is no offset, fingerprint or time; a time is written like 2026-05-31T14:30Z"
        ) from None
    if moment.tzinfo is None:
        raise UsageError(f"give the time zone of {text}, as in 2026-05-31T14:30Z or 2026-05-31T16:30+02:00")
    return moment.timestamp() * 1000
