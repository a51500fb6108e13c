"""The journal and the snapshots together: all that Kafka knows of the models that learn."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec

from worker.broker.port import Batch, Broker, GapError, Partition, RetryableError, Span
from worker.broker.topics import read_range
from worker.engine.classifier import Classifier
from worker.errors import WorkerError
from worker.learning.entries import SWITCH_KEY, Action, Example, Recipe, Switch, examples_in, switches_in
from worker.learning.replay import Replay
from worker.learning.snapshots import Bookmark, Manifest, Snapshots, new_id, pack
from worker.settings.schema import Settings

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Progress = Callable[[str, float], None]

_RECORDS_A_STEP = 500  # Learning these takes a fraction of a second, after which a replica can stop.
_MANIFEST_BYTES = 600  # Beside the switch, which each manifest holds.
_ADVICE = "see Gaps in docs/live-learning.md"


class OvertakenError(Exception):
    """Another switch came first, so this one does not count."""


class Draft(NamedTuple):
    """A model built for a switch."""

    replay: Replay
    new_base: bytes | None = None  # Packed, if `replay.recipe.base` is not written yet.


@dataclass(frozen=True)
class View:
    """Kafka at one moment. No manifest in it is newer than its head."""

    head: Switch | None
    span: Span
    manifests: list[Manifest]

    @property
    def recipes(self) -> dict[str, Recipe]:
        return self.head.recipes if self.head else {}

    def recipe(self, classifier: str) -> Recipe:
        if classifier not in self.recipes:
            raise WorkerError(f"the journal has no model of {classifier} yet: start a worker, or publish one")
        return self.recipes[classifier]

    def snapshots_of(self, classifier: str, recipe: Recipe) -> list[Manifest]:
        """Those that this recipe leads to, unfinished ones too; the newest first."""
        own = (each for each in self.manifests if each.classifier == classifier)
        usable = (each for each in own if each.lineage == recipe.lineage(each.offset))
        return sorted(usable, key=lambda each: (each.offset, each.id), reverse=True)


def in_steps(batch: Batch) -> Iterator[Batch]:
    for start in range(0, len(batch), _RECORDS_A_STEP):
        rows = slice(start, start + _RECORDS_A_STEP)
        yield Batch(**{name: getattr(batch, name)[rows] for name in Batch.__dataclass_fields__})


class Store:
    """For one thread at a time. Its clients connect on first use, and again after `close`."""

    def __init__(self, settings: Settings, broker: Broker) -> None:
        self.journal = Partition(settings.journal_topic, 0)
        self.admin, self.reader, self.producer = broker.admin(), broker.reader(), broker.producer()
        self.snapshots = Snapshots(settings.snapshot_topic, self.admin, self.reader, self.producer)

    def close(self) -> None:
        for client in (self.producer, self.reader, self.admin):
            client.close()

    def span(self) -> Span:
        return self.admin.spans([self.journal])[self.journal]

    def read(self, start: int, end: int) -> Iterator[Batch]:
        for batch in read_range(self.reader, {self.journal: Span(start, end)}):
            yield from in_steps(batch)

    def examples(self, classifier: str, recipe: Recipe, end: int) -> Iterator[tuple[int, Example]]:
        """Those that the recipe takes, with their offsets."""
        for batch in self.read(recipe.since, end):
            yield from (entry for entry in examples_in(batch, classifier) if recipe.takes(entry[0]))

    def with_view(self, work: Callable[[View], Result]) -> Result:
        """Begins the work again whenever a switch gets in first, or deletes what the work was reading."""
        view = self.view()
        while True:
            try:
                return work(view)
            except OvertakenError:
                log.info("Another switch came first; starting again")
                view = self.view()
            except GapError:
                before, view = view, self.view()
                if (view.head, view.manifests) == (before.head, before.manifests):
                    raise

    def view(self) -> View:
        with suppress(GapError):  # A checkpoint may have deleted records between two of the reads.
            return self._view()
        return self._view()

    def _view(self) -> View:
        manifests = self.snapshots.manifests()
        span = self.span()
        bookmarks = (each.bookmark for each in manifests)
        bookmark = max(bookmarks, key=lambda each: each.offset, default=Bookmark())
        self.require(bookmark.offset, span)
        head = bookmark.head
        for batch in self.read(bookmark.offset, span.end):
            for _, switch in switches_in(batch):
                if switch.follows(head):
                    head = switch
        return View(head, span, manifests)

    def require(self, offset: int, span: Span) -> None:
        topic = self.journal.topic
        if offset < span.start:
            raise GapError(
                f"the journal {topic} has a gap: offsets {offset} to {span.start - 1} were deleted, "
                f"and no snapshot covers them; {_ADVICE}"
            )
        if offset > span.end:
            raise GapError(
                f"the journal {topic} has a gap: it ends at offset {span.end}, but had reached {offset}, "
                f"so it was cut short or created anew; {_ADVICE}"
            )

    def restore(self, view: View, classifier: str, recipe: Recipe, latest: int | None = None) -> Replay:
        """From the recipe's newest sound snapshot, or the newest that is not past the offset `latest`."""
        for manifest in view.snapshots_of(classifier, recipe):
            if manifest.span and (latest is None or manifest.offset <= latest):
                self.require(manifest.offset, view.span)
                with suppress(GapError):
                    if (model := self.snapshots.read(manifest)) is not None:
                        return Replay(classifier, recipe, model, manifest.offset)
                log.warning("Passing over a snapshot that is damaged or removed", extra={"id": manifest.id})
        raise GapError(f"{self.snapshots.topic} has no sound snapshot of {classifier}; {_ADVICE}")

    def build(self, view: View, classifier: str, recipe: Recipe, progress: Progress) -> Replay:
        return self.advance(self.restore(view, classifier, recipe), view.span.end, progress)

    def advance(self, replay: Replay, end: int, progress: Progress) -> Replay:
        start = replay.offset
        for batch in self.read(start, end):
            replay.apply(batch)
            progress(
                f"Replaying the journal for {replay.classifier}", (replay.offset - start) / (end - start)
            )
        replay.offset = end
        return replay

    def switch(self, view: View, action: Action, drafts: list[Draft]) -> Switch:
        """Makes these the fleet's models, or raises `OvertakenError` if the view is out of date by now."""
        switch = Switch(
            new_id(),
            view.head.id if view.head else None,
            action,
            view.recipes | {replay.classifier: replay.recipe for replay, _ in drafts},
            view.span.end,
            {replay.classifier: replay.model.fingerprint for replay, _ in drafts},
        )
        room = min(map(self.producer.size_limit, (self.journal.topic, self.snapshots.topic)))
        if len(msgspec.json.encode(switch)) + _MANIFEST_BYTES > room:
            raise WorkerError(
                "the list of dropped examples no longer fits in a record: raise max.message.bytes of "
                f"{self.journal.topic} and {self.snapshots.topic}, or make a checkpoint, which empties it"
            )
        wanted = [snapshot for draft in drafts for snapshot in _snapshots_for(draft, view)]
        writing = (self.snapshots.write(*each, lambda: self.view().head == view.head) for each in wanted)
        written = list(filter(None, writing))
        offset = self._append(view, switch) if len(written) == len(wanted) else None
        if offset is None:
            self.snapshots.remove(written)
            raise OvertakenError
        with suppress(RetryableError):  # It only helps to notice a journal that was replaced.
            bookmark = Bookmark(switch, offset + 1)
            self.snapshots.describe(msgspec.structs.replace(written[-1], bookmark=bookmark))
        return switch

    def _append(self, view: View, switch: Switch) -> int | None:
        """Its offset, or None if another won the place after the view's head."""
        try:
            self.producer.send(self.journal.topic, [SWITCH_KEY], [msgspec.json.encode(switch)], partition=0)
            self.producer.confirm()
            for batch in self.read(view.span.end, self.span().end):
                for offset, rival in switches_in(batch):
                    if rival.follows(view.head):
                        return offset if rival.id == switch.id else None
        except GapError:  # Only a checkpoint deletes, and that is a switch.
            return None
        except RetryableError as error:
            raise RetryableError(f"{error}; `model history` tells whether the switch was made") from None
        raise RetryableError(f"{self.journal.topic} does not show the switch yet; see `model history`")


def _snapshots_for(draft: Draft, view: View) -> Iterator[tuple[Manifest, bytes]]:
    replay, recipe = draft.replay, draft.replay.recipe
    manifest = describe(replay, view, pinned=True)
    if draft.new_base and replay.offset == recipe.since:
        yield msgspec.structs.replace(manifest, id=recipe.base), draft.new_base
        return
    if draft.new_base:
        base = {"offset": recipe.since, "lineage": recipe.lineage(recipe.since), "fingerprint": recipe.origin}
        yield msgspec.structs.replace(manifest, id=recipe.base, **base), draft.new_base
    yield manifest, pack(replay.model)


def describe(replay: Replay, view: View, pinned: bool) -> Manifest:
    lineage, bookmark = replay.recipe.lineage(replay.offset), Bookmark(view.head, view.span.end)
    return Manifest(
        new_id(), replay.classifier, replay.offset, lineage, replay.model.fingerprint, pinned, bookmark
    )


def first_drafts(view: View, models: Mapping[str, Classifier]) -> list[Draft]:
    """Bases that no feedback has gone into."""
    end = view.span.end
    return [
        Draft(Replay(name, Recipe(new_id(), end, model.fingerprint), model, end), pack(model))
        for name, model in models.items()
    ]
