"""Builds the image with buildah, and tags a topic from inside it.

Needs root, buildah and a real broker: pytest tests/deploy/check_image.py
BASE_IMAGE names another base than the Dockerfile's.
"""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.cluster.records import read, unique, write
from tests.cluster.waiting import free_ports, wait_until
from tests.deploy.artefacts import ROOT, run
from tests.deploy.servers import background, fetch

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def buildah(program):
    # This driver and isolation work where overlay mounts and namespaces are not to be had.
    return [program("buildah"), "--storage-driver=vfs"]


@pytest.fixture(scope="module")
def container(buildah):
    image = unique("ngram-worker")
    base = [f"--build-arg=BASE_IMAGE={os.environ['BASE_IMAGE']}"] if "BASE_IMAGE" in os.environ else []
    run(*buildah, "bud", "--isolation=chroot", f"--tag={image}", *base, ROOT)
    name = run(*buildah, "from", "--pull-never", image).strip()
    yield name
    run(*buildah, "rm", name)
    run(*buildah, "rmi", image)


def test_user_is_not_root_and_cannot_change_the_installation(buildah, container):
    inside = *buildah, "run", "--isolation=chroot", container, "--"
    assert run(*inside, "id", "-u").strip() == "10001"
    assert run(*inside, "find", "/opt/ngram-worker", "-writable") == ""


def test_worker_tags_a_topic_and_writes_only_its_cache(
    buildah, container, real_cluster, kafka_section, new_topic, tmp_path
):
    source, results, (port,) = new_topic(), unique("tagged"), free_ports(1)
    settings = {
        "kafka": kafka_section(),
        "input": {"topics": [source]},
        "output": {"topic": results},
        "classifiers": {"language": {"model": "builtin:language"}},
        "http": {"port": port},
    }
    root = Path(run(*buildah, "mount", container).strip())
    config = root / "etc/worker.yaml"
    config.write_text(yaml.safe_dump(settings))
    image = json.loads(run(*buildah, "inspect", container))["OCIv1"]["config"]
    write(real_cluster.bootstrap, source, ["Guten Morgen, ich hätte gern einen Kaffee".encode()])

    # The check shares the host's network, so it keeps the worker on loopback.
    variables = "--env=NGRAM_WORKER_CONFIG=/etc/worker.yaml", "--env=NGRAM_WORKER_HTTP__HOST=127.0.0.1"
    command = (
        *buildah,
        "run",
        "--isolation=chroot",
        *variables,
        container,
        "--",
        *image["Entrypoint"],
        *image["Cmd"],
    )
    log = tmp_path / "worker.log"
    with background(log, *command):
        wait_until(lambda: fetch(f"http://127.0.0.1:{port}/readyz") is not None, log.read_text, seconds=300)
        assert (
            json.loads(read(real_cluster.bootstrap, results, 1)[0].value)["tags"]["language"]["label"] == "de"
        )
    assert run("find", root, "-user", "10001", "-not", "-path", f"{root}/var/cache/ngram-worker*") == ""
