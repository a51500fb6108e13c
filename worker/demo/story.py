"""What the demo sends, and in which order. Every tag that it shows comes back from the worker."""

import json
import time
from collections.abc import Iterator
from importlib.resources import files
from itertools import cycle, islice
from typing import Any, NamedTuple

import yaml

from worker.demo.stage import DOCUMENTS, FEEDBACK, LEARNER, Stage
from worker.messages.dead_letters import DeadLetter

_STORY_SECONDS = 24
_BURST = 20_000


class Chapter(NamedTuple):
    title: str


class Tagged(NamedTuple):
    text: str
    tags: dict[str, dict[str, Any]]
    is_right: bool | None  # Not known for everyday messages.


class Refused(NamedTuple):
    value: str
    cause: str


class Taught(NamedTuple):
    text: str
    label: str
    seconds: float


class Burst(NamedTuple):
    messages: int
    seconds: float


Event = Chapter | Tagged | Refused | Taught | Burst


def load_samples() -> dict[str, Any]:
    samples: dict[str, Any] = yaml.safe_load(files(__package__).joinpath("samples.yaml").read_bytes())
    return samples


def play(stage: Stage, samples: dict[str, Any], seconds: float) -> Iterator[Event]:
    """The whole story however short the time, and then everyday messages while time is left."""
    end = time.monotonic() + seconds
    lesson = samples["lesson"]
    steps = sum(len(samples[part]) for part in ("everyday", "paraphrases", "translations"))
    steps += sum(len(lesson[part]) for part in ("before", "corrections", "after"))
    pause = min(seconds, _STORY_SECONDS) / (steps + 8)  # Six chapters, the burst, and a last look.
    for event in _story(stage, samples):
        yield event
        time.sleep(pause)
    for sample in cycle(samples["everyday"]):
        if time.monotonic() + 2 > end:
            break
        yield _tag(stage, sample)
        time.sleep(pause)


def _story(stage: Stage, samples: dict[str, Any]) -> Iterator[Event]:
    yield Chapter(f"Messages arrive on the topic {DOCUMENTS}, and three classifiers tag each one.")
    yield from (_tag(stage, sample) for sample in samples["everyday"])
    values = [_value(sample) for sample in samples["everyday"] if isinstance(sample, str)]
    started = time.monotonic()
    stage.tag(list(islice(cycle(values), _BURST)))
    yield Burst(_BURST, time.monotonic() - started)

    yield Chapter(f"{LEARNER} has a dozen examples a label in its settings. These share no word with them.")
    yield from (_tag(stage, text, label) for text, label in samples["paraphrases"].items())
    yield Chapter("Its examples are all in English.")
    yield from (_tag(stage, text, label) for text, label in samples["translations"].items())

    lesson, label = samples["lesson"], samples["lesson"]["label"]
    yield Chapter(f"A new kind of message comes in. {LEARNER} has no label for it, and gets it wrong.")
    yield from (_tag(stage, text, label) for text in lesson["before"])
    yield Chapter(f"Corrections arrive on the topic {FEEDBACK}, with the new label {label}.")
    for text in lesson["corrections"]:
        started = time.monotonic()
        stage.teach(text, label)
        yield Taught(text, label, time.monotonic() - started)
    yield Chapter("The worker was not restarted. Here are more like them, which it has never seen.")
    yield from (_tag(stage, text, label) for text in lesson["after"])


def _tag(stage: Stage, sample: str | dict[str, str], expected: str | None = None) -> Tagged | Refused:
    record = stage.tag([_value(sample)])
    value = (record.value or b"").decode()
    if letter := DeadLetter.read(record):
        return Refused(value, letter.cause)
    document = json.loads(value)
    tags = document["tags"]
    return Tagged(document["text"], tags, tags[LEARNER]["label"] == expected if expected else None)


def _value(sample: str | dict[str, str]) -> bytes:
    return (
        json.dumps({"text": sample}, ensure_ascii=False) if isinstance(sample, str) else sample["raw"]
    ).encode()
