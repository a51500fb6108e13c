import json
from codecs import BOM_UTF8

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service.texts import BILLING, BUG, small_model
from worker.broker.port import Batch, Record
from worker.messages.columns import decimals, join
from worker.messages.documents import DocumentReader
from worker.messages.results import encode_results
from worker.messages.routing import Router, with_label_headers
from worker.settings.loading import parse_settings

AWKWARD_LABEL = 'a "b", \\ %d ü'


def tag(values, model=None, top=1, source=(), **output):
    settings = parse_settings(
        {
            "kafka": {"bootstrap_servers": "kafka:9092", "group_id": "g"},
            "input": {"topics": ["in0", "in1"], **dict(source)},
            "output": {"topic": "out", **output},
            "classifiers": {"first": {"model": "m", "top": top}, "second": {"model": "m"}},
        }
    )
    batch = Batch.of(
        [Record(f"in{n % 2}", n, 10 + n, 0, None, value, None) for n, value in enumerate(values)]
    )
    documents = DocumentReader(settings.input, settings.output).read(values)
    tags = {
        "first": (model or small_model()).predict(documents.texts, top=top),
        "second": small_model().predict(documents.texts),
    }
    return encode_results(settings, batch, documents, tags), tags, Router(settings).route(documents, tags)


@pytest.mark.parametrize("top", [1, 2])
@pytest.mark.parametrize("options", [{"bug": AWKWARD_LABEL}, {"multi_label": True}])
def test_results_hold_the_engines_tags(options, top):
    results, tags, _ = tag([text.encode() for text in (BILLING, BUG, "", "ψζξ")], small_model(**options), top)
    for row, result in enumerate(results):
        assert json.loads(result) == {
            "id": f"in{row % 2}:{row}:{10 + row}",
            "source": {"topic": f"in{row % 2}", "partition": row, "offset": 10 + row},
            "tags": {name: predictions[row].as_tag() for name, predictions in tags.items()},
        }


@pytest.mark.parametrize("given_id", [b'"t-1"', b"0", b"123456789012345678901234567890", b"1.10", rb'"\"\n"'])
def test_an_id_is_copied_as_it_is(given_id):
    (result, fallback), _, _ = tag([b'{"id": %b, "text": "a"}' % each for each in (given_id, b"null")])
    assert result.startswith(b'{"id":%b,"source"' % given_id)
    assert json.loads(fallback)["id"] == "in1:1:11"


def test_enriching_changes_no_byte_of_the_document():
    opening = rb'{ "z": 1.10, "big": 123456789012345678901234567890, "a": 1e400, "text": "\u00fc \ud83d"'
    values = [opening + b"}", BOM_UTF8 + opening + b"\n}\r\n", b"{ }", b'plain "text"', None]
    results, _, _ = tag(values, source={"missing_text": "abstain"}, shape="enriched", tags_field="auto")
    assert [result and result.partition(b'"auto":')[0] for result in results] == [
        *[opening + b","] * 2,
        b"{",
        rb'{"text":"plain \"text\"",',
        None,
    ]
    assert all(list(json.loads(result)["auto"]) == ["first", "second"] for result in results[:-1])


def test_several_labels_take_several_routes_and_headers():
    values = [f"{BILLING} and {BUG}".encode(), BUG.encode(), b"", b"{broken", None]
    routes = {"classifier": "first", "labels": {"bug": "bugs"}, "abstained": "review"}
    _, tags, masks = tag(values, small_model(multi_label=True), routes=routes)
    rows = {topic: np.flatnonzero(mask).tolist() for topic, mask in masks.items()}
    assert rows == {"out": [0, 4], "bugs": [0, 1, 4], "review": [2, 4]}
    both, *_ = with_label_headers([None] * 5, "tag.", {"first": tags["first"]})
    assert both == [("tag.first", b"billing"), ("tag.first", b"bug")]


@given(st.lists(st.floats(-1, 1) | st.floats(-1e6, 1e6), min_size=1))
def test_numbers_keep_four_decimals(numbers):
    written = join([[b""] * len(numbers), decimals(np.array(numbers))])
    assert list(map(json.loads, written)) == pytest.approx(numbers, abs=0.000051)
