"""A contender takes a stage, a workload and two topics, and gives the command to run."""

import json
import sys

from benchmarks.end_to_end.workloads import FORMATS, PEERS, fasttext_model, first_examples, our_model
from tests.cluster.records import unique


def worker(method="refined", also=(), classifier=(), distant=False, examples=0, **sections):
    """`also` names the corpora of further classifiers; `sections` are added to the default settings.

    With `examples`, so many of each label stand in the settings in place of a model.
    """

    def command(stage, workload, source, target):
        if examples:
            classifiers = {"tag": {"examples": first_examples(stage, workload.corpus, examples)}}
        else:
            classifiers = {"tag": {"model": our_model(stage, workload.corpus, method), **dict(classifier)}}
        bootstrap = stage.distant_bootstrap if distant else stage.bootstrap
        settings = {
            "kafka": {"bootstrap_servers": bootstrap, "group_id": unique("bench")},
            "input": {"topics": [source]},
            "output": {"topic": target},
            "classifiers": classifiers | {corpus: {"model": our_model(stage, corpus)} for corpus in also},
            "processing": {},
            "http": {"port": 0},
            "log": {"level": "error"},
        }
        if workload.format in FORMATS:
            settings["input"] |= {"format": "registry", "registry": {"url": stage.registry_url}}
        path = stage.folder / "worker.yaml"
        path.write_text(json.dumps({name: own | sections.get(name, {}) for name, own in settings.items()}))
        return [sys.executable, "-m", "worker", "run", "--config", path]

    return command


def _peer(python, script, job):
    def command(stage, workload, source, target):
        places = stage.bootstrap, unique("bench"), source, target
        return [python(stage), PEERS / script, *places, job(stage, workload.corpus)]

    return command


def fasttext_loop(word_ngrams):
    return _peer(lambda stage: stage.peers_python, "loop.py", lambda *at: fasttext_model(*at, word_ngrams))


def quix_streams(word_ngrams):
    return _peer(lambda stage: stage.quix_python, "quix.py", lambda *at: fasttext_model(*at, word_ngrams))


forward_loop = _peer(lambda stage: stage.peers_python, "loop.py", lambda *_: "forward")
pycld2_loop = _peer(lambda stage: stage.peers_python, "loop.py", lambda *_: "pycld2")
kafka_python_loop = _peer(lambda _: sys.executable, "forward_kafka_python.py", lambda *_: "forward")
