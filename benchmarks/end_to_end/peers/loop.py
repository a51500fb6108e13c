"""The loop that a careful user would write on confluent-kafka, with the worker's own client settings.

Arguments: BOOTSTRAP GROUP INPUT OUTPUT, then `forward`, `pycld2` or the path of a fastText model.
"""

import gc
import sys
import time
from collections import deque
from itertools import repeat

import orjson
from confluent_kafka import Consumer, Message, Producer
from shared import CONSUMER, FIXED_RESULT, PRODUCER

bootstrap, group, source, target, job = sys.argv[1:]
BATCH, COMMIT_SECONDS = 5000, 0.5


def fasttext_tags(texts):
    # The binding's own batch call: `predict` only adds a pass over the texts in Python.
    lines = [text.lower().replace("\n", " ") + "\n" for text in texts]
    labels, chances = model.f.multilinePredict(lines, 1, 0.0, "strict")
    return [(label[0][9:], chance.item()) for label, chance in zip(labels, chances, strict=True)]


def pycld2_tag(text):
    try:
        _, code, percent, _ = pycld2.detect(text, isPlainText=True, bestEffort=True)[2][0]
    except pycld2.error:  # It refuses control characters.
        return None, 0
    return code, percent / 100


def results_of(messages):
    documents = list(map(orjson.loads, map(Message.value, messages)))
    texts = [document["text"] for document in documents]
    tags = map(pycld2_tag, texts) if job == "pycld2" else fasttext_tags(texts)
    return [
        orjson.dumps(
            {
                "id": document["id"],
                "source": {"topic": source, "partition": message.partition(), "offset": message.offset()},
                "tags": {"tag": {"label": label, "confidence": confidence}},
            }
        )
        for message, document, (label, confidence) in zip(messages, documents, tags, strict=True)
    ]


if job == "pycld2":
    import pycld2
elif job != "forward":
    import fasttext

    model = fasttext.load_model(job)

failures = []
consumer = Consumer(
    CONSUMER | {"bootstrap.servers": bootstrap, "group.id": group, "enable.auto.commit": False}
)
reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
producer = Producer(PRODUCER | reports | {"bootstrap.servers": bootstrap})
producer.list_topics(target)
consumer.subscribe([source])
gc.freeze()
gc.set_threshold(100_000)

commit_at = None
while True:
    messages = consumer.consume(BATCH, 0)
    if not messages and (first := consumer.poll(0.1)) is not None:
        messages = [first, *consumer.consume(BATCH, 0)]
    if messages:
        assert not any(map(Message.error, messages))
        values = repeat(FIXED_RESULT) if job == "forward" else results_of(messages)
        keys, headers = map(Message.key, messages), map(Message.headers, messages)
        unused = repeat(-1), repeat(None), repeat(None), repeat(0)
        deque(map(producer.produce, repeat(target), values, keys, *unused, headers), 0)
        producer.poll(0)
        commit_at = commit_at or time.monotonic() + COMMIT_SECONDS
    if commit_at and time.monotonic() > commit_at:
        assert producer.flush() == 0 and not failures
        consumer.commit(asynchronous=False)
        commit_at = None
