"""Publish, rollback, forget and checkpoint: each builds models and appends a switch to them."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from worker.engine.classifier import Classifier
from worker.engine.lessons import digest_of
from worker.errors import ModelError, WorkerError
from worker.learning.entries import Recipe, Switch
from worker.learning.history import History
from worker.learning.replay import Replay
from worker.learning.saver import superseded
from worker.learning.snapshots import new_id, pack
from worker.learning.store import Draft, Progress, Store, View, first_drafts
from worker.learning.topics import check_erasable


@dataclass
class Outcome:
    switch: Switch
    notes: list[str] = field(default_factory=list)


def publish(store: Store, name: str, base: Classifier, keep_feedback: bool, progress: Progress) -> Outcome:
    if not base.learner_known:
        raise ModelError("the model needs a learner that this release lacks; publish it with its own release")

    def work(view: View) -> Outcome:
        old = view.recipes.get(name)
        if not (old and keep_feedback):
            return Outcome(store.switch(view, "publish", first_drafts(view, {name: base})))
        recipe = Recipe(new_id(), old.since, base.fingerprint, old.dropped)
        store.require(recipe.since, view.span)
        replay = store.advance(Replay(name, recipe, base.copy(), recipe.since), view.span.end, progress)
        outcome = Outcome(store.switch(view, "publish", [Draft(replay, pack(base))]))
        if replay.refused:
            outcome.notes.append(
                f"The new base refused {replay.refused:,} of the journal's examples: they have no words "
                "for it, a list of labels where it takes one, or a label past the limit."
            )
        if any(each.id == old.base and each.fingerprint != old.origin for each in view.manifests):
            outcome.notes.append(
                "Feedback from before the last checkpoint is only in the old base, so the new model lacks "
                "it. `model rollback` brings the old base back."
            )
        return outcome

    return store.with_view(work)


def roll_back(store: Store, name: str, target: str | int, keep_feedback: bool, progress: Progress) -> Outcome:
    """`target` is a point as `History.point` takes it, or the number of examples to take back."""

    def work(view: View) -> Outcome:
        current, history = view.recipe(name), History(store, view, name)
        point = history.before_last(target) if isinstance(target, int) else history.point(target, progress)
        recipe = point.recipe if keep_feedback else point.recipe.without([(point.offset, view.span.end)])
        if recipe == current:
            raise WorkerError(f"there is nothing to take back after offset {point.offset}")
        outcome = Outcome(store.switch(view, "rollback", [Draft(store.build(view, name, recipe, progress))]))
        outcome.notes += [
            f"This also undoes the forget at offset {step.offset}. Run it again to keep those examples out."
            for step in history.steps
            if step.switch.action == "forget" and step.offset >= point.offset and isinstance(target, str)
        ]
        return outcome

    return store.with_view(work)


def forget(store: Store, classifier: str | None, ids: Collection[str], progress: Progress) -> Outcome:
    """For one classifier or all. An id is the feedback's own, or its `topic:partition:offset`."""
    wanted = {each.strip() for each in ids}

    def work(view: View) -> Outcome:
        drafts, found, count = [], set[str](), 0
        for name in [classifier] if classifier else view.recipes:
            offsets, matched = _offsets_of(store, view, name, wanted)
            found, count = found | matched, count + len(offsets)
            if offsets:
                recipe = view.recipe(name).without((offset, offset + 1) for offset in offsets)
                drafts.append(Draft(store.build(view, name, recipe, progress)))
        unknown = sorted(wanted - found)
        listed = ", ".join(unknown[:10]) + f" and {len(unknown) - 10:,} more" * (len(unknown) > 10)
        absence = (
            f"no example in use has the id {listed}. It may be dropped already, still wait in the feedback "
            "topic, or have become part of the base at a checkpoint"
        )
        if not drafts:
            raise WorkerError(absence)
        notes = [f"Dropped {count:,} of the journal's examples. `model checkpoint` erases their text."]
        return Outcome(store.switch(view, "forget", drafts), notes + [f"But {absence}."] * bool(unknown))

    return store.with_view(work)


def _offsets_of(store: Store, view: View, name: str, wanted: set[str]) -> tuple[set[int], set[str]]:
    """Of the examples to drop; and the ids that matched."""
    recipe, end = view.recipe(name), view.span.end
    offsets, matched, texts = set(), set(), set()
    for offset, example in store.examples(name, recipe, end):
        if hits := wanted.intersection((example.id, example.source)):
            offsets.add(offset)
            matched |= hits
            if example.id is None:
                texts.add(digest_of(example.text.encode()))
    if texts:  # A copy without an id was skipped as a repeat, and would now be learned in its place.
        for offset, example in store.examples(name, recipe, end):
            if example.id is None and digest_of(example.text.encode()) in texts:
                offsets.add(offset)
    return offsets, matched


def checkpoint(store: Store, progress: Progress) -> Outcome:
    """For all classifiers at once, since they share the journal."""
    for topic in (store.journal.topic, store.snapshots.topic):
        check_erasable(store.admin, topic)

    def work(view: View) -> Outcome:
        if not view.recipes:
            raise WorkerError(f"{store.journal.topic} has no model yet")
        drafts, end = [], view.span.end
        for name, old in view.recipes.items():
            model = store.build(view, name, old, progress).model
            drafts.append(Draft(Replay(name, Recipe(new_id(), end, old.origin), model, end), pack(model)))
        # One that was begun before a forget must be finished, so that it is deleted whole.
        while any(
            each.is_under_way and each.bookmark.head != view.head for each in store.snapshots.manifests()
        ):
            progress("Waiting for a snapshot that is being written", 1)
            time.sleep(0.2)
        # Whatever a later switch needs is written after these, so deleting up to here is safe at any time.
        cuts = {partition: span.end for partition, span in store.snapshots.spans().items()}
        switch = store.switch(view, "checkpoint", drafts)
        for partition, cut in {store.journal: end, **cuts}.items():
            store.admin.delete_records(partition, cut)
        return Outcome(switch, [f"Deleted the journal before offset {end}, and all older snapshots."])

    outcome = store.with_view(work)
    store.snapshots.remove(superseded(store.view()))
    return outcome
