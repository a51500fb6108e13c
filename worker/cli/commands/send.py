"""`ngram-worker send`"""

import codecs
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from worker.cli.commands.run import Config
from worker.cli.options import with_layout_options
from worker.datasets.layout import Format, Layout
from worker.errors import UsageError, WorkerError

Topic = Annotated[str, typer.Option("--topic", "-t", metavar="TOPIC", help="The topic.")]
BootstrapServers = Annotated[
    str | None,
    typer.Option(
        "--bootstrap-servers", "-b", metavar="HOST:PORT", help="Brokers, in place of the settings'."
    ),
]
_LINE_SUFFIXES = {"", ".txt", ".log", ".json", ".jsonl", ".ndjson"}


@with_layout_options(labelled=True)
def send(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file or folder, or - for standard input.")],
    topic: Topic,
    layout: Layout,
    config: Config = None,
    bootstrap_servers: BootstrapServers = None,
    key: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Key each JSON message by this field, such as id.")
    ] = None,
    feedback: Annotated[
        bool, typer.Option("--feedback", help="Read labelled examples, as train does, and send feedback.")
    ] = False,
) -> None:
    """Send a file to a topic, which is created if need be.

    Each line, or each item of a JSON array, is sent as it is. Each row of a table, and each file of a
    folder, becomes a JSON document with id and text.
    """
    from contextlib import closing

    from worker.broker.clients import connect
    from worker.broker.port import NewTopic
    from worker.broker.topics import ensure_topics
    from worker.cli.printing import note
    from worker.settings.loading import load_kafka_settings

    broker = connect(load_kafka_settings(config, bootstrap_servers))
    batches = _feedback(file, layout) if feedback else _documents(file, layout)
    first = next(batches, [])  # A file that cannot be read creates no topic.
    with closing(broker.admin()) as admin:
        ensure_topics(admin, [NewTopic(topic)])
    count, too_large = 0, list[int]()
    with closing(broker.producer()) as producer:
        try:
            for values in chain([first], batches):
                keys = [_key(value, key) for value in values]
                rows = producer.send(topic, keys, values)
                producer.confirm()
                too_large += [count + row + 1 for row in rows]
                count += len(values)
        finally:
            sent = count - len(too_large)
            note(f"Sent {sent:,} message{'s' * (sent != 1)} to {topic}.")
        if too_large:
            raise WorkerError(
                f"left out {len(too_large):,} over the topic's limit of {producer.size_limit(topic):,} bytes"
                f" (max.message.bytes); the first is message {too_large[0]:,} of the file"
            )


def _documents(file: str, layout: Layout) -> Iterator[list[bytes]]:
    path = Path(file)
    if layout.format is Format.AUTO:
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        as_it_is = suffix in _LINE_SUFFIXES and not path.is_dir()
    else:
        as_it_is = layout.format in (Format.LINES, Format.JSONL, Format.JSON)
    return _as_it_is(file, layout) if as_it_is and not layout.text_columns else _converted(file, layout)


def _as_it_is(file: str, layout: Layout) -> Iterator[list[bytes]]:
    """Broken records go too: the worker's dead letters are where they should show."""
    import msgspec

    from worker.cli.printing import note
    from worker.datasets.sources import line_batches, source_name, split_lines, text_chunks

    source = source_name(file)
    if codecs.lookup(layout.encoding).name == "utf-8":
        lines = line_batches(file)
    else:
        lines = split_lines(map(str.encode, text_chunks(file, layout.encoding)), b"\n", source)
    batches = (
        kept
        for batch in lines
        if (kept := list(filter(bytes.strip, b"\n".join(batch).removeprefix(codecs.BOM_UTF8).splitlines())))
    )
    if not (first := next(batches, [])):
        return
    if first[0].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UsageError(f"{source} is not UTF-8 text: pass --encoding utf-16")
    opening = b"".join(first[0][:64].split())
    one_value = opening in (b"[", b"{") or opening.startswith((b"[{", b'["', b"[]"))
    if layout.format is not Format.JSON and not (layout.format is Format.AUTO and one_value):
        for batch in chain([first], batches):
            if ".json" in Path(file).name.lower() and (odd := sum(not _is_json(line) for line in batch)):
                note(f"Warning: {source} has lines that are not JSON; {odd:,} sent as they are.")
            yield batch
        return
    whole = b"\n".join(chain(first, *batches))
    try:
        if opening.startswith(b"["):
            yield list(map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw])))
        else:
            yield [bytes(msgspec.json.decode(whole, type=msgspec.Raw))]
    except (msgspec.DecodeError, RecursionError) as error:
        raise WorkerError(
            f"{source} is not one JSON value ({error}); --format lines sends each line"
        ) from None


def _is_json(line: bytes) -> bool:
    import msgspec

    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _converted(file: str, layout: Layout) -> Iterator[list[bytes]]:
    from worker.datasets.formats import read_records

    for records in read_records(file, layout, labelled=False):
        if records.problems:
            raise WorkerError(records.problem(min(records.problems)))
        yield [_encode(id=id, text=text) for id, text in zip(records.ids, records.texts, strict=True)]


def _feedback(file: str, layout: Layout) -> Iterator[list[bytes]]:
    from worker.datasets.examples import read_examples

    examples = read_examples([file], layout, multi_label=bool(layout.label_separator))
    yield [
        _encode(id=id, text=text, label=labels[0])
        if len(labels) == 1
        else _encode(id=id, text=text, labels=labels)
        for id, text, labels in zip(examples.ids, examples.texts, examples.labels, strict=True)
    ]


def _encode(**fields: object) -> bytes:
    import json

    document = {name: value for name, value in fields.items() if value is not None}
    # Half a surrogate pair comes out as the escape that JSON has for it.
    return json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace")


def _key(value: bytes, field: str | None) -> bytes | None:
    if field is None:
        return None
    import msgspec

    try:
        found = msgspec.json.decode(value)[field]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return None if found is None else found.encode() if isinstance(found, str) else msgspec.json.encode(found)
