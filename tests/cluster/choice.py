"""The best broker that this machine offers."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

from tests.cluster import apache
from worker.broker.embedded import embedded_cluster

NO_REAL_BROKER = "needs a real broker: set KAFKA_BOOTSTRAP, start Docker, or install Java 17 and Maven"


@dataclass(frozen=True)
class Cluster:
    bootstrap: str
    real: bool = True


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


def _container():
    from testcontainers.community.kafka import KafkaContainer

    container = (
        KafkaContainer("confluentinc/cp-kafka:7.6.0")
        .with_kraft()
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        .with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
    )
    # Docker would publish the port on every address.
    container.ports = dict.fromkeys(container.ports, ("127.0.0.1", None))
    return container


@contextmanager
def best_cluster():
    if bootstrap := os.environ.get("KAFKA_BOOTSTRAP"):
        yield Cluster(bootstrap)
    elif _docker_answers():
        with _container() as container:
            yield Cluster(container.get_bootstrap_server())
    elif apache.available():
        with apache.apache_kafka() as nodes:
            yield Cluster(apache.bootstrap_of(nodes))
    else:
        with embedded_cluster() as bootstrap:
            yield Cluster(bootstrap, real=False)
