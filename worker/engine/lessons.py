"""Examples on their way to being learned: checked, and compared with the recent ones for repeats."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import ne
from typing import Literal, NamedTuple

import numpy as np

from worker.engine.characters import Rules
from worker.engine.labels import LabelSet, check_labels
from worker.engine.limits import REMEMBERED_IDS
from worker.engine.method import Arrays, Labels
from worker.engine.modelfile import array, split
from worker.engine.texts import Text, TextBatch, to_utf8
from worker.errors import UsageError

RUN = 8  # How many of the latest examples tell whether feedback is sorted.
LESSONS_A_TURN = 128  # Learning holds back `predict` for this many examples at a time.
BYTES_A_TURN = 1 << 20  # Cleaned text and its n-grams take many times the memory of the text.
NO_WORDS = "the text has no words to learn from"


class Lesson(NamedTuple):
    """What became of one example."""

    outcome: Literal["learned", "corrected", "repeat", "refused"]
    was_right: bool | None = None  # Whether the model's best guess, just before, was one of its labels.
    cause: str | None = None  # Why it was refused.


def digest_of(content: bytes, kind: bytes = b"text") -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8, person=kind).digest(), "little") >> 1


def have_words(texts: Sequence[Text], rules: Rules) -> list[bool]:
    """Of a text without words, cleaning leaves one space."""
    pieces = TextBatch(texts, shared=False).map(lambda piece: piece.sizes > 1, rules)
    worded: list[bool] = np.concatenate(pieces).tolist()
    return worded


class Checked(NamedTuple):
    text: bytes
    labels: list[str]
    identity: int
    digest: int  # Of the text.


def check_examples(
    texts: Sequence[Text],
    labels: Sequence[str | Sequence[str]],
    ids: Sequence[str | None],
    rules: Rules,
    known_labels: Sequence[str],
    multi_label: bool,
    strict: bool,
) -> list[Checked | Lesson]:
    """Each example made ready to learn, or its refusal. With `strict`, the first refusal is raised."""
    encoded: list[bytes | UsageError] = []
    for number, text in enumerate(texts):
        try:
            encoded.append(to_utf8(text, number))
        except UsageError as error:
            encoded.append(error)
    worded = have_words([text if isinstance(text, bytes) else b"" for text in encoded], rules)

    label_set = LabelSet(known_labels)
    checked: list[Checked | Lesson] = []
    for number, (data, given, name) in enumerate(zip(encoded, labels, ids, strict=True), 1):
        try:
            if isinstance(data, UsageError):
                raise data
            if not worded[number - 1]:
                checked.append(Lesson("refused", cause=NO_WORDS))
                continue
            names = check_labels(given, multi_label)
            label_set.add(names)
        except UsageError as error:
            if strict:
                raise UsageError(f"example {number}: {error}") from None
            checked.append(Lesson("refused", cause=str(error)))
        else:
            digest = digest_of(data)
            identity = digest if name is None else digest_of(to_utf8(str(name), number), b"id")
            checked.append(Checked(data, names, identity, digest))
    return checked


def in_turns(checked: Sequence[Checked | Lesson]) -> Iterator[Sequence[Checked | Lesson]]:
    """Runs of examples to learn at once. Where they are cut changes nothing in the model."""
    start = size = 0
    for end, one in enumerate(checked, 1):
        size += len(one.text) if isinstance(one, Checked) else 0
        if size >= BYTES_A_TURN or end in (start + LESSONS_A_TURN, len(checked)):
            yield checked[start:end]
            start, size = end, 0


class Seen(NamedTuple):
    text: int  # A digest.
    labels: Labels


class Window:
    def __init__(self) -> None:
        self.seen: OrderedDict[int, Seen] = OrderedDict()  # By identity, oldest first.
        self.digest = 0

    def record(self, identity: int, seen: Seen) -> None:
        if identity in self.seen:
            self._toggle(identity, self.seen.pop(identity))
        elif len(self.seen) >= REMEMBERED_IDS:
            self._toggle(*self.seen.popitem(last=False))
        self.seen[identity] = seen
        self._toggle(identity, seen)

    def seems_sorted(self) -> bool:
        """Whether the latest examples come label by label."""
        latest = [seen.labels for seen in islice(reversed(self.seen.values()), RUN)]
        return sum(map(ne, latest, latest[1:])) < 2

    def _toggle(self, identity: int, seen: Seen) -> None:
        value = identity * 3 + seen.text
        for label in seen.labels:
            value = value * (2 * label + 5) + 1
        self.digest ^= value & (1 << 64) - 1

    def copy(self) -> "Window":
        twin = Window()
        twin.seen, twin.digest = self.seen.copy(), self.digest
        return twin

    def store(self) -> Arrays:
        seen = list(self.seen.values())
        return {
            "window.identities": np.fromiter(self.seen, np.int64),
            "window.texts": np.array([one.text for one in seen], np.int64),
            "window.label_counts": np.array([len(one.labels) for one in seen], np.int64),
            "window.labels": np.array([label for one in seen for label in one.labels], np.int64),
        }

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int) -> "Window":
        window = cls()
        labels = array(arrays, "window.labels", np.int64, below=label_count)
        for identity, text, own in zip(
            array(arrays, "window.identities", np.int64).tolist(),
            array(arrays, "window.texts", np.int64).tolist(),
            split(labels, array(arrays, "window.label_counts", np.int64)),
            strict=True,
        ):
            window.record(identity, Seen(text, tuple(own.tolist())))
        return window
