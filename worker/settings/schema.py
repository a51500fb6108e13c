"""Every setting but those of `kafka:`. The docs and the chart's schema are generated from these classes."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    field_validator,
    model_validator,
)

from worker.engine.labels import check_label, label_key
from worker.settings.kafka import KafkaSettings
from worker.settings.section import Section, suggest


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError(f"{name!r} is no topic name: use up to 249 letters, digits, '.', '_' and '-'")
    return name


def _check_pointer(pointer: str) -> str:
    if not pointer.startswith("/"):
        example = "/" + pointer.removeprefix("$.").replace(".", "/")
        raise ValueError(f"{pointer!r} is no JSON Pointer to a field: write it like {example or '/text'}")
    if re.search(r"~(?![01])", pointer):
        raise ValueError(f"{pointer!r} is no JSON Pointer: write '~' as '~0', and '/' in a name as '~1'")
    return pointer


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError("name a classifier with up to 64 letters, digits, '.', '_' and '-'")
    return name


def _as_list(given: Any) -> Any:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _as_phrases(given: Any) -> Any:
    """A lone phrase is not split, since it may hold commas."""
    if isinstance(given, str) and "\n" in given.strip():
        raise ValueError("give a list, with a dash before each phrase")
    phrases = given if isinstance(given, list) else [given]
    if any(isinstance(phrase, dict | bool | None) for phrase in phrases):
        raise ValueError("put quotes around a phrase that has a colon, or is a word like true or null")
    return phrases


Topic = Annotated[str, AfterValidator(_check_topic)]
Pointer = Annotated[str, AfterValidator(_check_pointer)]
Label = Annotated[str, AfterValidator(check_label)]
ClassifierName = Annotated[str, AfterValidator(_check_name)]
_ONE_OR_MORE = BeforeValidator(_as_list)
Phrases = Annotated[list[str], BeforeValidator(_as_phrases), Field(min_length=1)]


class RegistrySettings(Section):
    url: str = Field(pattern=r"^https?://[^@\s]+$")
    """Address of the schema registry, without credentials."""
    username: str | None = None
    """User for basic authentication."""
    password: SecretStr | None = None
    """Password of that user."""
    password_file: FilePath | None = None
    """File that holds `password`."""
    ca_file: FilePath | None = None
    """PEM file of the authorities to trust, in place of the system's."""
    certificate_file: FilePath | None = None
    """PEM certificate of the worker, for mutual TLS."""
    key_file: FilePath | None = None
    """PEM private key of that certificate."""

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.username) != self._has_secret("password"):
            raise ValueError("basic authentication needs username, and password or password_file")
        if bool(self.certificate_file) != bool(self.key_file):
            raise ValueError("mutual TLS needs both certificate_file and key_file")
        return self


class InputSettings(Section):
    topics: Annotated[list[Topic], _ONE_OR_MORE] = Field(default=[])
    """Topics to tag."""
    pattern: str | None = None
    """Regular expression: also tag each topic whose whole name matches it."""
    format: Literal["auto", "text", "json", "registry"] = "auto"
    """How values are read."""
    text: Annotated[list[Pointer], _ONE_OR_MORE] = Field(["/text"], min_length=1)
    """JSON Pointers to the text. Those that a document has are joined by line breaks."""
    id: Pointer = "/id"
    """JSON Pointer to the document's id. Where it is absent, the id is `topic:partition:offset`."""
    missing_text: Literal["dead-letter", "abstain"] = "dead-letter"
    """What becomes of a document with no string at any pointer of `text`."""
    registry: RegistrySettings | None = None
    """The schema registry, for the format `registry`."""

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern or None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if not self.topics and not self.pattern:
            raise ValueError("name the topics to tag in topics, or give a pattern")
        if (self.format == "registry") != (self.registry is not None):
            raise ValueError("format: registry and registry.url go together; set both or neither")
        return self

    def reads(self, topic: str) -> bool:
        return topic in self.topics or bool(self.pattern and re.fullmatch(self.pattern, topic))


class RouteSettings(Section):
    classifier: str | None = None
    """Classifier whose label picks the topic. Optional where there is only one."""
    labels: dict[Label, Topic] = Field(default={})
    """Topic for each label. Other labels go to `output.topic`."""
    abstained: Topic | None = None
    """Topic for documents that got no label."""

    @field_validator("labels")
    @classmethod
    def _check_distinct(cls, labels: dict[str, str]) -> dict[str, str]:
        if len(set(map(label_key, labels))) < len(labels):
            raise ValueError("two labels differ only in case, which makes them one label")
        return labels


class OutputSettings(Section):
    topic: Topic
    """Topic for results."""
    shape: Literal["result", "enriched"] = "result"
    """`result` holds the id, the source and the tags; `enriched` is the document with the tags added."""
    tags_field: str = Field("tags", min_length=1)
    """Field that holds the tags. An `enriched` document that has it already is dead-lettered."""
    dead_letter_topic: Topic | None = None
    """Topic for records that cannot be used. `<output.topic>.dead` if not set."""
    label_headers: bool = False
    """Also give each label as a header, `<header_prefix><classifier>`."""
    header_prefix: str = Field("tag.", pattern=r"^[!-~]*$")
    """Start of the names of those headers."""
    routes: RouteSettings | None = None
    """Send results to other topics by their label."""

    @model_validator(mode="after")
    def _check_field(self) -> Self:
        if self.tags_field in (("id", "source") if self.shape == "result" else ("text",)):
            raise ValueError(f"tags_field cannot be {self.tags_field!r}: the output uses that field already")
        return self

    @property
    def dead_letters(self) -> str:
        return self.dead_letter_topic or f"{self.topic}.dead"

    @property
    def result_topics(self) -> list[str]:
        routed = [*self.routes.labels.values(), self.routes.abstained] if self.routes else []
        return list(dict.fromkeys(filter(None, [self.topic, *routed])))


class ClassifierSettings(Section):
    model: str | None = Field(None, min_length=1)
    """A model file or `builtin:NAME`. A classifier that learns starts empty without it or `examples`."""
    examples: dict[Label, Phrases] = Field(default={})
    """In place of `model`: a few phrases for each of two or more labels, trained on at the start."""
    learn: bool = False
    """Learn from `feedback.topic`."""
    method: Literal["refined", "chi2", "rank"] = "refined"
    """Method of a classifier without `model`."""
    multi_label: bool = False
    """Whether a classifier without `model` gives several labels a text."""
    min_confidence: float | None = Field(None, ge=0, le=1)
    """Abstain below this confidence, 0.5 if not set. With 0, any text with words gets its best label."""
    labels: Annotated[list[Label], _ONE_OR_MORE] | None = Field(None, min_length=1)
    """Choose only among these labels."""
    top: int = Field(1, ge=1, le=100)
    """Above 1, each tag also lists this many candidates under `top`."""

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if not (self.model or self.examples or self.learn):
            raise ValueError("set model or examples, or learn: true to start empty")
        if self.model and self.examples:
            raise ValueError("give model or examples, not both")
        if self.model and (self.method != "refined" or self.multi_label):
            raise ValueError("method and multi_label come from the model; set them only without one")
        return self


class FeedbackSettings(Section):
    topic: Topic | None = None
    """Topic of labelled examples for the classifiers that learn."""
    snapshot_examples: int = Field(10_000, ge=1)
    """Write a snapshot after this many examples. A new replica replays only those after it."""
    snapshot_seconds: float = Field(600, gt=0)
    """Also write one this long after the first example that no snapshot holds."""


class ProcessingSettings(Section):
    threads: int | None = Field(None, ge=1, le=256)
    """Threads that score a large batch. If not set, it follows the container's CPU quota."""
    shutdown_seconds: float = Field(25, gt=0, le=3600)
    """After SIGTERM, the worker exits uncommitted if it has not finished within this time."""
    stall_seconds: float | None = Field(None, gt=0)
    """Liveness fails when the loop stands still this long, and the worker exits after half as long
    again. If not set, four times the longer of Kafka's `timeout_seconds` and `session_timeout_seconds`."""
    reload_seconds: float = Field(2, gt=0)
    """Time between looks at the model files of classifiers that do not learn."""


class HttpSettings(Section):
    host: str = "127.0.0.1"
    """Address for `/metrics`, `/livez` and `/readyz`."""
    port: int = Field(9464, ge=0, le=65535)
    """Their port. 0 takes a free one, which is logged."""


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """Least level that is logged."""
    format: Literal["auto", "json", "text"] = "auto"
    """`auto` is `text` on a terminal, and otherwise one JSON object a line."""

    @field_validator("level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> object:
        return level.lower() if isinstance(level, str) else level


class Settings(Section):
    kafka: KafkaSettings
    """The cluster, the client and the delivery guarantee."""
    input: InputSettings
    """What to read, and where its text is."""
    output: OutputSettings
    """What to write, and where."""
    classifiers: dict[ClassifierName, ClassifierSettings] = Field(min_length=1)
    """The classifiers by name. Each tags every document."""
    feedback: FeedbackSettings = FeedbackSettings()
    """Live learning."""
    processing: ProcessingSettings = ProcessingSettings()
    """Threads and deadlines."""
    http: HttpSettings = HttpSettings()
    """Metrics and health checks."""
    log: LogSettings = LogSettings()
    """Logs, which go to standard error."""

    @property
    def learners(self) -> list[str]:
        """The names of the classifiers that learn."""
        return [name for name, classifier in self.classifiers.items() if classifier.learn]

    @property
    def stall_seconds(self) -> float:
        return self.processing.stall_seconds or 4 * max(
            self.kafka.timeout_seconds, self.kafka.session_timeout_seconds
        )

    @property
    def journal_topic(self) -> str:
        return f"{self.kafka.group_id}.journal"

    @property
    def snapshot_topic(self) -> str:
        return f"{self.kafka.group_id}.snapshots"

    @property
    def replay_topic(self) -> str:
        """Where `dead-letters replay` keeps its place."""
        return f"{self.kafka.group_id}.replays"

    @model_validator(mode="after")
    def _check_feedback(self) -> Self:
        if self.learners and not self.feedback.topic:
            raise ValueError(f"classifiers.{self.learners[0]} learns, so set feedback.topic")
        if self.feedback.topic and not self.learners:
            raise ValueError("feedback.topic is set, but no classifier has learn: true")
        return self

    @model_validator(mode="after")
    def _check_routes(self) -> Self:
        routes, names = self.output.routes, list(self.classifiers)
        if routes and routes.classifier is None and len(names) > 1:
            raise ValueError(f"set output.routes.classifier to one of {', '.join(names)}")
        if routes and routes.classifier is not None and routes.classifier not in names:
            hint = suggest(routes.classifier, names)
            raise ValueError(f"output.routes.classifier: no classifier {routes.classifier!r} ({hint})")
        return self

    @model_validator(mode="after")
    def _check_topic_roles(self) -> Self:
        """Each topic has one role. An output that is read again would be tagged without end."""
        roles = [("output.topic", self.output.topic)]
        roles += [("output.routes", topic) for topic in self.output.result_topics[1:]]
        roles += [("output.dead_letter_topic", self.output.dead_letters)]
        if self.feedback.topic:
            roles += [("feedback.topic", self.feedback.topic)]
            roles += [("the journal", self.journal_topic), ("the snapshot topic", self.snapshot_topic)]
        taken: dict[str, str] = {}
        for role, topic in roles:
            if self.input.reads(topic):
                setting = "input.topics" if topic in self.input.topics else "input.pattern"
                raise ValueError(f"{setting} takes in {topic!r} ({role}), which would feed it back as input")
            if taken.setdefault(topic, role) != role:
                raise ValueError(f"{topic!r} is both {taken[topic]} and {role}; give each its own topic")
        return self
