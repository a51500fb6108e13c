"""What the journal holds: examples, and switches that say which of them count."""

import hashlib
import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, Self, TypeVar

import msgspec

from worker.broker.port import Batch

log = logging.getLogger(__name__)
Entry = TypeVar("Entry")

SWITCH_KEY = b"switch"
Action = Literal["start", "publish", "rollback", "forget", "checkpoint"]


class Example(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    labels: list[str]
    source: str  # The feedback's topic:partition:offset.
    id: str | None = None


class Recipe(msgspec.Struct, frozen=True):
    """A model is its base, taught the journal's examples from `since` on, except the dropped."""

    base: str  # A snapshot's id.
    since: int
    origin: str  # The fingerprint of the file that was published last. A checkpoint keeps it.
    dropped: tuple[tuple[int, int], ...] = ()  # Ascending ranges of offsets that do not touch; ends excluded.

    def takes(self, offset: int) -> bool:
        before = bisect_right(self.dropped, offset, key=lambda span: span[0])
        return offset >= self.since and not (before and offset < self.dropped[before - 1][1])

    def without(self, ranges: Iterable[tuple[int, int]]) -> Self:
        merged: list[tuple[int, int]] = []
        for start, end in sorted([*self.dropped, *ranges]):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif start < end:
                merged.append((start, end))
        return msgspec.structs.replace(self, dropped=tuple(merged))

    def lineage(self, offset: int) -> str:
        """Equal for recipes that agree before this offset, and can therefore share a snapshot taken there."""
        earlier = [(start, min(end, offset)) for start, end in self.dropped if start < offset]
        return hashlib.sha256(msgspec.json.encode([self.base, earlier])).hexdigest()[:16]


class Switch(msgspec.Struct, frozen=True):
    """Sets the recipes of all classifiers. It counts only if its parent is the last switch that counted."""

    id: str
    parent: str | None
    action: Action
    recipes: dict[str, Recipe]
    through: int  # The journal's end when the new models were built. Later examples are learned on top.
    fingerprints: dict[str, str]  # Of the models that it changes, at `through`.

    def follows(self, head: "Switch | None") -> bool:
        return self.parent == (head.id if head else None)


_EXAMPLES, _SWITCHES = msgspec.json.Decoder(Example), msgspec.json.Decoder(Switch)


def example_key(classifier: str) -> bytes:
    return b"example:" + classifier.encode()


def examples_in(batch: Batch, classifier: str) -> Iterator[tuple[int, Example]]:
    return _decode(batch, example_key(classifier), _EXAMPLES)


def switches_in(batch: Batch) -> Iterator[tuple[int, Switch]]:
    return _decode(batch, SWITCH_KEY, _SWITCHES)


def _decode(batch: Batch, key: bytes, decoder: "msgspec.json.Decoder[Entry]") -> Iterator[tuple[int, Entry]]:
    """The entries under one key, with their offsets."""
    for offset, its_key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
        if its_key == key:
            try:
                yield offset, decoder.decode(value or b"")
            except (msgspec.DecodeError, UnicodeDecodeError):
                # Every replica skips it alike, where stopping would stop them all for good.
                log.error("Skipped a journal record that no worker wrote", extra={"offset": offset})
