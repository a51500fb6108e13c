"""Tells a file's format and hands it to that format's reader."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from worker.datasets.folders import read_folder
from worker.datasets.json_files import read_json, read_json_lines
from worker.datasets.layout import Format, Layout
from worker.datasets.lines import FASTTEXT_LABEL, read_fasttext, read_lines
from worker.datasets.records import DataError, Records
from worker.datasets.sources import TOO_LONG, source_name, split_lines, text_chunks
from worker.datasets.tables import looks_like_header, read_table
from worker.engine.limits import MAX_TEXT_BYTES

_TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}
_JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
_UNREAD_SUFFIXES = {
    ".xlsx",
    ".xls",
    ".ods",
    ".numbers",
    ".parquet",
    ".zip",
    ".tar",
    ".tgz",
    ".bz2",
    ".xz",
    ".zst",
}
# Strict enough to leave a log's "[INFO] ..." to be plain text.
_OPENS_ARRAY = re.compile(r'\[\s*(\{|"([^"\\]|\\.)*+"\s*(,|\]?$)|\]?$)')
_OPENS_OBJECT = re.compile(r'\{\s*("|\}?$)')
_OPENING_CHARACTERS = 1 << 16


def read_records(path: str | Path, layout: Layout, *, labelled: bool) -> Iterator[Records]:
    """The records of a file, a folder or standard input (`-`), in order and in batches."""
    for records in _read(Path(path), layout, labelled):
        if records.texts:
            _refuse_long_texts(records)
            yield records


def _read(path: Path, layout: Layout, labelled: bool) -> Iterator[Records]:
    if path.is_dir():
        return read_folder(path, layout.encoding, labelled)
    source = source_name(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _UNREAD_SUFFIXES:
        raise DataError(f"{source}: {suffix} files are not read; unpack it, or save it as CSV or JSON Lines")
    chunks = text_chunks(path, layout.encoding)
    chosen = layout.format
    if chosen is Format.AUTO:
        opening = _opening(chunks)
        chosen = _detect(opening, suffix, layout, labelled)
        chunks = chain([opening], chunks)
    batches = split_lines(chunks, "\n", source)
    match chosen:
        case Format.JSON:
            return read_json("".join(chunks), source, layout, labelled)
        case Format.JSONL:
            return read_json_lines(batches, source, layout, labelled)
        case Format.CSV:
            return read_table(batches, source, layout, labelled)
        case Format.FASTTEXT:
            return read_fasttext(batches, source)
        case _:
            return read_lines(batches, source)


def _opening(chunks: Iterator[str]) -> str:
    """Read no further than the first line that is not blank: a pipe may be waiting for its answer."""
    opening = ""
    for chunk in chunks:
        opening += chunk
        if "\n" in opening.lstrip() or len(opening) > _OPENING_CHARACTERS:
            break
    return opening


def _detect(opening: str, suffix: str, layout: Layout, labelled: bool) -> Format:
    first = opening.lstrip().partition("\n")[0].rstrip()
    if suffix in _TABLE_SUFFIXES and not first.startswith("__label__"):
        return Format.CSV
    if _OPENS_OBJECT.match(first):
        # An object that is laid out over several lines opens with a bare brace, or breaks after a member.
        return Format.JSON if first.endswith(("{", "[", ",")) and first[-2:] != "}," else Format.JSONL
    if _OPENS_ARRAY.match(first) or (suffix == ".json" and not first.startswith('"')):
        return Format.JSON
    if suffix in _JSON_LINES_SUFFIXES or suffix == ".json":
        return Format.JSONL
    if FASTTEXT_LABEL.search(first):
        return Format.FASTTEXT
    if labelled or layout.text_columns or looks_like_header(first[:_OPENING_CHARACTERS], layout):
        return Format.CSV
    return Format.LINES


def _refuse_long_texts(records: Records) -> None:
    # A character takes at most four bytes, so most batches need no encoding.
    if max(map(len, records.texts)) > MAX_TEXT_BYTES // 4:
        for index, text in enumerate(records.texts):
            if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
                records.problems[index] = TOO_LONG
                records.texts[index] = ""
