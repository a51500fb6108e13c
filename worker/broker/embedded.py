"""librdkafka's in-process cluster, for the demo.

It keeps 5 MiB a partition in memory, and has no topic settings, compaction, security or real transactions.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

_CLUSTER_ID_PREFIX = "mockCluster"


@contextmanager
def embedded_cluster() -> Iterator[str]:
    """Run a cluster on loopback and yield its address."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    try:
        (broker,) = host.list_topics(timeout=10).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        host.close()


def is_embedded(cluster_id: str | None) -> bool:
    return (cluster_id or "").startswith(_CLUSTER_ID_PREFIX)
