import textwrap

import pytest
import yaml

from worker.errors import UsageError
from worker.settings.loading import load_settings, parse_settings

BASE = """
kafka: {bootstrap_servers: "kafka:9092", group_id: tagger}
input: {topics: [documents]}
output: {topic: documents.tagged}
classifiers:
  Ticket-Topic: {model: topic.ngm}
"""
LEARNING = {"classifiers": {"topic": {"learn": True}}, "feedback": {"topic": "feedback"}}


@pytest.fixture
def load(tmp_path):
    def load(text=BASE, encoding="utf-8", **environment):
        path = tmp_path / "worker.yaml"
        path.write_text(textwrap.dedent(text), encoding=encoding)
        return load_settings(path, environment)

    return load


def refusal(call, *arguments, **options):
    with pytest.raises(UsageError) as raised:
        call(*arguments, **options)
    return str(raised.value)


def test_defaults_are_safe(load):
    settings = load()
    assert settings.http.host == "127.0.0.1"
    assert settings.output.dead_letters == "documents.tagged.dead"
    assert settings.input.text == ["/text"]


def test_variables_override_the_file(load):
    settings = load(
        NGRAM_WORKER_KAFKA__BOOTSTRAP_SERVERS="other:9093",
        NGRAM_WORKER_INPUT__TOPICS="a, b",
        NGRAM_WORKER_INPUT__TEXT='["/title", "/body"]',
        NGRAM_WORKER_CLASSIFIERS__TICKET_TOPIC__MIN_CONFIDENCE="0.6",
        NGRAM_WORKER_HTTP__PORT="80",
    )
    assert (settings.kafka.bootstrap_servers, settings.kafka.group_id) == ("other:9093", "tagger")
    assert (settings.input.topics, settings.input.text) == (["a", "b"], ["/title", "/body"])
    assert settings.classifiers["Ticket-Topic"].min_confidence == 0.6
    assert settings.http.port == 80


def test_variables_alone_are_enough():
    environment = {
        "NGRAM_WORKER_KAFKA__BOOTSTRAP_SERVERS": "[::1]:9092",
        "NGRAM_WORKER_KAFKA__GROUP_ID": "7",
        "NGRAM_WORKER_INPUT__TOPICS": "in",
        "NGRAM_WORKER_OUTPUT__TOPIC": "out",
        "NGRAM_WORKER_CLASSIFIERS": '{"language": {"model": "builtin:language"}}',
    }
    assert load_settings(None, environment).classifiers["language"].model == "builtin:language"


def test_variables_that_kubernetes_injects_are_ignored(load):
    injected = {
        "NGRAM_WORKER_PORT": "tcp://10.0.0.1:9464",
        "NGRAM_WORKER_SERVICE_HOST": "10.0.0.1",
        "NGRAM_WORKER_PORT_9464_TCP_PROTO": "tcp",
        "NGRAM_WORKER_HTTP_PORT": "tcp://10.0.0.2:80",
    }
    assert load(**injected) == load()


def test_an_unknown_key_gets_a_suggestion(load):
    assert "did you mean 'topics'" in refusal(load, BASE.replace("topics", "topcis"))
    assert "did you mean 'group_id'" in refusal(load, NGRAM_WORKER_KAFKA__GROUPID="x")
    assert "did you mean 'kafka'" in refusal(load, NGRAM_WORKER_KAFAK__GROUP_ID="x")


def test_yaml_keeps_norwegian_and_leading_zeros(load):
    settings = load("""
        kafka:
          bootstrap_servers: kafka:9092
          group_id: tagger
          sasl: {mechanism: PLAIN, username: on, password: 0123}
        input: {topics: [2024-01-01]}
        output: {topic: out, routes: {labels: {no: norwegian, 1: one, true: yes}}}
        classifiers:
          language: {model: builtin:language, labels: [no, da], learn: false}
        log:
    """)
    assert settings.classifiers["language"].labels == ["no", "da"]
    assert settings.output.routes.labels == {"no": "norwegian", "1": "one", "true": "yes"}
    assert settings.kafka.sasl.secret("password") == "0123"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(load, encoding):
    assert load(BASE.replace("\n", "\r\n"), encoding) == load()


def test_a_repeated_key_is_refused(load):
    assert "line 7: not valid YAML: this key is given twice" in refusal(load, BASE + "input: {topics: [b]}")


def test_a_tab_is_named(load):
    assert r"line 2: not valid YAML: found character '\t'" in refusal(load, "kafka:\n\tgroup_id: a")


def test_a_secret_comes_from_a_file_and_is_never_shown(load, tmp_path):
    (tmp_path / "password").write_text("hunter2-hunter2\n")
    registry = {
        "NGRAM_WORKER_INPUT__FORMAT": "registry",
        "NGRAM_WORKER_INPUT__REGISTRY__URL": "https://registry",
        "NGRAM_WORKER_INPUT__REGISTRY__USERNAME": "worker",
    }
    settings = load(**registry, NGRAM_WORKER_INPUT__REGISTRY__PASSWORD_FILE=str(tmp_path / "password"))
    assert settings.input.registry.secret("password") == "hunter2-hunter2"

    shown = [
        repr(load(**registry, NGRAM_WORKER_INPUT__REGISTRY__PASSWORD="hunter2-hunter2")),
        refusal(load, **registry, NGRAM_WORKER_INPUT__REGISTRY__PASWORD="hunter2-hunter2"),
        refusal(load, **registry | {"NGRAM_WORKER_INPUT__REGISTRY__URL": "https://me:hunter2@registry"}),
        *(refusal(load, f"kafka:\n  password: {start}hunter2-hunter2\n") for start in ("*", "!", '"', "[")),
    ]
    assert "hunter2" not in "".join(shown)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"output": {"topic": "documents"}}, "input.topics takes in 'documents' (output.topic)"),
        ({"input": {"pattern": "documents.*"}}, "input.pattern takes in 'documents.tagged'"),
        ({"input": {"pattern": ".*dead"}}, "(output.dead_letter_topic)"),
        ({"output": {"topic": "a", "routes": {"abstained": "documents"}}}, "(output.routes)"),
        ({"output": {"topic": "a", "dead_letter_topic": "a"}}, "give each its own topic"),
        (LEARNING | {"input": {"pattern": "tagger.*"}}, "(the journal)"),
        (LEARNING | {"output": {"topic": "a", "routes": {"abstained": "feedback"}}}, "its own topic"),
        ({"classifiers": {"topic": {"learn": True}}}, "set feedback.topic"),
        ({"feedback": {"topic": "feedback"}}, "no classifier has learn: true"),
        ({"classifiers": {"topic": {}}}, "classifiers.topic: set model"),
        ({"classifiers": {}}, "classifiers: must not be empty"),
        ({"classifiers": {"a b": {"model": "m"}}}, "name a classifier with"),
        ({"classifiers": {"a": {"model": "m", "min_confidence": 60}}}, "classifiers.a.min_confidence"),
        ({"classifiers": {"a": {"model": "m", "min_confidence": "nan"}}}, "classifiers.a.min_confidence"),
        ({"input": {}}, "name the topics"),
        ({"input": {"pattern": "("}}, "not a regular expression"),
        ({"input": {"topics": ["a b"]}}, "is no topic name"),
        ({"input": {"topics": ["a"], "text": "after.body"}}, "write it like /after/body"),
        ({"input": {"topics": ["a"], "format": "registry"}}, "registry.url"),
        ({"output": {"topic": "a", "tags_field": "id"}}, "tags_field cannot be 'id'"),
        ({"output": {"topic": "a", "routes": {"classifier": "Ticket-Topik"}}}, "did you mean 'Ticket-Topic'"),
        ({"kafka": {"group_id": "a"}}, "kafka.bootstrap_servers: required"),
    ],
)
def test_refusals_name_the_setting(changes, expected):
    assert expected in refusal(parse_settings, yaml.safe_load(BASE) | changes)


def test_no_settings_at_all(tmp_path):
    assert "--config" in refusal(load_settings, None, {})
    assert "cannot read" in refusal(load_settings, tmp_path / "absent.yaml", {})
