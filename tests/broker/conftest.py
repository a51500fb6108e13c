from contextlib import ExitStack, closing

import pytest

from worker.broker.clients import connect


@pytest.fixture
def broker(client, kafka_settings):
    return connect(kafka_settings(client=client))


@pytest.fixture
def opened():
    """Closes a client when the test ends."""
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(closing(client))
