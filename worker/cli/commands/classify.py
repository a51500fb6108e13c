"""`ngram-worker classify`"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worker.cli.options import Labels, MinConfidence, Model, split_labels, with_layout_options
from worker.datasets.layout import Layout
from worker.errors import WorkerError

if TYPE_CHECKING:
    from worker.datasets.records import Records
    from worker.engine.predictions import Predictions


@with_layout_options(labelled=False)
def classify(
    model: Model,
    layout: Layout,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="Plain lines, JSON Lines, JSON, CSV, TSV or a folder. Standard input if not given.",
            show_default=False,
        ),
    ] = "-",
    min_confidence: MinConfidence = None,
    labels: Labels = None,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="Also list the K best candidates.")] = 1,
) -> None:
    """Label each text of a file.

    Piped, this prints one JSON object for each record, in order.
    """
    from worker.cli.printing import note
    from worker.datasets.formats import read_records
    from worker.engine.classifier import Classifier

    classifier = Classifier.load(model)

    def predict(texts: list[str]) -> "Predictions":
        return classifier.predict(texts, min_confidence=min_confidence, labels=split_labels(labels), top=top)

    # An unknown label is refused now, and not when the first text arrives.
    predict([""])
    if file == "-" and sys.stdin.isatty():
        note("Type a text on each line; Ctrl-D ends.")
    count = unreadable = 0
    first_problem = ""
    for records in read_records(file, layout, labelled=False):
        predictions = predict(records.texts)
        if sys.stdout.isatty():
            _print_columns(records, predictions, width=max(map(len, classifier.labels), default=0))
        else:
            _print_json(records, predictions, first_number=count + 1, with_candidates=top > 1)
        count += len(records.texts)
        unreadable += len(records.problems)
        if records.problems and not first_problem:
            first_problem = records.problem(min(records.problems))
    if unreadable:
        raise WorkerError(
            f"{unreadable:,} of {count:,} records could not be read. The first: {first_problem}"
        )


def _print_json(
    records: "Records", predictions: "Predictions", first_number: int, with_candidates: bool
) -> None:
    import msgspec

    from worker.messages.tags import encode_tags

    tags = encode_tags(predictions, with_candidates)
    for index in records.problems:
        tags[index] = _plain_json({"label": None, "error": records.problem(index)})
    ids = [number if given is None else given for number, given in enumerate(records.ids, first_number)]
    try:
        written = msgspec.json.Encoder().encode_lines(ids).splitlines()
    except (UnicodeEncodeError, OverflowError):
        written = list(map(_plain_json, ids))
    sys.stdout.buffer.write(
        b"".join([b'{"id":%b,%b\n' % (id, tag[1:]) for id, tag in zip(written, tags, strict=True)])
    )
    sys.stdout.buffer.flush()


def _plain_json(value: Any) -> bytes:
    """Slower than msgspec, but able to write half a surrogate pair."""
    import json

    return json.dumps(value, separators=(",", ":")).encode()


def _print_columns(records: "Records", predictions: "Predictions", width: int) -> None:
    import shutil

    from worker.cli.printing import excerpt, printable

    width = max(min(width, 30), len("(low_confidence)"))
    room = max(shutil.get_terminal_size().columns - width - 10, 20)
    for index, (text, prediction) in enumerate(zip(records.texts, predictions, strict=True)):
        if index in records.problems:
            print(f"{'(error)':<{width}}  {'':5}  {printable(records.problem(index))}")
            continue
        label = ", ".join(prediction.labels or ()) or prediction.label or f"({prediction.reason})"
        print(f"{printable(label):<{width}}  {prediction.confidence:.3f}  {excerpt(text, room)}")
        for candidate in prediction.top or ():
            if candidate.label != prediction.label:
                print(f"  {printable(candidate.label):<{width - 2}}  {candidate.confidence:.3f}")
