"""The batch that every reader yields."""

from dataclasses import dataclass, field
from typing import Any

from worker.errors import WorkerError


class DataError(WorkerError):
    """A file cannot be read as data. The message names the file, the line and the cause."""


class Cell(str):
    """A label as a table holds it: the one string may list several."""

    __slots__ = ()


@dataclass
class Records:
    """Consecutive records of one file, by column. An unreadable one keeps its place, with no text."""

    source: str
    # A line number, or the path of a record that is a whole file.
    places: list[int | str] = field(default_factory=list)
    ids: list[Any] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    # For each record, the value of each label column, unchecked.
    labels: list[Any] = field(default_factory=list)
    problems: dict[int, str] = field(default_factory=dict)

    def add(self, place: int | str, record_id: Any, text: str, labels: Any) -> None:
        self.places.append(place)
        self.ids.append(record_id)
        self.texts.append(text)
        self.labels.append(labels)

    def add_unreadable(self, place: int | str, cause: str, record_id: Any = None) -> None:
        self.problems[len(self.texts)] = cause
        self.add(place, record_id, "", ())

    def where(self, index: int) -> str:
        place = self.places[index]
        return place if isinstance(place, str) else f"{self.source}, line {place}"

    def problem(self, index: int) -> str:
        return f"{self.where(index)}: {self.problems[index]}"
