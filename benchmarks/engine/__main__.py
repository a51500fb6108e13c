"""The engine beside its peers: python -m benchmarks.engine CORPORA [TABLE...]

Run it where both this project and benchmarks/peers.txt are installed.
"""

import argparse
from pathlib import Path

from benchmarks.engine import features, few_examples, languages, learning, mail, noise, scope, topics

TABLES = {
    "topics": topics.accuracy_and_speed,
    "abstention": topics.abstention,
    "few-examples": few_examples.accuracy,
    "few-in-other-languages": few_examples.languages,
    "few-speed": few_examples.speed,
    "noise": noise.accuracy,
    "mail": mail.few_examples,
    "off-topic": scope.off_topic,
    "new-subject": scope.new_subject,
    "multi-label": topics.multi_label,
    "training": topics.training,
    "languages": languages.accuracy_and_speed,
    "real-traffic": languages.real_traffic,
    "learning": learning.from_nothing,
    "new-label": learning.new_label,
    "features": features.api,
    "commands": features.commands,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpora", type=Path)
parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; all by default")
arguments = parser.parse_args()
for name in arguments.tables or TABLES:
    print(f"\n## {name}\n")
    for number, row in enumerate(TABLES[name](arguments.corpora)):
        if number == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
