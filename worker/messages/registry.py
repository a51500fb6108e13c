"""Turns Avro, Protobuf and JSON Schema values in Confluent's wire format into JSON.

This needs the `registry` extra, so it is imported only for that format.
"""

import base64
import functools
import io
from collections.abc import Callable
from typing import Any

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from worker.broker.port import Batch, Headers
from worker.errors import UsageError, WorkerError
from worker.messages.causes import Cause, RecordError, RegistryOutage
from worker.messages.json_values import check_size
from worker.settings.schema import RegistrySettings

_Converter = Callable[[bytes], bytes]

_PREFIX_SIZES = {0: 5, 1: 17}  # A magic byte, then an id or a GUID.
_SCHEMA_HEADER = "__value_schema_id"
_NOT_FOUND = (40401, 40402, 40403)
# A record names its own schema, so no subject is looked up.
_NO_SUBJECTS: dict[str, Any] = {"subject.name.strategy": lambda context, name: None}
_encode = msgspec.json.Encoder(decimal_format="number").encode


class RegistryDecoder:
    def __init__(self, settings: RegistrySettings, on_request: Callable[[], None] = lambda: None) -> None:
        self._client = _Client(settings, on_request)
        # The client caches a schema whatever form it was asked for in, so the compiled form needs its own.
        self._descriptors = _Client(settings, on_request)
        self._read_avro = AvroDeserializer(self._client, conf=_NO_SUBJECTS)
        # The payload is passed on as it is, which keeps its numbers exact.
        options = _NO_SUBJECTS | {"validate": False}
        self._read_json: _Converter = JSONDeserializer(None, None, self._client, options, json_decode=bytes)
        self._converter = functools.lru_cache(1000)(self._make_converter)
        self._protobuf_reader = functools.lru_cache(1000)(self._make_protobuf_reader)

    def decode(self, batch: Batch) -> list[bytes | RecordError | None]:
        """Raises RegistryOutage when a schema cannot be fetched now; no record is blamed for that."""
        unknown: dict[bytes, RecordError] = {}
        return [
            None if value is None else self._decode(_framed(value, headers), unknown)
            for value, headers in zip(batch.values, batch.headers, strict=True)
        ]

    def _decode(self, value: bytes, unknown: dict[bytes, RecordError]) -> bytes | RecordError:
        size = _PREFIX_SIZES.get(value[0]) if value else None
        if size is None or len(value) < size:
            message = "the value is not in a schema registry's wire format, which input.format asks for"
            return RecordError(Cause.WRONG_FORMAT, message)
        prefix = value[:size]
        if prefix in unknown:
            return unknown[prefix]
        try:
            check_size(len(value))
            return self._converter(prefix)(value)
        except RecordError as error:
            refusal = RecordError(error.cause, str(error))
            if error.cause is Cause.UNKNOWN_SCHEMA:
                unknown[prefix] = refusal
            return refusal
        except WorkerError:
            raise
        except Exception as error:  # Damaged payloads raise many types, whose messages may quote the data.
            message = f"the value does not fit its schema ({type(error).__name__})"
            return RecordError(Cause.INVALID_PAYLOAD, message)

    def _make_converter(self, prefix: bytes) -> _Converter:
        schema = self._client.schema_for(prefix)
        if schema.schema_type == "PROTOBUF":
            return functools.partial(self._convert_protobuf, prefix)
        if schema.schema_type == "JSON":
            return self._read_json
        return lambda value: _encode(self._read_avro(value))

    def _convert_protobuf(self, prefix: bytes, value: bytes) -> bytes:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(io.BytesIO(value))
        message = self._protobuf_reader(prefix, tuple(frame.message_indexes or ()))(value)
        return _encode(
            json_format.MessageToDict(
                message,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=message.DESCRIPTOR.file.pool,
            )
        )

    def _make_protobuf_reader(self, prefix: bytes, indexes: tuple[int, ...]) -> Callable[[bytes], Any]:
        """The deserialiser wants a message class, which users would otherwise have to generate."""
        pool = descriptor_pool.DescriptorPool()
        file = self._add_file(pool, "<value>", self._descriptors.schema_for(prefix, "serialized"))
        name, candidates = file.package, file.message_type
        for index in indexes:
            name, candidates = f"{name}.{candidates[index].name}", candidates[index].nested_type
        message_class = message_factory.GetMessageClass(pool.FindMessageTypeByName(name.lstrip(".")))
        reader: Callable[[bytes], Any] = ProtobufDeserializer(message_class, _NO_SUBJECTS)
        return reader

    def _add_file(self, pool: Any, name: str, schema: Schema | None) -> Any:
        """Add a .proto file after its imports. One that the registry does not hold is a well-known one."""
        references = {reference.name: reference for reference in (schema and schema.references) or ()}
        if schema:
            serialised = base64.b64decode(schema.schema_str or "")
        else:
            serialised = descriptor_pool.Default().FindFileByName(name).serialized_pb
        file = descriptor_pb2.FileDescriptorProto.FromString(serialised)
        file.name = name
        for imported in file.dependency:
            try:
                pool.FindFileByName(imported)
            except KeyError:
                held = None
                if reference := references.get(imported):
                    held = self._descriptors.get_version(
                        reference.subject, reference.version, True, "serialized"
                    )
                self._add_file(pool, imported, held.schema if held else None)
        pool.Add(file)
        return file


def _framed(value: bytes, headers: Headers | None) -> bytes:
    """Newer serialisers can put the prefix in a header."""
    return (dict(headers).get(_SCHEMA_HEADER) or b"") + value if headers else value


class _Client(SchemaRegistryClient):
    """Tells a missing schema from an outage, also in the lookups that the deserialisers make."""

    def __init__(self, settings: RegistrySettings, on_request: Callable[[], None]) -> None:
        self._url, self._on_request = settings.url, on_request
        options = {
            "ssl.ca.location": settings.ca_file,
            "ssl.certificate.location": settings.certificate_file,
            "ssl.key.location": settings.key_file,
            "basic.auth.user.info": settings.username
            and f"{settings.username}:{settings.secret('password')}",
        }
        given = {name: str(value) for name, value in options.items() if value}
        try:
            super().__init__({"url": settings.url, "timeout": 5, "max.retries": 0, **given})
        except (OSError, ValueError) as error:
            raise UsageError(f"input.registry: {error}") from None

    def schema_for(self, prefix: bytes, form: str | None = None) -> Schema:
        frame = SchemaId("AVRO")  # Of the types, only Protobuf has more after the prefix.
        frame.from_bytes(io.BytesIO(prefix))
        if frame.id is None:
            return self._ask(f"schema {frame.guid}", self.get_schema_by_guid, str(frame.guid), form)  # type: ignore[no-any-return]
        return self._ask(f"schema {frame.id}", self.get_schema, frame.id, None, form)  # type: ignore[no-any-return]

    def get_version(self, *arguments: Any, **options: Any) -> Any:
        return self._ask("a referenced schema", super().get_version, *arguments, **options)

    def _ask(self, what: str, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._on_request()
        try:
            return request(*arguments, **options)
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                raise RecordError(Cause.UNKNOWN_SCHEMA, f"the registry does not have {what}") from None
            answer = f"the schema registry at {self._url} answered HTTP {error.http_status_code}"
            if error.http_status_code in (401, 403):
                raise WorkerError(f"{answer}: check input.registry.username and its password") from None
            raise RegistryOutage(answer) from None
        except Exception as error:  # Whatever went wrong on the way there, it is not the record's fault.
            raise RegistryOutage(f"the schema registry at {self._url} cannot be read: {error}") from None
