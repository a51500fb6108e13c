"""What a standard writer saves is read back, however the file is cut into chunks; nothing else crashes."""

import csv
import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.datasets import sources
from worker.datasets.examples import read_examples
from worker.datasets.formats import read_records
from worker.datasets.layout import Layout
from worker.errors import WorkerError

quick = settings(derandomize=True, deadline=None, max_examples=150)
texts = st.text('ab é中😀,;|\t\n"\\{}[]\u2028\x85\x00', max_size=12).map("<{}>".format)
rows = st.lists(st.tuples(texts, st.sampled_from(["a", "b c", "ü"])), min_size=1, max_size=8)
chunk_sizes = st.integers(1, 64)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def read_back(path, content, chunk_size):
    path.write_bytes(content.encode())
    with patch.object(sources, "_CHUNK_BYTES", chunk_size):
        examples = read_examples([path])
    return [(text, label) for text, (label,) in zip(examples.texts, examples.labels, strict=True)]


@quick
@given(rows, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), chunk_sizes)
def test_tables_are_read_back(folder, rows, separator, quoting, chunk_size):
    content = io.StringIO()
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([("text", "label"), *rows])
    assert read_back(folder / "table", content.getvalue(), chunk_size) == rows


@quick
@given(rows, st.booleans(), st.sampled_from([None, 2]), st.booleans(), chunk_sizes)
def test_json_is_read_back(folder, rows, as_array, indent, ensure_ascii, chunk_size):
    records = [{"text": text, "label": label} for text, label in rows]
    values = [records] if as_array else records
    content = "\n".join(json.dumps(value, indent=indent, ensure_ascii=ensure_ascii) for value in values)
    assert read_back(folder / "json", content, chunk_size) == rows


@quick
@given(
    st.lists(st.text("ab é\u2028\x0c", max_size=5), min_size=1), st.sampled_from(["\n", "\r\n"]), chunk_sizes
)
def test_every_plain_line_is_a_record(folder, lines, ending, chunk_size):
    path = folder / "lines.txt"
    path.write_bytes("".join(line + ending for line in lines).encode())
    with patch.object(sources, "_CHUNK_BYTES", chunk_size):
        batches = list(read_records(path, Layout(), labelled=False))
    assert [text for batch in batches for text in batch.texts] == lines
    assert [place for batch in batches for place in batch.places] == list(range(1, len(lines) + 1))


pieces = [b"text", b"label", b'"text"', b'"label"', b"__label__", b"null", b"\x1f\x8b", b"\xff", b"\\ud83d"]
pieces += [bytes([byte]) for byte in b"{}[]\"':,;\t\n\r a1\x00"]


@settings(quick, max_examples=600)
@given(
    st.sampled_from([b"", b"text,label\n", b'{"text": "a", "label": ', b"["]),
    st.lists(st.sampled_from(pieces), max_size=20),
    st.sampled_from(["data", "data.csv", "data.json", "data.jsonl"]),
    st.booleans(),
    st.booleans(),
)
def test_any_bytes_give_examples_or_a_message(folder, opening, pieces, name, header, multi_label):
    path = folder / name
    path.write_bytes(opening + b"".join(pieces))
    layout = Layout() if header else Layout(text_columns=["1"], label_columns=["2"], header=False)
    try:
        examples = read_examples([path], layout, multi_label=multi_label, skip_bad_rows=True)
    except WorkerError as error:
        assert name in str(error)
    else:
        assert all(text.strip() for text in examples.texts)
        assert multi_label or all(len(labels) == 1 for labels in examples.labels)
