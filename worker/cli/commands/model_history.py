"""`ngram-worker model history`"""

from collections import deque
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worker.cli.commands.run import Config
from worker.cli.fleet import ClassifierName, choose_learner, open_store
from worker.cli.options import AsJson

if TYPE_CHECKING:
    from worker.learning.history import Run, Step

_LABELS_SHOWN = 3


def history(
    config: Config = None,
    classifier: ClassifierName = None,
    last: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="Show the latest N rows.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the feedback and the commands that made a classifier's model, since the last checkpoint."""
    from worker.cli.printing import console, print_json, table
    from worker.learning.history import History
    from worker.settings.loading import load_settings

    settings = load_settings(config)
    name = choose_learner(settings, classifier)
    with open_store(settings) as store:
        events = store.with_view(lambda view: deque(History(store, view, name).events(), last))
    rows = [_row(event, name) for event in events]
    if as_json:
        print_json(rows, indent=2)
        return
    listing = table("Offset", "Time", "Event", "Detail", numeric=("Offset",))
    for row in rows:
        listing.add_row(str(row["offset"]), row["time"], row["event"], _detail(row))
    console().print(listing)


def _row(event: "Step | Run", name: str) -> dict[str, Any]:
    from worker.learning.history import Step

    time = datetime.fromtimestamp(event.timestamp / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    row = {"offset": event.offset, "time": time}
    if isinstance(event, Step):
        return row | {"event": event.switch.action, "fingerprint": event.switch.fingerprints[name]}
    labels = dict(event.labels.most_common())
    return row | {"event": "feedback", "examples": event.examples, "dropped": event.dropped, "labels": labels}


def _detail(row: dict[str, Any]) -> str:
    from worker.cli.printing import excerpt

    if "fingerprint" in row:
        return f"model {row['fingerprint']}"
    labels = [f"{excerpt(label, 30)} {count:,}" for label, count in row["labels"].items()]
    shown = ", ".join(labels[:_LABELS_SHOWN] + ["…"] * (len(labels) > _LABELS_SHOWN))
    dropped = f", {row['dropped']:,} dropped" * bool(row["dropped"])
    return f"{row['examples']:,} example{'s' * (row['examples'] != 1)}{dropped}: {shown}"
