from contextlib import ExitStack

import pytest
import yaml

from tests.cli.conftest import command  # noqa: F401
from tests.learning.fleet import Fleet


@pytest.fixture
def new_fleet(real_cluster, kafka_section):
    """All fleets of one test share their topics, like the old and new pods of a deployment."""
    with ExitStack() as fleets:

        def make(client="librdkafka", classifiers=None, **feedback):
            return fleets.enter_context(Fleet(kafka_section(client=client), classifiers, **feedback))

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
