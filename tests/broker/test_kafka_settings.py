import pytest
from pydantic import ValidationError

from worker.broker.clients import connect
from worker.errors import UsageError
from worker.settings.kafka import KafkaSettings


def settings(**given):
    return KafkaSettings(**{"bootstrap_servers": "127.0.0.1:9092", "group_id": "g"} | given)


@pytest.mark.parametrize(
    "name",
    [
        "acks",
        "topic.request.required.acks",
        "enable.auto.commit",
        "enable_auto_commit",
        "auto.commit.enable",
        "enable.idempotence",
        "isolation_level",
        "auto.offset.reset",
        "partitioner",
        "transactional.id",
        "group.id",
        "delivery.report.only.error",
        "enable.ssl.certificate.verification",
        "ssl_check_hostname",
        "ssl_context",
        "kafka_client",
        "sasl_plain_password",
    ],
)
def test_properties_that_void_a_guarantee_are_refused(name):
    with pytest.raises(ValidationError, match=f"remove {name}: it") as error:
        settings(properties={name: "hunter2"})
    assert "hunter2" not in str(error.value)


def test_other_properties_reach_the_client_however_they_are_spelled(
    client, kafka_settings, new_topic, opened
):
    given = kafka_settings(client=client)
    properties = given.properties | {"linger_ms": "1", "client.id": "mine", "batch.size": 5_000_000}
    producer = opened(connect(given.model_copy(update={"properties": properties})).producer())
    assert producer.send(new_topic(), [None] * 300, [b"x" * 10_000] * 300, partition=0) == []
    producer.confirm()


def test_an_unknown_property_is_refused_at_the_start(client):
    with pytest.raises(UsageError, match=r"lingr.ms"):
        connect(settings(client=client, properties={"lingr.ms": 5}))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bootstrap_servers": "kafka"}, "host:port"),
        ({"bootstrap_servers": "PLAINTEXT://kafka:9092"}, "no scheme"),
        ({"static_membership": True}, "needs a replica_id"),
        ({"sasl": {"mechanism": "PLAIN", "username": "u"}}, "password or password_file"),
        ({"sasl": {"mechanism": "OAUTHBEARER"}}, "token_url or token_file"),
        (
            {"sasl": {"mechanism": "PLAIN", "username": "u", "password": "p", "password_file": __file__}},
            "not both",
        ),
        ({"tls": {"certificate_file": __file__}}, "both certificate_file and key_file"),
    ],
)
def test_incomplete_settings_say_what_is_missing(given, message):
    with pytest.raises(ValidationError, match=message):
        settings(**given)


def test_brokers_may_be_a_list():
    assert settings(bootstrap_servers=["a:1", " [::1]:2"]).bootstrap_servers == "a:1,[::1]:2"


def test_a_secret_comes_from_its_file_without_the_line_break(tmp_path):
    (tmp_path / "password").write_text(" pass word\r\n")
    sasl = settings(sasl={"mechanism": "plain", "username": "u", "password_file": tmp_path / "password"}).sasl
    assert sasl.secret("password") == " pass word"


def test_printed_settings_hold_no_secret():
    sasl = {"mechanism": "PLAIN", "username": "u", "password": "hunter2"}
    given = settings(sasl=sasl, properties={"ssl.keystore.password": "hunter2"})
    assert "hunter2" not in f"{given} {given!r} {given.model_dump()} {given.model_dump_json()}"
