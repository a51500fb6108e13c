import pytest

from worker.broker.clients import connect


@pytest.fixture
def broker(client, kafka_settings):
    return connect(kafka_settings(client=client))
