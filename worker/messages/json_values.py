"""Checks a record's value against the limits, and reads it as JSON."""

import re
from codecs import BOM_UTF8
from typing import TypeVar

import msgspec
import numpy as np

from worker.engine.limits import MAX_TEXT_BYTES
from worker.messages.causes import Cause, RecordError

MAX_DEPTH = 128
# The envelope of the largest text needs room too.
MAX_VALUE_BYTES = MAX_TEXT_BYTES + 64 * 1024
JSON_SPACE = b" \t\r\n"

_MALFORMED = "JSON is malformed: "
_Parsed = TypeVar("_Parsed")

# Escaped backslashes and whole pairs are matched only so that the search steps over them.
_SURROGATE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TO_STEPS = bytes.maketrans(b'"[{]}', b"\x00\x01\x01\xff\xff")  # 0, +1 and -1 as signed bytes.


def check_size(size: int, limit: int = MAX_VALUE_BYTES) -> None:
    if size > limit:
        raise RecordError(Cause.TOO_LARGE, f"{size:,} bytes is over the limit of {MAX_TEXT_BYTES >> 20} MiB")


def check_value(value: bytes) -> bytes:
    """The value without a byte-order mark, if it is UTF-8 and within the size limit."""
    check_size(len(value))
    if not value.isascii():
        try:
            value.decode()
        except UnicodeDecodeError as error:
            raise RecordError(Cause.NOT_UTF8, f"the value is not UTF-8 (byte {error.start})") from None
    return value.removeprefix(BOM_UTF8)


def parse(value: bytes, decoder: "msgspec.json.Decoder[_Parsed]") -> _Parsed:
    """Decode a checked value. Half an emoji, as a cut-off text leaves, becomes U+FFFD.

    Raises msgspec.ValidationError for good JSON of another shape than the decoder's.
    """
    if _is_too_deep(value):
        raise RecordError(Cause.TOO_DEEP, f"the JSON is nested more than {MAX_DEPTH} levels deep")
    try:
        try:
            return decoder.decode(value)
        except msgspec.DecodeError:
            if b"\\ud" not in value and b"\\uD" not in value:
                raise
            return decoder.decode(_SURROGATE.sub(lambda found: b"\\ufffd" if found[1] else found[0], value))
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        raise RecordError(
            Cause.INVALID_JSON, f"not valid JSON: {str(error).removeprefix(_MALFORMED)}"
        ) from None


def _is_too_deep(value: bytes) -> bool:
    if value.count(b"{") + value.count(b"[") <= MAX_DEPTH:
        return False
    unescaped = value.replace(b"\\\\", b"").replace(b'\\"', b"")
    steps = np.frombuffer(unescaped.translate(_TO_STEPS, _NOT_STRUCTURE), np.int8)
    in_string = np.logical_xor.accumulate(steps == 0)
    # The sum may overflow, but only after it has passed the limit.
    return bool((steps * ~in_string).cumsum(dtype=np.int16).max() > MAX_DEPTH)
