import json
from datetime import UTC, datetime

import pytest

from tests.cluster.records import read
from tests.cluster.waiting import wait_until
from tests.learning.fleet import feedback, fingerprint_after, taught, trained
from worker import Classifier

GOOD, LATER = feedback(100, "good"), feedback(20, "later")
WRONG = feedback(200, "confidential", label="wrong")


@pytest.mark.parametrize(
    ("client", "method"), [("librdkafka", "refined"), ("kafka-python", "chi2"), ("librdkafka", "rank")]
)
def test_wrong_feedback_is_taken_back_and_erased(new_fleet, model_command, client, method):
    fleet = new_fleet(client, {"topic": {"learn": True, "method": method}}, snapshot_examples=200)
    replicas, empty = [fleet.start(), fleet.start()], Classifier.empty(method)
    fleet.teach(replicas[0], GOOD)
    earlier = fleet.agreed(*replicas)
    fleet.teach(replicas[1], WRONG)
    assert fleet.agreed(*replicas) != earlier

    assert model_command(fleet, "rollback", "--last", 200).out == f"topic is now {earlier}\n"
    assert fleet.agreed(*replicas) == earlier

    fleet.teach(replicas[0], WRONG[:150] + LATER[:10] + WRONG[150:] + LATER[10:])
    wait_until(lambda: any(not each.pinned and each.span for each in fleet.store.view().manifests))
    model_command(fleet, "forget", *(one["id"] for one in WRONG))
    never_saw_them = taught(empty, GOOD + LATER)
    assert fleet.agreed(*replicas) == never_saw_them.fingerprint
    assert replicas[0].model("topic").to_bytes() == never_saw_them.to_bytes()

    assert any(b"confidential" in each.value for each in read(fleet.bootstrap, fleet.settings.journal_topic))
    model_command(fleet, "checkpoint")
    (switch,) = read(fleet.bootstrap, fleet.settings.journal_topic)
    assert b"confidential" not in switch.value
    (base,) = (each for each in fleet.store.view().manifests if each.span)
    left = read(fleet.bootstrap, fleet.settings.snapshot_topic)
    assert {each.key for each in left if each.value and b"/" in each.key} == set(base.chunk_keys())
    assert fleet.store.snapshots.read(base).to_bytes() == never_saw_them.to_bytes()
    assert fleet.agreed(*replicas, fleet.start()) == never_saw_them.fingerprint

    assert "last checkpoint" in model_command(fleet, "rollback", "--to", 50, code=2).err
    assert "checkpoint" in model_command(fleet, "forget", GOOD[0]["id"], code=1).err


def test_rollback_finds_its_point(fleet, model_command):
    replica = fleet.start()
    fleet.teach(replica, GOOD)
    fleet.agreed(replica)
    moment = datetime.now(UTC).isoformat()
    wait_until(lambda: (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds() > 0.002)
    for _ in range(2):  # As after a crash.
        fleet.teach(replica, WRONG)

    def after(*arguments):
        model_command(fleet, "rollback", *arguments)
        return fleet.agreed(replica)

    assert after("--last", 199) == fingerprint_after(GOOD + WRONG[:1])
    assert after("--to", moment) == fingerprint_after(GOOD)
    assert after("--to", 1 + 60) == fingerprint_after(GOOD[:60])
    # A rollback can itself be taken back.
    assert after("--to", fingerprint_after(GOOD + WRONG[:7])) == fingerprint_after(GOOD + WRONG[:7])
    assert after("--to", Classifier.empty().fingerprint) == Classifier.empty().fingerprint

    for arguments, code, hint in [
        ((), 2, "either --to"),
        (("--last", 1), 2, "only 0 examples"),
        (("--to", 10_000), 2, "outside 0 to"),
        (("--to", "yesterday"), 2, "no offset, fingerprint or time"),
        (("--to", "2026-05-31T14:30"), 2, "time zone"),
        (("--to", "2001-01-01T00:00Z"), 2, "begins after"),
        (("--to", "2999-01-01T00:00Z"), 1, "nothing to take back"),
        (("--to", "0123456789ab"), 1, "has not had the fingerprint"),
        (("--last", 1, "--classifier", "other"), 2, "one that learns: topic"),
    ]:
        assert hint in model_command(fleet, "rollback", *arguments, code=code).err


def test_publish_keeps_feedback_unless_told_otherwise(fleet, model_command, tmp_path):
    base, file = trained("chi2"), tmp_path / "base.ngm"
    base.save(file)
    replica = fleet.start()
    fleet.teach(replica, GOOD)
    model_command(fleet, "forget", GOOD[0]["id"])
    model_command(fleet, "publish", file)
    assert fleet.agreed(replica) == fingerprint_after(GOOD[1:], base)

    fleet.teach(replica, LATER)
    rows = json.loads(model_command(fleet, "history", "--json").out)
    assert [row["event"] for row in rows] == ["start", "feedback", "forget", "publish", "feedback"]
    assert (rows[1]["offset"], rows[1]["examples"], rows[1]["dropped"]) == (1, 100, 1)
    assert rows[3]["fingerprint"] == fingerprint_after(GOOD[1:], base)

    model_command(fleet, "rollback", "--to", rows[3]["offset"], "--keep-feedback")
    assert fleet.agreed(replica) == fingerprint_after(GOOD[1:] + LATER)
    assert "undoes the forget" in model_command(fleet, "rollback", "--to", rows[2]["offset"]).err
    assert fleet.agreed(replica) == fingerprint_after(GOOD)

    model_command(fleet, "checkpoint")
    assert "before the last checkpoint" in model_command(fleet, "publish", file).err
    fleet.teach(replica, LATER)
    model_command(fleet, "publish", file, "--discard-feedback")
    assert fleet.agreed(replica, fleet.start()) == base.fingerprint


def test_changed_examples_reach_the_fleet_by_publish(new_fleet, model_command, caplog):
    examples = {"billing": ["charged twice"], "bug": ["it crashes"]}
    old = new_fleet(classifiers={"topic": {"examples": examples, "learn": True}})
    replica = old.start()
    old.teach(replica, LATER)
    new = new_fleet(classifiers={"topic": {"examples": examples | {"login": ["no access"]}, "learn": True}})
    assert "login" not in new.start().model("topic").labels
    assert "ngram-worker model publish --from-settings --classifier topic" in caplog.text

    model_command(new, "publish", "--from-settings")
    base = Classifier.train(["charged twice", "it crashes", "no access"], ["billing", "bug", "login"])
    assert old.agreed(replica) == fingerprint_after(LATER, base)


def test_publish_says_what_the_new_base_cannot_learn(new_fleet, model_command):
    several = new_fleet(classifiers={"topic": {"learn": True, "multi_label": True}})
    replica = several.start()
    both, neither = (
        {"text": "refund for the parcel", "labels": ["billing", "shipping"]},
        {"text": "hello", "labels": []},
    )
    assert not several.teach(replica, [*GOOD, both, neither])
    exported = model_command(several, "export", "--examples").out.splitlines()
    assert [json.loads(line)["labels"] for line in exported[-3:]] == [[GOOD[-1]["label"]], both["labels"], []]
    assert "refused 2 of" in model_command(new_fleet(), "publish", "--empty").err
    assert several.agreed(replica) == fingerprint_after(GOOD)


def test_only_publish_works_before_the_first_worker(fleet, model_command, tmp_path):
    trained().save(tmp_path / "base.ngm")
    assert "check kafka.group_id" in model_command(fleet, "history", code=2).err
    assert "cannot read the model" in model_command(fleet, "publish", tmp_path / "none.ngm", code=1).err
    model_command(fleet, "publish", tmp_path / "base.ngm")
    assert fleet.agreed(fleet.start()) == trained().fingerprint


def test_export_gives_the_model_and_the_examples(fleet, model_command, command, tmp_path):
    replica, nameless = fleet.start(), {"text": "no id \x1b[31m here", "label": "[bold]\u202eodd"}
    relabelled = GOOD[0] | {"label": "other"}
    records = [*GOOD, nameless, relabelled, nameless]
    fleet.teach(replica, records)

    model_command(fleet, "export", "--output", tmp_path / "live.ngm")
    assert Classifier.load(tmp_path / "live.ngm").fingerprint == fleet.agreed(replica)

    printed = model_command(fleet, "export", "--examples").out
    latest = [json.loads(line) for line in printed.splitlines()]
    sources = [one.pop("source") for one in latest]
    assert latest == [*GOOD[1:], relabelled, nameless | {"id": None}]
    assert not {"\x1b", "\u202e"} & set(printed + model_command(fleet, "history").out)

    model_command(fleet, "export", "--examples", "--with-repeats", "--output", tmp_path / "all.jsonl")
    Classifier.empty().save(tmp_path / "empty.ngm")
    command("learn", tmp_path / "all.jsonl", "-m", tmp_path / "empty.ngm", "-o", tmp_path / "again.ngm")
    assert Classifier.load(tmp_path / "again.ngm").fingerprint == fleet.agreed(replica)

    notes = model_command(fleet, "forget", sources[-1], GOOD[0]["id"], "mistyped").err
    assert "Dropped 4 " in notes and "mistyped" in notes
    assert fleet.agreed(replica) == fingerprint_after(GOOD[1:])
