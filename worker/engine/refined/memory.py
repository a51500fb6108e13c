"""A bounded sample of past examples, without their text. Rehearsing them keeps old labels alive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from worker.engine.compiled import I8, bounds_of
from worker.engine.method import Arrays, Labels
from worker.engine.modelfile import array, split
from worker.engine.refined.descent import SHARES, Examples
from worker.engine.refined.ngrams import Ngrams
from worker.engine.vectors import DIMENSIONS

MAX_EXAMPLES = 12_000
MAX_NGRAMS = 2_000_000
NO_SHARES = bytes(4 * SHARES)


@dataclass(slots=True, eq=False)
class Remembered:
    identity: int
    labels: Labels
    keys: bytes
    amounts: bytes
    meaning: bytes  # Empty in a model without word vectors.
    shares: bytes = NO_SHARES
    shelf: int = -1
    place: int = -1

    @classmethod
    def of(cls, identity: int, labels: Labels, ngrams: Ngrams, meanings: I8, text: int) -> "Remembered":
        start, end = ngrams.bounds[text : text + 2].tolist()
        keys, amounts = ngrams.keys[start:end], ngrams.amounts[start:end]
        return cls(identity, labels, keys.tobytes(), amounts.tobytes(), meanings[text : text + 1].tobytes())


def to_examples(remembered: Sequence[Remembered]) -> Examples:
    return Examples(
        np.frombuffer(bytearray().join([one.keys for one in remembered]), np.uint32),
        np.frombuffer(bytearray().join([one.amounts for one in remembered]), np.uint8),
        bounds_of([len(one.amounts) for one in remembered]),
        np.array([label for one in remembered for label in one.labels], np.int32),
        bounds_of([len(one.labels) for one in remembered]),
        np.frombuffer(bytearray().join([one.shares for one in remembered]), np.int32).reshape(-1, SHARES),
    )


def to_meanings(remembered: Sequence[Remembered]) -> I8:
    return np.frombuffer(bytearray().join([one.meaning for one in remembered]), np.int8).reshape(
        -1, DIMENSIONS
    )


class Memory:
    """One shelf for each label. When full, the fullest shelf gives way, so rare labels keep all they have."""

    def __init__(self) -> None:
        self.shelves: list[list[Remembered]] = []
        self.by_identity: dict[int, Remembered] = {}
        self.ngram_count = 0
        self.digest = 0

    def add(self, one: Remembered) -> None:
        self.shelves += [[] for _ in range(len(self.shelves), max(0, one.shelf, *one.labels) + 1)]
        if one.shelf < 0:
            one.shelf = min(one.labels, key=lambda label: len(self.shelves[label]), default=0)
        one.place = len(self.shelves[one.shelf])
        self.shelves[one.shelf].append(one)
        self.by_identity[one.identity] = one
        self.ngram_count += len(one.amounts)
        self.digest ^= one.identity

    def remove(self, one: Remembered) -> None:
        shelf = self.shelves[one.shelf]
        last = shelf.pop()
        if last is not one:
            shelf[one.place], last.place = last, one.place
        del self.by_identity[one.identity]
        self.ngram_count -= len(one.amounts)
        self.digest ^= one.identity

    def has_room_for(self, ngram_count: int) -> bool:
        return len(self.by_identity) < MAX_EXAMPLES and self.ngram_count + ngram_count <= MAX_NGRAMS

    def make_room_for(self, ngram_count: int, draw: int) -> None:
        while not self.has_room_for(ngram_count):
            fullest = max(self.shelves, key=len)
            self.remove(fullest[draw % len(fullest)])

    def everything(self) -> list[Remembered]:
        return [one for shelf in self.shelves for one in shelf]

    def copy(self) -> "Memory":
        twin = Memory()
        for one in self.everything():
            twin.add(replace(one))
        return twin

    def store(self, has_meanings: bool) -> Arrays:
        everything = self.everything()
        examples = to_examples(everything)
        arrays: Arrays = {
            "memory.identities": np.array([one.identity for one in everything], np.int64),
            "memory.shelves": np.array([one.shelf for one in everything], np.int32),
            "memory.keys": examples.keys,
            "memory.amounts": examples.amounts,
            "memory.sizes": np.diff(examples.bounds),
            "memory.labels": examples.labels,
            "memory.label_counts": np.diff(examples.label_bounds),
            "memory.shares": examples.shares.ravel(),
        }
        return arrays | ({"memory.meanings": to_meanings(everything).ravel()} if has_meanings else {})

    @classmethod
    def restore(cls, arrays: Arrays, label_count: int, has_meanings: bool) -> "Memory":
        sizes = array(arrays, "memory.sizes", np.int64)
        shares = array(arrays, "memory.shares", np.int32).reshape(-1, SHARES)
        keys = array(arrays, "memory.keys", np.uint32)
        labels = array(arrays, "memory.labels", np.int32, below=label_count)
        if ((shares & 0xFFFF) >= max(label_count, 1)).any() or not keys.all():
            raise ValueError("a remembered example is malformed")
        meanings = array(arrays, "memory.meanings", np.int8) if has_meanings else np.empty(0, np.int8)
        memory = cls()
        for identity, shelf, own_labels, own_keys, amounts, meaning, own_shares in zip(
            array(arrays, "memory.identities", np.int64).tolist(),
            array(arrays, "memory.shelves", np.int32, below=max(label_count, 1)).tolist(),
            split(labels, array(arrays, "memory.label_counts", np.int64)),
            split(keys, sizes),
            split(array(arrays, "memory.amounts", np.uint8), sizes),
            meanings.reshape(len(sizes), DIMENSIONS * has_meanings),
            shares,
            strict=True,
        ):
            parts = own_keys.tobytes(), amounts.tobytes(), meaning.tobytes(), own_shares.tobytes()
            if identity in memory.by_identity:
                raise ValueError("a remembered example is there twice")
            memory.add(Remembered(identity, tuple(own_labels.tolist()), *parts, shelf))
        return memory
