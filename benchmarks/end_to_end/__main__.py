"""python -m benchmarks.end_to_end CORPORA --peers PYTHON --quix PYTHON [--headline]"""

import argparse
import os
import re
import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmarks.end_to_end import workloads
from benchmarks.end_to_end.contenders import (
    fasttext_loop,
    forward_loop,
    kafka_python_loop,
    pycld2_loop,
    quix_streams,
    worker,
)
from benchmarks.end_to_end.distance import relay
from benchmarks.end_to_end.measuring import accuracy, latency, throughput
from benchmarks.end_to_end.workloads import CHINESE, FORMATS, LANGUAGE, LONG, MEDIUM, SHORT, Stage
from tests.cluster import apache
from tests.cluster.waiting import free_ports
from tests.service.registry_server import RegistryServer

OURS = {"ngram-worker": worker()}
FORWARD = {"(a) forward only": forward_loop}
FASTTEXT = {"(b) fastText, word pairs": fasttext_loop(2), "(b) fastText, words": fasttext_loop(1)}
TOPIC_PEERS = FORWARD | FASTTEXT | {"(c) Quix Streams, word pairs": quix_streams(2)}
EXACTLY_ONCE = {"exactly-once": worker(kafka={"delivery": "exactly-once"})}
KAFKA_PYTHON = {"kafka-python": worker(kafka={"client": "kafka-python"})}
DISTANT = {"ngram-worker": worker(distant=True)}
BEST_GUESS = {
    f"{client}, min_confidence 0": worker(kafka={"client": client}, classifier={"min_confidence": 0})
    for client in ("librdkafka", "kafka-python")
}
FEATURES = {
    "one thread": worker(processing={"threads": 1}),
    "enriched": worker(output={"shape": "enriched"}),
    "label headers": worker(output={"label_headers": True}),
    "three classifiers": worker(also=["20news", "lang-test"]),
    "ten examples a label": worker(examples=10),
    "chi2": worker("chi2"),
    "rank": worker("rank"),
}

# Each table: how to measure, on what, and whom. Ratios are to the first contender.
HEADLINE = {
    "Short": (throughput, SHORT, OURS | TOPIC_PEERS | EXACTLY_ONCE),
    "2 KB": (throughput, MEDIUM, OURS | TOPIC_PEERS),
    "Language": (throughput, LANGUAGE, OURS | {"(b) pycld2": pycld2_loop}),
    "Latency": (latency, SHORT, OURS),
}
THE_REST = {
    "Accuracy": (accuracy, MEDIUM, OURS | KAFKA_PYTHON | BEST_GUESS),
    "100 KB": (throughput, LONG, OURS | TOPIC_PEERS),
    "kafka-python": (throughput, SHORT, KAFKA_PYTHON | {"forward only": kafka_python_loop}),
    "20 ms away, short": (throughput, SHORT, DISTANT),
    "20 ms away, 2 KB": (throughput, MEDIUM, DISTANT),
    "Features": (throughput, SHORT, OURS | FEATURES),
    "Chinese": (throughput, CHINESE, OURS),
    "Plain text": (throughput, replace(SHORT, format="text"), OURS),
    **{name: (throughput, replace(SHORT, format=name, count=600_000), OURS) for name in FORMATS},
    "Latency of others": (latency, SHORT, EXACTLY_ONCE | KAFKA_PYTHON | TOPIC_PEERS),
    "Latency, 2 KB": (latency, MEDIUM, OURS),
    "Latency, 100 KB at 100 a second": (partial(latency, rate=100), LONG, OURS),
}


def run_table(stage, title, measure, workload, contenders, options):
    runs = {name: [] for name in contenders if re.search(options.only, f"{title}: {name}")}
    if not runs or (contenders is DISTANT and not stage.distant_bootstrap):
        return
    for _ in range(options.rounds):  # In turn, so that a slow spell of the machine hits all alike.
        for name in runs:
            runs[name].append(measure(stage, workload, contenders[name], options.seconds))
    medians = {
        name: {figure: statistics.median(run[figure] for run in own) for figure in own[0]}
        for name, own in runs.items()
    }
    first = next(iter(medians.values()))
    for name, figures in medians.items():
        if rate := figures.get("messages/s"):
            rates = [run["messages/s"] for run in runs[name]]
            figures["spread %"] = 100 * (max(rates) - min(rates)) / rate
            figures["first's speed ×"] = first["messages/s"] / rate
            figures["first's CPU ×"] = first["CPU µs"] / figures["CPU µs"]

    size = statistics.mean(map(len, workloads.values_of(stage, workload)))
    print(f"\n{title}: {workload.corpus}, {size:,.0f} bytes a message\n")
    print(f"| {'':30}", *(f"{figure:>15}" for figure in first), sep=" | ", end=" |\n")
    print("|---" + "|--:" * len(first) + "|")
    for name, figures in medians.items():
        cells = (f"{value:15,.{0 if value >= 100 else 2}f}" for value in figures.values())
        print(f"| {name:30}", *cells, sep=" | ", end=" |\n", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(description="Time the worker and its peers through a real broker.")
    parser.add_argument("corpora", type=Path, help="folder with agnews, 20news, lang-test and thucnews-zh")
    parser.add_argument("--peers", type=Path, required=True, help="a Python with benchmarks/peers.txt")
    parser.add_argument("--quix", type=Path, required=True, help="a Python with benchmarks/quix.txt")
    parser.add_argument("--headline", action="store_true", help="only the headline figures")
    parser.add_argument("--only", default="", help="regular expression on 'table: contender'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="longest measurement")
    parser.add_argument("--models", type=Path, help="folder in which to keep the trained models")
    return parser.parse_args()


def main():
    options = parse_options()
    with ExitStack() as stack:
        bootstrap, distant = os.environ.get("KAFKA_BOOTSTRAP"), None
        if not bootstrap:
            # The tests' broker is set to start quickly; this one is to run quickly.
            # It also deletes one run's output at once, not during a later run.
            properties, java_options = {"log.segment.delete.delay.ms": 100}, ["-XX:TieredStopAtLevel=4"]
            (port,) = free_ports(1)
            distant = f"127.0.0.1:{port}"
            properties["advertised"] = {"DISTANT": distant}
            (node,) = stack.enter_context(
                apache.apache_kafka(1, properties, {"DISTANT": "PLAINTEXT"}, java_options)
            )
            stack.enter_context(relay(port, node.addresses["DISTANT"]))
            bootstrap = node.addresses["PLAINTEXT"]
        registry = stack.enter_context(RegistryServer())
        folder = options.models or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        stage = Stage(bootstrap, distant, registry.url, options.corpora, folder, options.peers, options.quix)
        stack.callback(delete_inputs, stage)
        for title, table in (HEADLINE if options.headline else HEADLINE | THE_REST).items():
            run_table(stage, title, *table, options)


def delete_inputs(stage):
    admin = AdminClient({"bootstrap.servers": stage.bootstrap})
    for topic in stage.topics.values():
        admin.delete_topics([topic])[topic].result()


if __name__ == "__main__":
    main()
