"""JSON Lines, and JSON arrays."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from worker.datasets.layout import ColumnError, Columns, Layout
from worker.datasets.records import DataError, Records

_BATCH = 4096
_SPACE = re.compile(r"\s*")
# Lenient where the meaning is clear: raw tabs in strings, NaN, and half of a surrogate pair.
_LENIENT = json.JSONDecoder(strict=False)


def read_json_lines(
    batches: Iterable[list[str]], source: str, layout: Layout, labelled: bool
) -> Iterator[Records]:
    fields = _Fields(source, layout, labelled)
    decode = msgspec.json.Decoder().decode
    number = 0
    for lines in batches:
        records = Records(source)
        for line in lines:
            number += 1
            try:
                value = decode(line)
            except (ValueError, RecursionError):
                # Files that were joined end to end have byte-order marks inside.
                if not (line := line.strip().removeprefix("\ufeff")):
                    continue
                try:
                    value = _LENIENT.decode(line)
                except (ValueError, RecursionError) as error:
                    records.add_unreadable(number, _cause(error))
                    continue
            fields.add(records, number, value)
        yield records


def read_json(text: str, source: str, layout: Layout, labelled: bool) -> Iterator[Records]:
    """Read arrays of records, or records that follow one another over any number of lines."""
    fields = _Fields(source, layout, labelled)
    records = Records(source)
    line, counted = 1, 0
    try:
        for start, value in _values(text):
            line, counted = line + text.count("\n", counted, start), start
            fields.add(records, line, value)
            if len(records.texts) == _BATCH:
                yield records
                records = Records(source)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source}, line {getattr(error, 'lineno', line)}: {_cause(error)}") from None
    yield records


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each record with its position, which `json.loads` would not tell."""

    def skip_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    position, in_array = skip_space(0), False
    while position < len(text) or in_array:
        if text.startswith("]" if in_array else "[", position):
            position, in_array = skip_space(position + 1), not in_array
            continue
        value, end = _LENIENT.raw_decode(text, position)
        yield position, value
        position = skip_space(end)
        if in_array and text.startswith(",", position):
            position = skip_space(position + 1)
        elif in_array and not text.startswith("]", position):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, position)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"broken JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else f"broken JSON ({error})"


def _by_pointer(value: dict[str, Any], depth: int, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, member in value.items():
        pointer = f"{prefix}/{name.replace('~', '~0').replace('/', '~1')}"
        if isinstance(member, dict) and depth > 1:
            yield from _by_pointer(member, depth - 1, pointer)
        else:
            yield pointer, member


class _Fields:
    """Finds the text, labels and id in records whose fields may differ from one to the next."""

    def __init__(self, source: str, layout: Layout, labelled: bool) -> None:
        self._source, self._layout, self._labelled = source, layout, labelled
        asked = [*layout.text_columns, *layout.label_columns, layout.id_column or ""]
        self._depth = max((name.count("/") for name in asked if name.startswith("/")), default=0)
        self._columns: dict[tuple[str, ...], Columns] = {}
        self._reported: set[Columns] = set()

    def add(self, records: Records, line: int, value: Any) -> None:
        if type(value) is not dict:
            if type(value) is str and not self._labelled:
                records.add(line, None, value, ())
            else:
                records.add_unreadable(line, 'expected an object such as {"text": "...", "label": "..."}')
            return
        if self._depth:
            value |= dict(_by_pointer(value, self._depth))
        names = tuple(value)
        try:
            columns = self._columns.get(names) or self._choose(names)
        except ColumnError as error:
            records.add_unreadable(line, str(error), value.get("id"))
            return
        record_id, text = value.get(columns.id), value[columns.text[0]]
        if type(text) is not str or len(columns.text) > 1:
            if nested := [name for name in columns.text if isinstance(value[name], dict | list | bool)]:
                records.add_unreadable(line, f"{nested[0]!r} does not hold a string", record_id)
                return
            text = "\n".join(str(value[name]) for name in columns.text if value[name] is not None)
        records.add(line, record_id, text, columns.labels and [value[name] for name in columns.labels])

    def _choose(self, names: tuple[str, ...]) -> Columns:
        columns = Columns.choose(names, self._layout, self._labelled)
        if columns not in self._reported:
            self._reported.add(columns)
            columns.report_guesses(self._source, self._layout)
        if len(self._columns) < _BATCH:
            self._columns[names] = columns
        return columns
