"""A command reports progress between reading the journal and appending its switch: rivals strike there."""

import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from tests.cluster.records import read, write
from tests.cluster.waiting import wait_until
from tests.learning.fleet import feedback, fingerprint_after, silent, trained
from worker.errors import WorkerError
from worker.learning import changes
from worker.learning.entries import SWITCH_KEY
from worker.learning.history import History
from worker.learning.snapshots import Snapshots

RECORDS, LATE = feedback(60), feedback(5, "late")


def once(action):
    waiting = [action]
    return lambda *_: waiting and waiting.pop()()


def actions(fleet):
    return [step.switch.action for step in History(fleet.store, fleet.store.view(), "topic").steps]


@pytest.fixture
def replica(fleet):
    replica = fleet.start()
    fleet.teach(replica, RECORDS)
    return replica


def test_feedback_between_the_build_and_the_switch_is_learned_on_top(fleet, replica):
    def interrupt(records):
        return once(lambda: (fleet.teach(replica, records), fleet.agreed(replica)))

    changes.roll_back(fleet.new_store(), "topic", 10, False, interrupt(LATE[:2]))
    assert fleet.agreed(replica) == fingerprint_after(RECORDS[:50] + LATE[:2])
    fleet.teach(replica, LATE[2:3])
    changes.checkpoint(fleet.new_store(), interrupt(LATE[3:]))
    assert fleet.agreed(replica, fleet.start()) == fingerprint_after(RECORDS[:50] + LATE)
    assert replica.tally.outcomes == {"learned": 65}

    changes.roll_back(fleet.store, "topic", 1, False, silent)
    assert fleet.agreed(replica) == fingerprint_after(RECORDS[:50] + LATE[:4])


def test_commands_that_run_at_once_all_take_effect(new_fleet, client):
    fleet = new_fleet(client)
    replica, together = fleet.start(), threading.Barrier(3)
    fleet.teach(replica, RECORDS)
    jobs = [
        (changes.forget, None, [RECORDS[0]["id"]]),
        (changes.forget, "topic", [RECORDS[1]["id"]]),
        (changes.publish, "topic", trained(), True),
    ]
    with ThreadPoolExecutor(3) as pool:
        running = [
            pool.submit(job, fleet.new_store(), *arguments, once(lambda: together.wait(90)))
            for job, *arguments in jobs
        ]
        for each in running:
            each.result()
    assert fleet.agreed(replica, fleet.start()) == fingerprint_after(RECORDS[2:], trained())
    assert sorted(actions(fleet)) == ["forget", "forget", "publish", "start"]
    assert len(fleet.store.view().manifests) == 5  # Two bases and three models; no loser's is left.


def test_a_checkpoint_that_a_forget_overtakes_does_not_bring_the_example_back(fleet, replica):
    rival = once(lambda: changes.forget(fleet.store, None, [RECORDS[0]["id"]], silent))
    changes.checkpoint(fleet.new_store(), rival)
    assert fleet.agreed(replica, fleet.start()) == fingerprint_after(RECORDS[1:])
    assert len(fleet.store.view().manifests) == 1


def test_a_forget_that_a_checkpoint_overtakes_says_that_it_failed(fleet, replica):
    rival = once(lambda: changes.checkpoint(fleet.store, silent))
    with pytest.raises(WorkerError, match="part of the base at a checkpoint"):
        changes.forget(fleet.new_store(), None, [RECORDS[0]["id"]], rival)
    assert fleet.agreed(replica) == fingerprint_after(RECORDS)


def test_a_switch_that_is_written_twice_counts_once(fleet, replica):
    first = changes.roll_back(fleet.store, "topic", 10, False, silent).switch
    changes.roll_back(fleet.store, "topic", 10, False, silent)
    write(fleet.bootstrap, fleet.settings.journal_topic, [msgspec.json.encode(first)], [SWITCH_KEY])
    assert fleet.agreed(replica, fleet.start()) == fingerprint_after(RECORDS[:40])
    assert actions(fleet) == ["start", "rollback", "rollback"]


@pytest.mark.parametrize("stall", ["before its check", "after its check"])
def test_a_snapshot_begun_before_a_forget_does_not_outlive_the_checkpoint(new_fleet, monkeypatch, stall):
    fleet, stalled, resume = new_fleet(snapshot_examples=60), threading.Event(), threading.Event()
    write_snapshot = Snapshots.write

    def pause(place):
        if place == stall:
            stalled.set()
            resume.wait(90)

    def slow_write(self, manifest, data, is_wanted):
        if manifest.pinned:
            return write_snapshot(self, manifest, data, is_wanted)
        pause("before its check")
        return write_snapshot(self, manifest, data, lambda: (is_wanted(), pause("after its check"))[0])

    monkeypatch.setattr(Snapshots, "write", slow_write)
    replica = fleet.start()
    fleet.teach(replica, RECORDS)
    assert stalled.wait(90)
    changes.forget(fleet.store, None, [RECORDS[0]["id"]], silent)
    done = changes.checkpoint(fleet.store, lambda stage, _: stage.startswith("Waiting") and resume.set())
    resume.set()
    wait_until(lambda: not replica._saver._thread.is_alive())
    chunks = [each.key for each in read(fleet.bootstrap, fleet.settings.snapshot_topic) if each.value]
    assert {key.decode() for key in chunks if b"/" in key} == {f"{done.switch.recipes['topic'].base}/0"}
