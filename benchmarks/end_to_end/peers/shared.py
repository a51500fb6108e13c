"""What the peers have in common. The client settings are those that the worker was tuned to."""

FIXED_RESULT = (
    b'{"id":"document-100000","source":{"topic":"documents","partition":3,"offset":100000},'
    b'"tags":{"tag":{"label":"Business","confidence":0.9981,"score":0.4112,"model":"9f2c41d07a6b"}}}'
)
CONSUMER = {
    "auto.offset.reset": "earliest",
    "check.crcs": True,
    "fetch.max.bytes": 4 << 20,
    "max.partition.fetch.bytes": 2 << 20,
    "queued.max.messages.kbytes": 8 << 10,
    "queued.min.messages": 20_000,
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 100,
    "socket.nagle.disable": True,
}
PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "linger.ms": 3,
    "queue.buffering.max.messages": 0,
    "socket.nagle.disable": True,
}
