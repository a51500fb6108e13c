"""A kafka-python loop that only forwards a fixed result. Arguments as for loop.py."""

import gc
import sys
from itertools import chain

from kafka import KafkaConsumer, KafkaProducer
from shared import FIXED_RESULT

bootstrap, group, source, target, _ = sys.argv[1:]
common = {"bootstrap_servers": bootstrap, "metrics_enabled": False}
consumer = KafkaConsumer(
    source,
    group_id=group,
    enable_auto_commit=False,
    auto_offset_reset="earliest",
    isolation_level="read_committed",
    max_poll_records=5000,
    fetch_max_bytes=4 << 20,
    **common,
)
producer = KafkaProducer(batch_size=256 << 10, linger_ms=5, **common)
gc.freeze()
gc.set_threshold(100_000)

while True:
    records = chain.from_iterable(consumer.poll(250).values())
    if futures := [producer.send(target, FIXED_RESULT, record.key, record.headers) for record in records]:
        producer.flush()
        assert all(future.succeeded() for future in futures)
        consumer.commit()
