"""Labelled files to examples for training, learning and evaluation."""

import ast
import logging
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worker.datasets.formats import read_records
from worker.datasets.layout import Layout
from worker.datasets.records import Cell, DataError
from worker.datasets.sources import source_name
from worker.engine.labels import check_label, label_key
from worker.engine.limits import MAX_LABELS
from worker.errors import UsageError

log = logging.getLogger(__name__)

_USUAL_SEPARATOR = re.compile(r"[,;|\n]")
_QUOTED_LIST = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)
_ROWS_NAMED = 5
_NEEDS_MULTI_LABEL = "which takes a model trained with --multi-label"


@dataclass
class Examples:
    """Labelled texts in file order, by column."""

    texts: list[str] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)


def read_examples(
    paths: Sequence[str | Path],
    layout: Layout | None = None,
    *,
    multi_label: bool = False,
    skip_bad_rows: bool = False,
    keep_blank_texts: bool = False,
) -> Examples:
    """Read every file. A bad row is an error, or with `skip_bad_rows` a warning, that names its line."""
    layout = layout or Layout()
    examples, labels = Examples(), _Labels(layout.label_separator, multi_label)
    bad: list[str] = []
    blank: list[str] = []
    for path in paths:
        before = len(examples) + len(bad) + len(blank)
        for records in read_records(path, layout, labelled=True):
            for index, text in enumerate(records.texts):
                place = records.where(index)
                try:
                    if index in records.problems:
                        raise UsageError(records.problems[index])
                    names = labels.read(records.labels[index], place)
                except UsageError as error:
                    if not skip_bad_rows:
                        raise DataError(
                            f"{place}: {error}. (--skip-bad-rows leaves such rows out.)"
                        ) from None
                    bad.append(f"{place}: {error}")
                    continue
                if not keep_blank_texts and (not text or text.isspace()):
                    blank.append(place)
                    continue
                record_id = records.ids[index]
                examples.texts.append(text)
                examples.labels.append(names)
                examples.ids.append(None if record_id in (None, "") else str(record_id))
                examples.places.append(place)
        if len(examples) + len(bad) + len(blank) == before:
            log.warning("%s: holds no examples.", source_name(path))
    report_left_out(bad, "bad rows")
    report_left_out(blank, "rows with no text")
    if not examples:
        raise DataError(f"no examples in {', '.join(map(source_name, paths))}")
    labels.refuse_lists_in_cells()
    labels.report_lookalikes()
    return _merge_rows_of_one_text(examples) if multi_label else examples


def report_left_out(rows: list[str], kind: str) -> None:
    if rows:
        named = [*rows[:_ROWS_NAMED], "..."] if len(rows) > _ROWS_NAMED else rows
        log.warning("Left out %s: %d\n  %s", kind, len(rows), "\n  ".join(named))


def _distinct(labels: Iterable[str]) -> tuple[str, ...]:
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label)
    return tuple(spellings.values())


def _merge_rows_of_one_text(examples: Examples) -> Examples:
    """A row for each label is another way to give a text several."""
    merged = Examples()
    position: dict[tuple[str | None, str], int] = {}
    for text, labels, record_id, place in zip(
        examples.texts, examples.labels, examples.ids, examples.places, strict=True
    ):
        at = position.setdefault((record_id, text), len(merged))
        if at < len(merged):
            merged.labels[at] = _distinct(merged.labels[at] + labels)
        else:
            merged.texts.append(text)
            merged.labels.append(labels)
            merged.ids.append(record_id)
            merged.places.append(place)
    if len(merged) < len(examples):
        log.warning("Joined the labels of rows that repeat a text: %d.", len(examples) - len(merged))
    return merged


class _Labels:
    """Turns the label columns of each row into checked labels."""

    def __init__(self, separator: str | None, multi_label: bool) -> None:
        self._separator, self._multi_label = separator, multi_label
        self._first_place: dict[str, str] = {}
        self._cells: dict[str, str] = {}
        self._known: dict[str, tuple[str, ...]] = {}

    def read(self, values: Sequence[Any], place: str) -> tuple[str, ...]:
        # Rows repeat few values. Their repr tells 1 from True, and unlike a list it can be a key.
        key = repr(values)
        if (labels := self._known.get(key)) is None:
            labels = self._known[key] = self._check(values, place)
        return labels

    def _check(self, values: Sequence[Any], place: str) -> tuple[str, ...]:
        labels = _distinct(
            check_label(name) for value in values for name in self._names(value) if name.strip()
        )
        if not labels and not self._multi_label:
            raise UsageError("the label is missing")
        if not labels and not any(
            value == [] or (isinstance(value, Cell) and value.strip() == "[]") for value in values
        ):
            raise UsageError("the labels are missing; write [] where none applies")
        if len(labels) > 1 and not self._multi_label:
            raise DataError(f"{place}: this text has {len(labels)} labels, {_NEEDS_MULTI_LABEL}")
        for label in labels:
            self._first_place.setdefault(label_key(label), place)
        if len(self._first_place) > MAX_LABELS:
            raise DataError(f"{place}: more than {MAX_LABELS:,} different labels. Is --label-column right?")
        if labels and not self._separator and any(isinstance(value, Cell) for value in values):
            self._cells.setdefault(labels[0], place)
        return labels

    def _names(self, value: Any) -> Iterator[str]:
        if isinstance(value, Cell) and _QUOTED_LIST.fullmatch(value.strip()):
            # A list as pandas writes it into a cell.
            try:
                value = ast.literal_eval(value.strip())
            except (ValueError, SyntaxError, RecursionError, MemoryError):
                raise UsageError("the list of labels is broken") from None
        if isinstance(value, list):
            yield from map(_name, value)
        elif isinstance(value, str) and self._separator:
            yield from value.split(self._separator)
        elif isinstance(value, Cell) and self._multi_label:
            yield from _USUAL_SEPARATOR.split(value)
        else:
            yield _name(value)

    def report_lookalikes(self) -> None:
        """These stay two labels, but are more likely one that was mistyped."""
        first_spelling: dict[str, str] = {}
        for label, place in self._first_place.items():
            plain = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label)).rstrip(".")
            if (other := first_spelling.setdefault(plain, label)) != label:
                log.warning("%s: the label %r is like %r, but counts as another.", place, label, other)

    def refuse_lists_in_cells(self) -> None:
        """`a,b` may well be one label, but not where `a` and `b` are labels too."""
        for cell, place in self._cells.items():
            parts = [part for part in _USUAL_SEPARATOR.split(cell) if part.strip()]
            if len(parts) > 1 and all(label_key(part) in self._first_place for part in parts):
                raise DataError(
                    f"{place}: {cell!r} lists {len(parts)} labels, {_NEEDS_MULTI_LABEL}."
                    " If it is one label, give a --label-separator that no label holds"
                )


def _name(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool):
        return str(value).lower()
    # pandas writes a missing value as NaN, and then every whole number of its column as a float.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    raise UsageError("a label must be a string or a number")
