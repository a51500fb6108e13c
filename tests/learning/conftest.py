from contextlib import ExitStack

import pytest
import yaml

from tests.cli.conftest import command  # noqa: F401
from tests.learning.fleet import Fleet

# A reader that moves to another offset first waits out the fetch under way.
_SHORT_FETCHES = {"librdkafka": {"fetch.wait.max.ms": 15}, "kafka-python": {"fetch_max_wait_ms": 15}}


@pytest.fixture
def new_fleet(real_cluster, kafka_section, monkeypatch):
    """All fleets of one test share their topics, like the old and new pods of a deployment."""
    monkeypatch.setattr("worker.learning.replica._POLL_SECONDS", 0.05)
    monkeypatch.setattr("worker.learning.saver._JITTER_SECONDS", 0.1)
    with ExitStack() as fleets:

        def make(client="librdkafka", classifiers=None, **feedback):
            kafka = kafka_section(client=client, properties=_SHORT_FETCHES[client])
            return fleets.enter_context(Fleet(kafka, classifiers, **feedback))

        yield make


@pytest.fixture
def fleet(new_fleet):
    return new_fleet()


@pytest.fixture
def model_command(command, tmp_path):  # noqa: F811
    """Runs `ngram-worker model ...` on a fleet, and checks the exit code."""

    def run(fleet, *arguments, code=0):
        config = tmp_path / "fleet.yaml"
        config.write_text(yaml.safe_dump(fleet.config))
        result = command("model", *arguments, "--config", config)
        assert result.code == code, result.err
        return result

    return run
