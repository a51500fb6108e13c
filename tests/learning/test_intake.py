import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cluster.records import read
from tests.learning.fleet import feedback, fingerprint_after, silent
from worker import Classifier
from worker.engine.limits import MAX_LABELS, MAX_TEXT_BYTES
from worker.learning import changes
from worker.learning.entries import Example
from worker.learning.feedback import read_feedback
from worker.messages.causes import Cause, RecordError

ONE = {"topic": Classifier.empty()}
TWO = ONE | {"tags": Classifier.empty(multi_label=True)}


def parsed(value, models=ONE):
    return read_feedback(
        json.dumps(value).encode() if isinstance(value, dict | list) else value, "f:0:0", models
    )


@pytest.mark.parametrize(
    ("fields", "labels", "identity"),
    [
        ({"label": " Billing ", "id": "t-1", "note": {"by": "ui"}}, ["Billing"], "t-1"),
        ({"labels": ["a", "A"], "id": 17}, ["a"], "17"),
        ({"label": ["a"], "labels": None, "id": 17.0, "classifier": "topic"}, ["a"], "17"),
        ({"label": 0, "id": 0}, ["0"], "0"),
        ({"label": False, "id": " "}, ["false"], None),
        ({"label": "a", "id": 2**70}, ["a"], str(2**70)),
    ],
)
def test_feedback_is_read_as_people_write_it(fields, labels, identity):
    assert parsed({"text": "some words"} | fields) == (
        "topic",
        Example("some words", labels, "f:0:0", identity),
    )


def test_a_byte_order_mark_and_half_an_emoji_are_no_fault():
    value = b'\xef\xbb\xbf{"text": "cut \\ud83d", "labels": ["a", "b"], "classifier": "tags"}'
    assert parsed(value, TWO) == ("tags", Example("cut \ufffd", ["a", "b"], "f:0:0"))


@pytest.mark.parametrize(
    ("value", "models", "cause", "hint"),
    [
        (None, ONE, Cause.INVALID_FEEDBACK, "model forget"),
        (b"secret words", ONE, Cause.INVALID_JSON, "JSON"),
        (b'{"text": "\xff"}', ONE, Cause.NOT_UTF8, "UTF-8"),
        (["secret"], ONE, Cause.INVALID_FEEDBACK, "Expected `object`"),
        ({"label": "secret"}, ONE, Cause.INVALID_FEEDBACK, "`text`"),
        ({"text": "secret"}, ONE, Cause.INVALID_FEEDBACK, "`label` or `labels`"),
        ({"text": "secret", "label": "a", "labels": ["b"]}, ONE, Cause.INVALID_FEEDBACK, "either"),
        ({"text": "secret", "label": " "}, ONE, Cause.INVALID_FEEDBACK, "1 to 200"),
        ({"text": "secret", "labels": []}, ONE, Cause.INVALID_FEEDBACK, "takes one"),
        ({"text": "secret", "label": "secret" * 40}, ONE, Cause.INVALID_FEEDBACK, "1 to 200"),
        ({"text": "secret", "label": "secret\x1b[2J"}, ONE, Cause.INVALID_FEEDBACK, "control"),
        ({"text": "secret", "labels": ["a", "b"]}, ONE, Cause.INVALID_FEEDBACK, "takes one"),
        ({"text": "secret", "label": "a", "id": {}}, ONE, Cause.INVALID_FEEDBACK, "$.id"),
        ({"text": "secret", "label": "a", "classifier": "secret"}, ONE, Cause.INVALID_FEEDBACK, ": topic"),
        ({"text": "secret", "label": "a"}, TWO, Cause.INVALID_FEEDBACK, "topic, tags"),
        ({"text": "x" * (MAX_TEXT_BYTES + 1), "label": "a"}, ONE, Cause.TOO_LARGE, "16 MiB"),
    ],
)
def test_bad_feedback_names_its_cause_and_quotes_nothing(value, models, cause, hint):
    with pytest.raises(RecordError) as caught:
        parsed(value, models)
    assert caught.value.cause == cause and hint in str(caught.value) and "secret" not in str(caught.value)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
FIELDS = dict.fromkeys(["label", "labels", "id"], SCALARS | st.lists(SCALARS, max_size=2))


@given(st.binary() | st.fixed_dictionaries({"text": st.just("some words")}, optional=FIELDS))
def test_what_is_not_refused_can_be_learned(value):
    try:
        _, example = parsed(value)
    except RecordError:
        return
    (lesson,) = Classifier.empty().learn([example.text], [example.labels], [example.id])
    assert lesson.outcome == "learned"


def test_bad_feedback_stays_out_of_the_journal_and_its_neighbours_go_on(new_fleet, client):
    fleet = new_fleet(client)
    replica, good = fleet.start(), feedback(3)
    wordless, huge = {"text": " ?! ", "label": "a"}, {"text": "word " * 300_000, "label": "a"}
    refused = fleet.teach(replica, [b"{", good[0], wordless, good[1], huge, good[2]])
    causes = {row: error.cause for row, error in refused.items()}
    assert causes == {0: Cause.INVALID_JSON, 2: Cause.FEEDBACK_REFUSED, 4: Cause.TOO_LARGE}
    assert "max.message.bytes" in str(refused[4])
    assert fleet.agreed(replica) == fingerprint_after(good)
    assert len(read(fleet.bootstrap, fleet.settings.journal_topic)) == 1 + len(good)


def labelled(prefix, count):
    return [{"text": f"words of {prefix}{number}", "label": f"{prefix}{number}"} for number in range(count)]


def test_replicas_that_race_for_the_last_labels_refuse_just_what_the_learner_does(new_fleet, client):
    fleet = new_fleet(client)
    replicas, release = [fleet.start(), fleet.start()], threading.Event()
    for replica in replicas:  # The verdict must not wait for learners that are far behind.
        replica.tally.lessons = lambda *_: release.wait(120)
    assert not fleet.teach(replicas[0], labelled("first", 1))
    assert not fleet.teach(replicas[0], labelled("old", MAX_LABELS - 31))
    offers = labelled("left", 20), labelled("right", 20)
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(fleet.teach, replicas, offers))
    release.set()
    fleet.agreed(*replicas)

    refused = [offer[row]["label"] for offer, rows in zip(offers, verdicts, strict=True) for row in rows]
    offered = {one["label"] for offer in offers for one in offer}
    assert len(refused) == 10 and set(refused) == offered - set(replicas[0].model("topic").labels)

    end = fleet.store.span().end
    late = fleet.teach(replicas[1], [*labelled("late", 1), {"text": "more words", "label": "OLD3"}])
    assert list(late) == [0] and "1,000 labels" in str(late[0]) and fleet.store.span().end == end + 1


def test_a_switch_that_frees_labels_is_seen_by_the_next_feedback(fleet):
    replica = fleet.start()
    assert not fleet.teach(replica, labelled("old", MAX_LABELS - 1))
    changes.publish(fleet.store, "topic", Classifier.empty(), False, silent)
    assert not fleet.teach(replica, labelled("new", 5))
    assert fleet.agreed(replica) == fingerprint_after(labelled("new", 5))
