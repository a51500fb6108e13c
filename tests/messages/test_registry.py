import datetime
import json
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from hypothesis import given
from hypothesis import strategies as st

from tests.cluster.waiting import free_ports
from tests.service.registry_server import FORMATS, RegistryServer, serializer_for
from worker.broker.port import Batch, Record
from worker.errors import WorkerError
from worker.messages.causes import RecordError, RegistryOutage
from worker.messages.registry import RegistryDecoder
from worker.settings.schema import RegistrySettings

TICKET = {"id": "t-1", "text": "Grüße"}


@pytest.fixture
def registry():
    with RegistryServer() as server:
        yield server


def batch_of(*values, headers=None):
    return Batch.of([Record("in", 0, offset, 0, None, value, headers) for offset, value in enumerate(values)])


def decode(url, *values, headers=None, **settings):
    return RegistryDecoder(RegistrySettings(url=url, **settings)).decode(batch_of(*values, headers=headers))


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_becomes_json(registry, format):
    document, tombstone = decode(registry.url, serializer_for(format, registry.url)(TICKET), None)
    assert (json.loads(document), tombstone) == (TICKET, None)


@pytest.mark.parametrize("format", FORMATS)
def test_the_schema_id_may_be_in_a_header(registry, format):
    headers, options = [], {"schema.id.serializer": header_schema_id_serializer}
    value = serializer_for(format, registry.url, headers=headers, **options)(TICKET)
    assert json.loads(*decode(registry.url, value, headers=headers)) == TICKET


def test_protobuf_keeps_its_field_names(registry):
    ticket = TICKET | {"author": {"full_name": "A"}, "sent_at": {"seconds": 60}}
    (document,) = decode(registry.url, serializer_for("Protobuf", registry.url)(ticket))
    assert json.loads(document) == ticket | {"sent_at": "1970-01-01T00:01:00Z"}


def test_avro_logical_types(registry):
    types = {
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
        "day": {"type": "int", "logicalType": "date"},
        "blob": "bytes",
    }
    schema = {"type": "record", "name": "R", "fields": [{"name": n, "type": t} for n, t in types.items()]}
    record = {"price": Decimal("12345678901234567890.10"), "day": datetime.date(2020, 1, 2), "blob": b"\xff"}
    (document,) = decode(registry.url, serializer_for("Avro", registry.url, schema)(record))
    assert document == b'{"price":12345678901234567890.10,"day":"2020-01-02","blob":"/w=="}'


def test_bad_records_are_refused_one_by_one(registry):
    good = serializer_for("Avro", registry.url)(TICKET)
    *errors, document = decode(registry.url, b'{"text": "a"}', b"", b"\0\0\0\0\x63abc", good[:-3], good)
    assert [error.cause for error in errors] == ["wrong_format"] * 2 + ["unknown_schema", "invalid_payload"]
    assert json.loads(document) == TICKET


def test_no_payload_raises(registry):
    prefixes = [serializer_for(format, registry.url)(TICKET)[:5] for format in FORMATS]
    decoder = RegistryDecoder(RegistrySettings(url=registry.url))

    @given(st.sampled_from(prefixes), st.binary(max_size=20))
    def check(prefix, payload):
        assert isinstance(*decoder.decode(batch_of(prefix + payload)), bytes | RecordError)

    check()


@pytest.mark.parametrize("status", [404, 429, 500, 503])
def test_an_outage_blames_no_record(registry, status):
    value = serializer_for("Avro", registry.url)(TICKET)
    registry.failing_with = status
    with pytest.raises(RegistryOutage, match=str(status)):
        decode(registry.url, value)


def test_a_closed_port_is_an_outage():
    with pytest.raises(RegistryOutage):
        decode(f"http://127.0.0.1:{free_ports(1)[0]}", b"\0\0\0\0\1abc")


def test_credentials(registry):
    value = serializer_for("Avro", registry.url)(TICKET)
    registry.credentials = "worker:right"
    assert json.loads(*decode(registry.url, value, username="worker", password="right")) == TICKET
    with pytest.raises(WorkerError, match=r"401: check input\.registry\.username"):
        decode(registry.url, value, username="worker", password="wrong")
