"""Real workers, as an operator runs them."""

import json
import os
import subprocess
import sys

import pytest

from tests.cluster.records import committed, create_topic, read, write
from tests.cluster.waiting import wait_until
from tests.learning.fleet import feedback
from worker import Classifier
from worker.messages.dead_letters import DeadLetter

METHODS = "refined", "chi2", "rank"


def fingerprints(worker):
    return {
        each.labels["classifier"]: each.labels["fingerprint"]
        for each in worker.samples("ngram_worker_model_info")
    }


def replay_by_hand(fleet, method):
    journal = read(fleet.bootstrap, fleet.settings.journal_topic)
    examples = [json.loads(each.value) for each in journal if each.key == f"example:{method}".encode()]
    model = Classifier.empty(method)
    model.learn(*zip(*((one["text"], one["labels"], one["id"]) for one in examples), strict=True))
    return model, {one["id"] for one in examples}


@pytest.mark.parametrize(
    ("client", "delivery"), [("librdkafka", "exactly-once"), ("kafka-python", "at-least-once")]
)
def test_replicas_agree_after_a_kill_and_a_late_start(new_fleet, start_worker, tmp_path, client, delivery):
    fleet = new_fleet(
        client, {each: {"learn": True, "method": each} for each in METHODS}, snapshot_examples=300
    )
    config, settings, bootstrap = fleet.config, fleet.settings, fleet.bootstrap
    config["kafka"] |= {
        "delivery": delivery,
        "session_timeout_seconds": 4,
        "timeout_seconds": 10,
        "properties": {},
    }
    topic = create_topic(bootstrap, settings.feedback.topic, 6)
    create_topic(bootstrap, settings.input.topics[0])
    victim, *workers = [start_worker(config) for _ in range(3)]
    for worker in (victim, *workers):
        worker.wait_ready()
    victim.wait_until(lambda: victim.samples("ngram_worker_lag_records", topic=topic), "a share of feedback")
    sent = []

    def send_some():
        records = [one for each in METHODS for one in feedback(50, f"round{len(sent)}", classifier=each)]
        records += [records[0] | {"label": "relabelled"}, {"id": f"bad{len(sent)}", "text": "no label"}]
        keys = [one["id"].encode() for one in records]
        write(bootstrap, topic, [json.dumps(one).encode() for one in records], keys)
        sent.extend(records)

    victim.wait_until(lambda: send_some() or victim.metric("ngram_worker_lessons_total") > 1500, "learning")
    send_some()
    victim.kill()
    workers.append(start_worker(config))
    for _ in range(5):
        send_some()

    wait_until(
        lambda: committed(bootstrap, settings.kafka.group_id, topic) == len(sent), "all feedback to be taken"
    )
    end = fleet.store.span().end
    replayed = {method: replay_by_hand(fleet, method) for method in METHODS}
    expected = {method: model.fingerprint for method, (model, _) in replayed.items()}
    for method, (_, ids) in replayed.items():
        assert ids == {one["id"] for one in sent if one.get("classifier") == method}
    for worker in workers:
        worker.wait_until(
            lambda w=worker: w.metric("ngram_worker_journal_offset") == end, "the journal's end"
        )
        worker.wait_until(lambda w=worker: fingerprints(w) == expected, "the offline replay's fingerprints")

    bad = [one for one in sent if "label" not in one]
    letters = read(bootstrap, settings.output.dead_letters, len(bad))
    assert {DeadLetter.read(each).cause for each in letters} == {"invalid_feedback"}
    assert {each.key.decode() for each in letters} == {one["id"] for one in bad}
    assert len(letters) == len(bad) or delivery == "at-least-once"
    assert not any("round" in worker.log for worker in workers)  # Each text holds that word.

    for worker in workers:
        worker.kill()
    if client == "librdkafka":  # Once is enough: every kernel is compiled anew for the other CPU.
        for method in METHODS:
            export = [
                "model",
                "export",
                "--from-base",
                "--classifier",
                method,
                "-o",
                tmp_path / "generic.ngm",
            ]
            command = [sys.executable, "-m", "worker", *export, "--config", victim.config]
            subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True, timeout=200)
            assert (tmp_path / "generic.ngm").read_bytes() == replayed[method][0].to_bytes()
