"""Reads a batch of values as documents.

`_read_one` defines the formats. The whole-batch steps are a shortcut for usual values, and leave it the rest.
"""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from worker.engine.limits import MAX_TEXT_BYTES
from worker.messages.causes import Cause, RecordError
from worker.messages.json_values import JSON_SPACE, MAX_DEPTH, check_size, check_value, parse
from worker.messages.pointers import ABSENT, Path, Shape, find, opening, parse_pointer
from worker.settings.schema import InputSettings, OutputSettings

_ANY = msgspec.json.Decoder(Raw)
_STRING = msgspec.json.Decoder(str)
_TYPE_NAMES = {b"{": "an object", b"[": "an array", b"n": "null", b"t": "a boolean", b"f": "a boolean"}
_WIRE_FORMAT = re.compile(rb"\x00.{4}", re.DOTALL)
_NOT_TAKEN = Raw()

# A value that starts otherwise is plain text under `auto`. 0xEF opens a byte-order mark.
_NEEDS_A_LOOK = np.zeros(256, bool)
_NEEDS_A_LOOK[list(b'{"\x00\xef' + JSON_SPACE)] = True


class Document(NamedTuple):
    text: str | bytes
    id: Raw = ABSENT
    body: bytes = b"{}"


@dataclass
class Documents:
    """Columns with a row for each record. Rows in `refused` and `tombstones` hold stand-ins."""

    texts: list[str | bytes]
    ids: list[Raw]  # As JSON, untouched; ABSENT where there is none.
    bodies: list[bytes]  # As JSON objects; meaningful only for enriched output.
    tombstones: list[int] = field(default_factory=list)
    refused: dict[int, RecordError] = field(default_factory=dict)


class DocumentReader:
    def __init__(self, source: InputSettings, output: OutputSettings) -> None:
        self._source = source
        # Registry payloads arrive here as JSON.
        self._format = "json" if source.format == "registry" else source.format
        self._text_paths = [parse_pointer(pointer) for pointer in source.text]
        self._id_path = parse_pointer(source.id)
        self._tags_path = (output.tags_field,) if output.shape == "enriched" else None

        fields: list[tuple[Path, Any, Any]] = [(path, str | None, None) for path in self._text_paths]
        fields.append((self._tags_path, Raw, _NOT_TAKEN) if self._tags_path else (self._id_path, Raw, ABSENT))
        self._shape: Shape | None = None
        with contextlib.suppress(ValueError):
            self._shape = Shape(fields)

    def read(self, given: Sequence[bytes | RecordError | None]) -> Documents:
        """A tombstone is None, and an error stands for a value that was refused on the way here."""
        values: list[Any] = list(given)
        try:
            sizes = _lengths(values, len)
        except TypeError:
            values = [value if isinstance(value, bytes) else b"" for value in given]
            sizes = _lengths(values, len)
        unusual = (sizes == 0) | (sizes > MAX_TEXT_BYTES)
        if not all(map(bytes.isascii, values)):
            unusual[_rows_not_utf8(values)] = True

        if self._format == "text" or (self._format == "auto" and not any(v[:1] == b"{" for v in values)):
            documents = self._read_plain(values, unusual)
        else:
            documents = self._read_objects(values, sizes, unusual)

        for row in np.flatnonzero(unusual).tolist():
            value, document = given[row], Document("")
            if value is None:
                documents.tombstones.append(row)
            elif isinstance(value, RecordError):
                documents.refused[row] = value
            else:
                try:
                    document = self._read_one(value)
                except RecordError as error:
                    # A copy, since a traceback would keep the batch alive.
                    documents.refused[row] = RecordError(error.cause, str(error))
            documents.texts[row], documents.ids[row], documents.bodies[row] = document
        return documents

    def _read_plain(self, values: list[bytes], unusual: np.ndarray) -> Documents:
        """Also marks the rows that may be something else as unusual."""
        unusual |= _NEEDS_A_LOOK[[value[0] if value else 0 for value in values]]
        bodies = [_wrap(value) for value in values] if self._tags_path else values
        return Documents(list(values), [ABSENT] * len(values), bodies)

    def _read_objects(self, values: list[bytes], sizes: np.ndarray, unusual: np.ndarray) -> Documents:
        """Also marks the rows that did not fit as unusual."""
        ids = [ABSENT] * len(values)
        if self._shape is None:
            unusual[:] = True
            return Documents(list(values), ids, values)
        structs = self._shape.decode(values)
        columns = [self._shape.column(structs, path) for path in self._text_paths]
        texts = columns[0]
        if len(columns) > 1:
            texts = ["\n".join(filter(None, parts)) for parts in zip(*columns, strict=True)]
        text_sizes = _lengths(texts, length_hint)  # 0 for None.
        unusual |= text_sizes == 0
        # Each level of nesting takes two bytes outside the text.
        if roomy := np.flatnonzero(sizes - text_sizes > 2 * MAX_DEPTH).tolist():
            unusual[roomy] |= _have_many_brackets([values[row] for row in roomy])
        if self._tags_path:
            unusual[
                [row for row, tags in enumerate(self._shape.column(structs, self._tags_path)) if tags]
            ] = True
        else:
            ids = self._shape.column(structs, self._id_path)
        return Documents(texts, ids, values)

    def _read_one(self, value: bytes) -> Document:
        if _WIRE_FORMAT.match(value):
            message = "the value starts like a schema registry's wire format: set input.format to registry"
            raise RecordError(Cause.WRONG_FORMAT, message)
        value = check_value(value)
        start = value.lstrip(JSON_SPACE)[:1]
        if self._format != "text" and start == b'"':
            try:
                return self._plain(parse(value, _STRING).encode())
            except RecordError:
                if self._format == "json":
                    raise
        if self._format == "json" or (self._format == "auto" and start == b"{"):
            return self._read_json(value)
        return self._plain(value)

    def _plain(self, text: bytes) -> Document:
        check_size(len(text), MAX_TEXT_BYTES)
        return Document(text, body=_wrap(text)) if self._tags_path else Document(text)

    def _read_json(self, value: bytes) -> Document:
        root = parse(value, _ANY)
        found = [find(root, path) for path in self._text_paths]
        parts = [_STRING.decode(part) for part in found if part is not None and opening(part) == b'"']
        if not parts and self._source.missing_text == "dead-letter":
            places = ", ".join(map(_describe_miss, self._source.text, found))
            raise RecordError(Cause.NO_TEXT, f"no text where input.text points: {places}")
        text = "\n".join(filter(None, parts)).encode()
        check_size(len(text), MAX_TEXT_BYTES)
        if not self._tags_path:
            return Document(text, id=find(root, self._id_path) or ABSENT)
        if opening(root) != b"{":
            raise RecordError(Cause.WRONG_FORMAT, "output.shape is enriched, but the value is no JSON object")
        if find(root, self._tags_path) is not None:
            message = f"the document has a field {self._tags_path[0]!r}: choose another output.tags_field"
            raise RecordError(Cause.FIELD_TAKEN, message)
        return Document(text, body=value)


def _lengths(items: list[Any], length: Callable[[Any], int]) -> np.ndarray:
    return np.fromiter(map(length, items), np.int64, len(items))


def _rows_not_utf8(values: list[bytes]) -> list[int]:
    rows = []
    for row in [row for row, value in enumerate(values) if not value.isascii()]:
        try:
            values[row].decode()
        except UnicodeDecodeError:
            rows.append(row)
    return rows


def _have_many_brackets(values: list[bytes]) -> np.ndarray:
    """Which values have enough opening brackets to be too deep."""
    data = np.frombuffer(b"".join(values), np.uint8)
    opens = (data | 0x20) == ord("{")  # "[" is "{" but for one bit.
    if np.count_nonzero(opens) > len(data) // 8:  # Too many to list their places.
        return np.ones(len(values), bool)
    before_ends = np.flatnonzero(opens).searchsorted(_lengths(values, len).cumsum())
    return np.asarray(np.diff(before_ends, prepend=0) > MAX_DEPTH)


def _wrap(text: bytes) -> bytes:
    return b'{"text":%b}' % msgspec.json.encode(text.decode(errors="replace"))


def _describe_miss(pointer: str, value: Raw | None) -> str:
    return f"{pointer} is {'absent' if value is None else _TYPE_NAMES.get(opening(value), 'a number')}"
