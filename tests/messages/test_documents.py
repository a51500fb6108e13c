import json
from codecs import BOM_UTF8

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.engine.limits import MAX_TEXT_BYTES
from worker.messages.causes import RecordError
from worker.messages.documents import DocumentReader
from worker.settings.schema import InputSettings, OutputSettings

GOOD = b'{"id": 1, "text": "neighbour"}'


def reader(shape="result", **source):
    return DocumentReader(InputSettings(topics=["in"], **source), OutputSettings(topic="out", shape=shape))


def as_str(text):
    return text if isinstance(text, str) else text.decode()


def outcome(value, **options):
    """The text, or the cause of refusal. It must be the same alone and between other records."""
    outcomes = set()
    for before, after in ([], []), ([GOOD], [None, GOOD]), ([b"plain"], [b"plain"]):
        documents = reader(**options).read([*before, value, *after])
        error = documents.refused.get(len(before))
        outcomes.add(error.cause if error else as_str(documents.texts[len(before)]))
    (only,) = outcomes
    return only


def nested(depth):
    return b'{"text": "deep", "a": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("value", "auto", "as_json"),
    [
        (b'{"text": "hello"}', "hello", "hello"),
        (b' \n{"text": "hello"}\n', "hello", "hello"),
        (BOM_UTF8 + b'{"text": "hello"}', "hello", "hello"),
        (BOM_UTF8 + b"hello", "hello", "invalid_json"),
        (rb'{"text": "cut \ud83d"}', "cut \ufffd", "cut \ufffd"),
        (rb'{"text": "\ude00 \ud83d\ude00 \\ud83d"}', "\ufffd 😀 \\ud83d", "\ufffd 😀 \\ud83d"),
        (rb'{"other": "\uD83D\uD83D", "text": "hello"}', "hello", "hello"),
        (b'{"text": ""}', "", ""),
        (rb'"a \"string\""', 'a "string"', 'a "string"'),
        (b'"Quoted," she said', '"Quoted," she said', "invalid_json"),
        (b"[urgent] help", "[urgent] help", "invalid_json"),
        (b"42", "42", "no_text"),
        (b"", "", "invalid_json"),
        (b'{"text": "cut', "invalid_json", "invalid_json"),
        (b'{"text": "a"} {"text": "b"}', "invalid_json", "invalid_json"),
        (b'{"text": 5}', "no_text", "no_text"),
        (b'{"text": null}', "no_text", "no_text"),
        (b'{"body": "hello"}', "no_text", "no_text"),
        (b"caf\xe9", "not_utf8", "not_utf8"),
        (b'{"text": "hello", "skipped": "caf\xe9"}', "not_utf8", "not_utf8"),
        (b"\x00\x00\x00\x00\x07\x0ahello", "wrong_format", "wrong_format"),
        pytest.param(nested(128), "deep", "deep", id="128 levels"),
        pytest.param(nested(129), "too_deep", "too_deep", id="129 levels"),
        pytest.param(nested(100_000), "too_deep", "too_deep", id="100,000 levels"),
        pytest.param(b'{"text": "\\"%b"}' % (b"[" * 200), '"' + "[" * 200, '"' + "[" * 200, id="in a string"),
    ],
)
def test_formats(value, auto, as_json):
    assert outcome(value) == auto
    assert outcome(value, format="json") == as_json


def test_the_text_format_reads_no_json():
    assert outcome(b'{"broken', format="text") == '{"broken'
    assert outcome(b'"quoted"', format="text") == '"quoted"'


@pytest.mark.parametrize("wrap", [b"%b", b'{"id": "largest", "text": "%b"}'])
def test_the_size_limit(wrap):
    documents = reader().read([wrap % (b"a" * (MAX_TEXT_BYTES + extra)) for extra in (0, 1, 1 << 20)])
    assert len(documents.texts[0]) == MAX_TEXT_BYTES
    assert {row: error.cause for row, error in documents.refused.items()} == {1: "too_large", 2: "too_large"}


@pytest.mark.parametrize(
    ("pointers", "expected"),
    [
        (["/a/title", "/a/absent", "/a/none", "/a/body"], "one\ntwo"),
        (["/list/1/text"], "three"),
        (["/x~1y/~0"], "four"),
        (["/a", "/a/body"], "two"),
        (['/"'], "five"),
        (["/list/2/text", "/list/01/text", "/a/title/deeper"], "no_text"),
    ],
)
def test_pointers(pointers, expected):
    document = {
        "a": {"title": "one", "none": None, "body": "two"},
        "list": [0, {"text": "three"}],
        "x/y": {"~": "four"},
        '"': "five",
    }
    assert outcome(json.dumps(document).encode(), text=pointers) == expected


def test_missing_text_names_the_setting_or_abstains():
    (error,) = reader(text=["/a", "/b"]).read([b'{"a": {"secret": "words"}}']).refused.values()
    assert str(error) == "no text where input.text points: /a is an object, /b is absent"
    assert outcome(b"{}", missing_text="abstain") == ""


def test_enriching_never_overwrites():
    assert outcome(b'{"text": "a", "tags": null}', shape="enriched") == "field_taken"
    assert outcome(b'{"text": "a", "meta": {"tags": []}}', shape="enriched") == "a"


names = st.sampled_from(["id", "text", "a", "tags", "0"])
json_values = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner),
    max_leaves=6,
)
objects = st.dictionaries(names, json_values)
serialised = (objects | json_values).map(lambda value: json.dumps(value).encode())
damaged = st.builds(
    lambda value, at, insert: value[:at] + insert + value[at:],
    serialised,
    st.integers(0, 20),
    st.binary(max_size=2),
)


@settings(max_examples=200)
@given(
    st.lists(serialised | damaged | st.binary(max_size=8) | st.none(), min_size=1, max_size=6),
    st.sampled_from(["auto", "json", "text"]),
    st.sampled_from(["result", "enriched"]),
    st.sampled_from([["/text"], ["/a/text", "/text"], ["/a/0"]]),
)
def test_a_batch_reads_as_its_records_do_one_by_one(values, format, shape, pointers):
    subject = reader(shape, format=format, text=pointers)
    documents = subject.read(values)
    assert documents.tombstones == [row for row, value in enumerate(values) if value is None]
    for row, value in enumerate(values):
        if value is None:
            continue
        try:
            expected = subject._read_one(value)
        except RecordError as error:
            assert documents.refused[row].cause == error.cause
            continue
        assert row not in documents.refused
        assert as_str(documents.texts[row]) == as_str(expected.text)
        assert (
            documents.bodies[row] == expected.body
            if shape == "enriched"
            else documents.ids[row] == expected.id
        )


@given(objects, st.text(st.characters()))
def test_text_is_what_the_standard_library_reads(document, text):
    value = json.dumps(document | {"text": text}).encode()
    expected = json.loads(value)["text"].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert outcome(value) == expected
