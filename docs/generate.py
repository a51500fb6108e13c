"""Writes settings.md and metrics.md from the code. With --picture, also demo.svg from a run of the demo."""

import io
import json
import re
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from rich.console import Console

from worker.demo import stage, story, view
from worker.messages.causes import Cause
from worker.service.metrics import STAGES, Metrics
from worker.settings.schema import Settings

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by `python -m docs.generate`. Change the code or that script, not this page. -->"

SETTINGS_INTRODUCTION = """\
# Settings

Settings come from the YAML file that `--config` or `NGRAM_WORKER_CONFIG` names. Environment variables
override it, and can stand in for it. `ngram-worker check` tests them against the cluster.

| In the file | As a variable |
|---|---|
| `kafka: {group_id: tagger}` | `NGRAM_WORKER_KAFKA__GROUP_ID=tagger` |
| `input: {topics: [a, b]}` | `NGRAM_WORKER_INPUT__TOPICS=a,b`, or a JSON array |
| `classifiers: {my-topic: {learn: true}}` | `NGRAM_WORKER_CLASSIFIERS__MY_TOPIC__LEARN=true` |

- An unknown or repeated key is an error. Variables without a double underscore, such as the
  `NGRAM_WORKER_PORT` that Kubernetes injects, are ignored unless they name a whole section.
- Each secret can come from a file, through its `_file` setting.
- Relative paths start from the working directory.
- Only `true` and `false` are booleans, so the language code `no` needs no quotes.
"""

METRICS_INTRODUCTION = f"""\
# Metrics

`/metrics` serves these in Prometheus's text format, on `http.host` and `http.port`. On Linux it also has the
usual process metrics, such as `ngram_worker_process_resident_memory_bytes`.
[Operations](operations.md) covers the dashboard and the alerts.

- Counters count work as it is done, so work that is repeated after a failure counts twice.
- Gauges of models, the journal and lag are refreshed twice a second. The series of a partition, a label or a
  fingerprint goes when its subject does.
- `delay_seconds` is estimated from up to 32 records of each batch.
- `label_drift` compares about the last 5,000 documents with about the last million, abstentions included.
  It starts at 0 with each process. `running_accuracy` covers the last 1,000 examples.
- `novelty` compares how well about the last 800 documents match their best label with how well earlier ones
  did. It is 0 for the first 2,400 documents of a process or a reloaded model, and after the labels change.
  So it misses a subject that was there from the start.
- `stage` is one of {", ".join(f"`{name}`" for name in STAGES)}.
  `cause` is one of the {len(Cause)} [causes of dead letters](messages.md#dead-letters).
"""


def _within(annotation):
    """An annotation and all that it is made of."""
    return [annotation, *(inner for argument in get_args(annotation) for inner in _within(argument))]


def _section_of(field):
    kinds = _within(field.annotation)
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _default(field):
    if field.is_required():
        return "required"
    if field.default is None:
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def _meaning(field):
    meaning = " ".join(field.description.split())
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."
    return meaning


def _section_lines(path, field):
    if get_origin(field.annotation) is dict:
        path += ".NAME"
    fields = _section_of(field).model_fields
    yield from ("", f"## {path}", "", _meaning(field), "", "| Key | Default | Meaning |", "|---|---|---|")
    for name, inner in fields.items():
        if not _section_of(inner):
            yield f"| `{name}` | {_default(inner)} | {_meaning(inner)} |"
    for name, inner in fields.items():
        if _section_of(inner):
            yield from _section_lines(f"{path}.{name}", inner)


def settings_page():
    lines = [line for name, field in Settings.model_fields.items() for line in _section_lines(name, field)]
    return f"{NOTICE}\n{SETTINGS_INTRODUCTION}" + "\n".join(lines) + "\n"


def metrics_page():
    lines = ["", "| Metric | Type | Labels | Meaning |", "|---|---|---|---|"]
    for metric in vars(Metrics()).values():
        if hasattr(metric, "_labelnames"):
            (family,) = metric.collect()
            name = family.name + "_total" * (family.type == "counter")
            lines.append(
                f"| `{name}` | {family.type} | {', '.join(metric._labelnames)} | {family.documentation} |"
            )
    return f"{NOTICE}\n{METRICS_INTRODUCTION}" + "\n".join(lines) + "\n"


def demo_picture():
    samples = story.load_samples()
    with stage.running_worker(samples["examples"]) as running:
        screen = view.Screen(running)
        for event in story.play(running, samples, seconds=5):
            screen.add(event)
    console = Console(file=io.StringIO(), record=True, width=118, height=50, force_terminal=True)
    console.print(screen)
    # Without its web fonts, the picture loads nothing from elsewhere.
    return re.sub(
        r"\s*@font-face \{.*?\}", "", console.export_svg(title="ngram-worker demo"), flags=re.DOTALL
    )


PAGES = {"settings.md": settings_page, "metrics.md": metrics_page}

if __name__ == "__main__":
    for name, write in (PAGES | ({"demo.svg": demo_picture} if "--picture" in sys.argv else {})).items():
        (DOCS / name).write_text(write(), encoding="utf-8")
