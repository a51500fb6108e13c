from contextlib import ExitStack

import pytest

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
