"""Copies out of Kafka what a classifier has learned."""

from collections.abc import Iterator
from typing import Any

from worker.engine.classifier import Classifier
from worker.engine.lessons import digest_of
from worker.learning.entries import Example
from worker.learning.store import Progress, Store, View


def current_model(store: Store, name: str, from_base: bool, progress: Progress) -> Classifier:
    def work(view: View) -> Classifier:
        recipe = view.recipe(name)
        replay = store.restore(view, name, recipe, latest=recipe.since if from_base else None)
        return store.advance(replay, view.span.end, progress).model

    return store.with_view(work)


def current_examples(store: Store, name: str, with_repeats: bool) -> Iterator[dict[str, Any]]:
    """In the journal's order, as `train` and `learn` read them. Of an id's examples, only the latest."""
    view = store.view()
    recipe, end = view.recipe(name), view.span.end
    store.require(recipe.since, view.span)
    latest, as_lists = {}, False
    for offset, example in store.examples(name, recipe, end):
        as_lists |= len(example.labels) != 1
        if not with_repeats:
            latest[_identity(example)] = offset
    for offset, example in store.examples(name, recipe, end):
        if with_repeats or latest[_identity(example)] == offset:
            labels = {"labels": example.labels} if as_lists else {"label": example.labels[0]}
            yield {"id": example.id, "text": example.text, **labels, "source": example.source}


def _identity(example: Example) -> int:
    return digest_of(example.text.encode()) if example.id is None else digest_of(example.id.encode(), b"id")
