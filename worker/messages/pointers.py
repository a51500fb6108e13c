"""Finds the values at JSON Pointers (RFC 6901) without building the rest of the document."""

import re
from collections.abc import Sequence
from itertools import permutations
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw

Path = tuple[str, ...]
ABSENT = Raw(b"null")

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def parse_pointer(pointer: str) -> Path:
    return tuple(token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:])


def opening(value: Raw) -> bytes:
    """The first byte of a JSON value, which tells its type."""
    return bytes(memoryview(value)[:1])


def find(value: Raw, path: Path) -> Raw | None:
    """The value at a path in any well-formed JSON."""
    if not path:
        return value
    child = None
    if opening(value) == b"{":
        child = _MEMBERS.decode(value).get(path[0])
    elif opening(value) == b"[" and _INDEX.fullmatch(path[0]):
        child = next(iter(_ITEMS.decode(value)[int(path[0]) :]), None)
    return None if child is None else find(child, path[1:])


class Shape:
    """A decoder compiled for documents of the expected shape: objects all the way to each field.

    It is many times quicker than `find`, and refuses any other document.
    """

    def __init__(self, fields: Sequence[tuple[Path, Any, Any]]) -> None:
        """Each field is a path, a type and a default. Raises ValueError where no struct can hold them."""
        paths = [path for path, _, _ in fields]
        if any(inner[: len(outer)] == outer for outer, inner in permutations(paths, 2)):
            raise ValueError("one path lies within another")
        tokens = dict.fromkeys(token for path in paths for token in path)
        self._attributes = {token: f"field{number}" for number, token in enumerate(tokens)}
        struct = self._struct(fields)
        self._blank = struct()
        self._decode = msgspec.json.Decoder(struct).decode

    def decode(self, values: Sequence[bytes]) -> list[Any]:
        """One struct a value; one that does not fit gets nothing but defaults."""
        structs: list[Any] = []
        pending = map(self._decode, values)
        while len(structs) < len(values):
            try:
                structs.extend(pending)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                structs.append(self._blank)
        return structs

    def column(self, structs: list[Any], path: Path) -> list[Any]:
        return list(map(attrgetter(".".join(self._attributes[token] for token in path)), structs))

    def _struct(self, fields: Sequence[tuple[Path, Any, Any]]) -> type[msgspec.Struct]:
        members = []
        for token in dict.fromkeys(path[0] for path, _, _ in fields):
            below = [(path[1:], kind, default) for path, kind, default in fields if path[0] == token]
            rest, kind, default = below[0]
            if rest:
                kind = self._struct(below)
                default = kind()
            members.append((self._attributes[token], kind, msgspec.field(default=default, name=token)))
        return msgspec.defstruct("Fields", members, frozen=True, gc=False)
