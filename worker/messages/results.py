"""Writes a batch's output values: results, or the documents with their tags added."""

from collections.abc import Mapping
from typing import Any

from msgspec.json import encode

from worker.broker.port import Batch
from worker.engine.predictions import Predictions
from worker.messages.columns import Column, join, scalars
from worker.messages.documents import Documents
from worker.messages.pointers import ABSENT
from worker.messages.tags import tag_columns
from worker.settings.schema import Settings


def encode_results(
    settings: Settings, batch: Batch, documents: Documents, tags: Mapping[str, Predictions]
) -> list[bytes | None]:
    enriched = settings.output.shape == "enriched"
    columns = _open_documents(documents.bodies) if enriched else _open_results(batch, documents)
    columns.append(encode(settings.output.tags_field) + b":")
    for number, (name, predictions) in enumerate(tags.items()):
        columns.append((b"," if number else b"{") + encode(name) + b":")
        columns += tag_columns(predictions, settings.classifiers[name].top > 1)
    columns.append(b"}}")

    values: list[Any] = join(columns)
    for row in documents.tombstones:
        values[row] = None
    return values


def _open_results(batch: Batch, documents: Documents) -> list[Column]:
    ids: list[Any] = documents.ids
    if ABSENT in ids:
        places = zip(ids, batch.topics, batch.partitions, batch.offsets, strict=True)
        ids = [
            f'"{topic}:{partition}:{offset}"'.encode() if given == ABSENT else given
            for given, topic, partition, offset in places
        ]
    return [
        *(b'{"id":', ids),
        *(b',"source":{"topic":', scalars(batch.topics)),
        *(b',"partition":', scalars(batch.partitions)),
        *(b',"offset":', scalars(batch.offsets)),
        b"},",
    ]


def _open_documents(bodies: list[bytes]) -> list[Column]:
    """Each object's own bytes up to its closing brace, so that no value in it can change."""
    heads = [body.rstrip()[:-1].rstrip() for body in bodies]
    return [heads, [b"" if head[-1:] == b"{" else b"," for head in heads]]
