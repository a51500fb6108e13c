"""Installs the chart on a real API server, on loopback. No node joins it, so no pod runs.

Needs etcd, kube-apiserver, kubectl and helm: pytest tests/deploy/check_kubernetes.py
"""

import json
import secrets
import subprocess

import pytest
import trustme
import yaml

from tests.cluster.waiting import free_ports, wait_until
from tests.deploy.artefacts import CHART, MINIMAL_CONFIG, run
from tests.deploy.servers import background


@pytest.fixture(scope="module")
def kubeconfig(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    etcd, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    authority, token = trustme.CA(), secrets.token_hex()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    config = {
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://{api}", "certificate-authority": "ca.pem"}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "text"}}],
        "current-context": "test",
    }
    path = folder / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    path.chmod(0o600)
    with (
        background(
            folder / "etcd.log",
            program("etcd"),
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls=http://{etcd}",
            f"--advertise-client-urls=http://{etcd}",
            f"--listen-peer-urls=http://{peers}",
        ),
        background(
            folder / "apiserver.log",
            program("kube-apiserver"),
            f"--etcd-servers=http://{etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={api.partition(':')[2]}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC",
            f"--token-auth-file={folder}/tokens.csv",
            "--service-account-issuer=https://example.com",
            *(
                f"--{option}-file={folder}/server.pem"
                for option in (
                    "tls-cert",
                    "tls-private-key",
                    "service-account-key",
                    "service-account-signing-key",
                )
            ),
        ),
    ):
        ready = [program("kubectl"), f"--kubeconfig={path}", "get", "--raw=/readyz"]
        wait_until(lambda: subprocess.run(ready, capture_output=True).returncode == 0, "the API server")
        yield path


def test_chart_installs_and_its_pod_is_admitted_as_restricted(program, kubeconfig):
    def kubectl(*arguments, **options):
        return run(program("kubectl"), f"--kubeconfig={kubeconfig}", *arguments, **options)

    def deploy(verb, **values):
        values = yaml.safe_dump(values)
        run(
            program("helm"),
            f"--kubeconfig={kubeconfig}",
            verb,
            "ngram-worker",
            CHART,
            "--values=-",
            input=values,
        )
        return json.loads(kubectl("get", "deployment/ngram-worker", "--output=json"))

    def create_pod(deployment, name):
        template = deployment["spec"]["template"]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        return kubectl("create", "--filename=-", input=json.dumps(pod))

    kubectl("create", "namespace", "text")
    kubectl("label", "namespace", "text", "pod-security.kubernetes.io/enforce=restricted")
    installed = deploy("install", config=MINIMAL_CONFIG)
    assert "created" in create_pod(installed, "plain")

    upgraded = deploy(
        "upgrade",
        config=MINIMAL_CONFIG | {"classifiers": {"topic": {"model": "/models/topic.ngm"}}},
        models={"persistentVolumeClaim": {"claimName": "models"}},
        secrets=["kafka.user"],
        dashboard={"enabled": True},
    )
    assert upgraded["metadata"]["generation"] > installed["metadata"]["generation"]
    assert "created" in create_pod(upgraded, "with-volumes")

    # The namespace does refuse a pod that falls short.
    loosened = deploy("upgrade", config=MINIMAL_CONFIG, securityContext={"allowPrivilegeEscalation": True})
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        create_pod(loosened, "loosened")
