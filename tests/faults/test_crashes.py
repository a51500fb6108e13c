"""Real workers that die or hang. Docstrings name the public report that a test answers."""

import json
import os
from collections import namedtuple
from dataclasses import replace

import pytest

from tests.cluster.pipeline import Audit, audit, headers_of, is_bad, key_of, value_of
from tests.cluster.records import read, set_config
from tests.cluster.waiting import wait_until


@pytest.mark.parametrize("delivery", ["at-least-once", "exactly-once"])
def test_after_sigkill_every_input_has_its_result(client, delivery, pipeline, start_worker):
    """confluentinc/librdkafka#1122: offsets were stored before the work was done."""
    named = {"replica_id": "pod-0", "static_membership": True}
    settings = pipeline.settings(client=client, delivery=delivery, **named)
    doomed = start_worker(settings, module="tests.faults.saboteur", env=os.environ | {"SABOTAGE": "kill"})
    pipeline.feed(100)
    pipeline.drain(doomed)
    pipeline.feed(6000)
    assert doomed.wait() == -9
    assert pipeline.committed() < pipeline.fed
    pipeline.drain(start_worker(settings))
    found = pipeline.audit()
    assert (found if delivery == "exactly-once" else replace(found, duplicates=0)) == Audit()


def test_a_stuck_loop_fails_liveness_and_an_idle_one_does_not(pipeline, start_worker):
    """getsentry/self-hosted#4326: a consumer hung in silence, and was evicted again and again."""
    settings = pipeline.settings() | {"processing": {"stall_seconds": 4}}
    worker = start_worker(settings, module="tests.faults.saboteur", env=os.environ | {"SABOTAGE": "hang"})
    worker.wait_ready()
    worker.wait_until(lambda: worker.metric("ngram_worker_stage_seconds_total", stage="poll") > 4.5)
    assert worker.get("/livez")[0] == worker.get("/readyz")[0] == 200
    pipeline.feed(200)
    wait_until(lambda: worker.get("/livez")[0] == 503, "liveness to fail")
    assert worker.wait() == 1
    assert pipeline.committed() <= 100


@pytest.mark.parametrize(("module", "loses"), [("worker", False), ("tests.chaos.commit_first", True)])
def test_a_commit_before_the_delivery_check_is_caught(module, loses, pipeline, start_worker):
    # Records linger until the check, so that only it can find out that they were refused.
    settings = pipeline.settings(commit_interval_seconds=0, properties={"linger.ms": 2000})
    worker = start_worker(settings, module=module)
    pipeline.feed(10)
    pipeline.drain(worker)
    read(pipeline.bootstrap, pipeline.output, at_least=10)
    set_config(pipeline.bootstrap, pipeline.output, "max.message.bytes", 1000)
    pipeline.feed(300)
    pipeline.drain(worker)
    worker.stop()
    assert (pipeline.audit().lost > 0) == loses


def test_the_audit_sees_each_kind_of_fault():
    Output = namedtuple("Output", "key value headers")
    count = 2000
    results = [Output(key_of(n), json.dumps({"id": n}), headers_of(n)) for n in range(count) if not is_bad(n)]
    dead = [Output(key_of(n), value_of(n), headers_of(n)) for n in range(count) if is_bad(n)]
    assert audit(count, results, dead) == Audit()
    assert audit(count, results[1:], dead[2:]) == Audit(lost=3)
    assert audit(count, results + results[:4], dead) == Audit(duplicates=4)
    assert audit(count, results[1:] + results[:1], dead) == Audit(out_of_order=1)
    assert audit(count, [results[0]._replace(key=b"other"), *results[1:]], dead) == Audit(lost=1, wrong=1)
