from tests.cluster.waiting import wait_until
from tests.learning.fleet import Fleet, feedback, taught
from worker import Classifier
from worker.broker.embedded import embedded_cluster


def test_replicas_that_start_together_learn_one_model(new_fleet, client):
    fleet = new_fleet(client, snapshot_examples=100)
    replicas = [fleet.launch() for _ in range(3)]
    assert fleet.agreed(*replicas) == Classifier.empty().fingerprint
    assert len(fleet.store.view().manifests) == 1

    records = feedback(300)
    for replica, start in zip(replicas, range(0, 300, 100), strict=True):
        assert not fleet.teach(replica, records[start : start + 100])
    expected = taught(Classifier.empty(), records).fingerprint
    assert fleet.agreed(*replicas) == expected

    wait_until(lambda: any(True in replica.tally.snapshots for replica in replicas), "a snapshot")
    late = fleet.start()
    assert fleet.agreed(late) == expected
    assert late.tally.outcomes["learned"] <= 200


def test_learning_works_on_the_in_process_cluster():
    with embedded_cluster() as address, Fleet({"bootstrap_servers": address, "group_id": "demo"}) as fleet:
        replica = fleet.start(check_topics=False)
        fleet.teach(replica, feedback(30))
        assert fleet.agreed(replica) == taught(Classifier.empty(), feedback(30)).fingerprint
