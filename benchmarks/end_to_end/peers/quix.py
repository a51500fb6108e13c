"""Quix Streams with fastText, a message at a time as its API has it. Arguments as for loop.py."""

import sys
import tempfile

import fasttext
from quixstreams import Application, message_context
from shared import CONSUMER, PRODUCER

bootstrap, group, source, target, job = sys.argv[1:]
model = fasttext.load_model(job)


def tag(document):
    ((chance, label),) = model.f.predict(document["text"].lower().replace("\n", " ") + "\n", 1, 0.0, "strict")
    context = message_context()
    return {
        "id": document["id"],
        "source": {"topic": source, "partition": context.partition, "offset": context.offset},
        "tags": {"tag": {"label": label[9:], "confidence": chance}},
    }


app = Application(
    bootstrap,
    consumer_group=group,
    auto_offset_reset="earliest",
    consumer_extra_config=CONSUMER,
    producer_extra_config=PRODUCER,
    state_dir=tempfile.gettempdir(),
    loglevel="WARNING",
)
app.dataframe(app.topic(source)).apply(tag).to_topic(app.topic(target))
app.run()
