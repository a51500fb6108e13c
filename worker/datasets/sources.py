"""A file or standard input, gzipped or not, as chunks and as lines. A pipe is read as it fills."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import AnyStr, cast

from worker.datasets.records import DataError
from worker.engine.limits import MAX_TEXT_BYTES
from worker.errors import UsageError

STANDARD_INPUT = "-"
TOO_LONG = f"the text is longer than {MAX_TEXT_BYTES >> 20} MiB"
_CHUNK_BYTES = 1 << 19
# JSON may spend six characters on one byte of text.
_MAX_LINE = 7 * MAX_TEXT_BYTES


def source_name(path: str | Path) -> str:
    if str(path) == STANDARD_INPUT:
        return "standard input"
    return str(path) if str(path).isprintable() else repr(str(path))


def byte_chunks(path: str | Path) -> Iterator[bytes]:
    try:
        with ExitStack() as stack:
            file = (
                sys.stdin.buffer
                if str(path) == STANDARD_INPUT
                else stack.enter_context(Path(path).open("rb"))
            )
            raw = cast(io.BufferedReader, file)
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            read = stream.read if raw.seekable() else stream.read1
            while chunk := read(_CHUNK_BYTES):
                yield chunk
    except FileNotFoundError:
        raise UsageError(f"{source_name(path)}: no such file") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{source_name(path)}: the gzip data is damaged or cut off ({error})") from None
    except OSError as error:
        raise DataError(f"{source_name(path)}: {error.strerror}") from None


def text_chunks(path: str | Path, encoding: str) -> Iterator[str]:
    """Decoded text without its byte-order mark, every line ending as `\\n`."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, first = 1, True
    try:
        for chunk in byte_chunks(path):
            if text := decoder.decode(chunk):
                yield text.removeprefix("\ufeff") if first else text
                line, first = line + text.count("\n"), False
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        raise DataError(
            f"{source_name(path)}, line {line}: this is not {encoding} text. Name its encoding with"
            " --encoding; spreadsheets often save cp1252 or utf-16"
        ) from None


def read_text(path: str | Path, encoding: str) -> str:
    """A whole file as one text."""
    chunks, length = [], 0
    for chunk in text_chunks(path, encoding):
        chunks.append(chunk)
        if (length := length + len(chunk)) > MAX_TEXT_BYTES:
            raise DataError(f"{source_name(path)}: {TOO_LONG}")
    return "".join(chunks)


def split_lines(chunks: Iterable[AnyStr], newline: AnyStr, source: str) -> Iterator[list[AnyStr]]:
    """The lines that each chunk completes, without their endings."""
    empty = newline[:0]
    unfinished: list[AnyStr] = []
    length = count = 0
    for chunk in chunks:
        lines = chunk.split(newline)
        rest = lines.pop()
        if lines:
            lines[0] = empty.join(unfinished) + lines[0]
            unfinished, length, count = [], 0, count + len(lines)
            yield lines
        unfinished.append(rest)
        length += len(rest)
        if length > _MAX_LINE:
            raise DataError(f"{source}, line {count + 1}: {TOO_LONG}")
    if length:
        yield [empty.join(unfinished)]


def line_batches(path: str | Path) -> Iterator[list[bytes]]:
    """A file's lines, not decoded."""
    return split_lines(byte_chunks(path), b"\n", source_name(path))
