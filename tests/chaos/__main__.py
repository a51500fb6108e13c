"""The seed fixes the faults and their victims; what is in flight at each is up to the machine."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from tests.chaos.feeder import Feeder, Teacher
from tests.chaos.fleet import FAULTS, TOPIC_FAULTS, Fleet
from tests.cluster import apache
from tests.cluster.pipeline import Audit, Pipeline
from tests.cluster.records import create_topic, read
from tests.cluster.workers import small_model

# A share of the records is fed over this time, which covers the worst of its fault.
SECONDS_A_FAULT = 4
LONGER_SECONDS_A_FAULT = {Fleet.kill_broker_that_output_needs: 10}
QUICK_FAILOVER = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}


@dataclass(frozen=True)
class Learning:
    examples: int
    lost: int
    fingerprints: set


@dataclass(frozen=True)
class Run:
    client: str
    delivery: str
    records: int
    faults: int = 50
    module: str = "worker"

    def passes(self, audit, learning):
        if self.module != "worker":
            return audit.lost > 0
        if learning.lost or len(learning.fingerprints) != 1:
            return False
        return audit == Audit() if self.delivery == "exactly-once" else audit.lost == audit.wrong == 0


RUNS = {
    "librdkafka-at-least-once": Run("librdkafka", "at-least-once", 1_000_000),
    "librdkafka-exactly-once": Run("librdkafka", "exactly-once", 1_000_000),
    "kafka-python-at-least-once": Run("kafka-python", "at-least-once", 200_000),
    "kafka-python-exactly-once": Run("kafka-python", "exactly-once", 200_000),
    "commit-first": Run("librdkafka", "at-least-once", 200_000, faults=10, module="tests.chaos.commit_first"),
}


def torment(run, nodes, model, folder, seed):
    chance = random.Random(seed)
    faults = list(islice(cycle(FAULTS), run.faults))
    chance.shuffle(faults)
    pipeline = Pipeline(apache.bootstrap_of(nodes), model, partitions=12)
    feedback = create_topic(pipeline.bootstrap, f"{pipeline.input}.feedback", 3)
    kafka = {"client": run.client, "delivery": run.delivery}

    with closing(Fleet(pipeline, feedback, nodes, kafka, run.module, folder, chance)) as fleet:
        fleet.wait_ready()
        teacher, feeder = Teacher(pipeline.bootstrap, feedback), Feeder(pipeline)
        for number, fault in enumerate(faults, 1):
            print(f"  {time.strftime('%X')} {number:3} {fault.__name__:30} {pipeline.fed:9,} fed", flush=True)
            share = run.records * number // len(faults), LONGER_SECONDS_A_FAULT.get(fault, SECONDS_A_FAULT)
            if fault in TOPIC_FAULTS:
                feeder.finish()
                fleet.wait_for_commit(pipeline.fed)
                fault(fleet)
                feeder = Feeder(pipeline)
                feeder.feed(*share)
            else:
                # A fault may overlap the recovery from the last one, but work must go on between them.
                fleet.wait_for_commit(run.records * (number - 2) // len(faults))
                feeder.feed(*share)
                time.sleep(chance.uniform(0.3, 1.5))
                fault(fleet)
            fleet.wait_until(feeder.is_done, "the feeder")
        feeder.finish()
        teacher.finish()
        fleet.wait_for_commit(pipeline.fed)
        fleet.wait_for_feedback()
        fleet.wait_ready()
        journal = read(pipeline.bootstrap, f"{pipeline.group}.journal", seconds=600)
        learning = Learning(teacher.taught, teacher.missing_from(journal), fleet.fingerprints(len(journal)))
    print("  " + ", ".join(f"{n} {name}" for name, n in Counter(f.__name__ for f in faults).most_common()))
    return pipeline.audit(), learning


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"any of {', '.join(RUNS)}; all if none")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--records", type=int)
    parser.add_argument("--faults", type=int)
    options = parser.parse_args()
    if unknown := set(options.runs) - set(RUNS):
        parser.error(f"no run is called {unknown.pop()}")
    if not apache.available():
        parser.error("three brokers of its own are needed: install Java 17 and Maven")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Workers' logs are in {folder}, and are kept if a run fails.")
    model, failed = small_model(folder), False
    with apache.apache_kafka(3, QUICK_FAILOVER) as nodes:
        for name in options.runs or RUNS:
            run = RUNS[name]
            run = replace(run, records=options.records or run.records, faults=options.faults or run.faults)
            print(f"{name}: {run.records:,} records, {run.faults} faults, seed {options.seed}", flush=True)
            started = time.monotonic()
            found = torment(run, nodes, model, folder, options.seed)
            failed |= not run.passes(*found)
            verdict = "as required" if run.passes(*found) else "FAILED"
            print(
                f"{name}: {found[0]}, {found[1]} in {time.monotonic() - started:.0f} s, {verdict}", flush=True
            )
    if not failed:
        shutil.rmtree(folder)
    return int(failed)


sys.exit(main())
