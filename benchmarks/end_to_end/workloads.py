"""The input topics and the models, each made when first needed."""

import json
import os
import random
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import count, cycle, islice, repeat
from pathlib import Path

from benchmarks.corpora import read_single
from tests.cluster.records import create_topic, unique, write
from tests.service.registry_server import FORMATS, serializer_for
from worker import Classifier

PEERS = Path(__file__).parent / "peers"
PARTITIONS = 4
HEADERS = [("trace", b"0af7651916cd43dd8448eb211c80319c")]


@dataclass(frozen=True)
class Workload:
    name: str
    corpus: str
    count: int
    texts_a_message: int = 1
    format: str = "json"


SHORT = Workload("short", "agnews", 4_000_000)
MEDIUM = Workload("2 KB", "20news", 1_000_000)
LONG = Workload("100 KB", "20news", 30_000, texts_a_message=55)
LANGUAGE = Workload("language", "lang-test", 1_500_000)
CHINESE = Workload("Chinese", "thucnews-zh", 1_500_000)


@dataclass(frozen=True)
class Stage:
    bootstrap: str
    distant_bootstrap: str | None
    registry_url: str
    corpora: Path
    folder: Path
    peers_python: Path
    quix_python: Path
    topics: dict[Workload, str] = field(default_factory=dict, compare=False)


@cache
def values_of(stage, workload):
    """Each of the corpus's test texts once, shuffled."""
    split = "sentences" if workload.corpus == "lang-test" else "test"
    texts, _ = read_single(stage.corpora / workload.corpus / f"{split}.jsonl.gz")
    random.Random(0).shuffle(texts)
    step = workload.texts_a_message
    texts = ["\n".join(texts[start : start + step]) for start in range(0, len(texts) - step + 1, step)]
    documents = [{"id": f"document-{number}", "text": text} for number, text in enumerate(texts)]
    if workload.format == "text":
        return [text.encode() for text in texts]
    if workload.format in FORMATS:
        return list(map(serializer_for(workload.format, stage.registry_url), documents))
    return [json.dumps(document, ensure_ascii=False).encode() for document in documents]


def topic_of(stage, workload):
    if workload not in stage.topics:
        topic = stage.topics[workload] = create_topic(stage.bootstrap, unique("bench"), PARTITIONS)
        values, keys = cycle(values_of(stage, workload)), map(b"key-%d".__mod__, count())
        for _ in range(20):  # `write` buffers all that it is given.
            write(stage.bootstrap, topic, islice(values, workload.count // 20), keys, repeat(HEADERS))
        os.sync()  # Or the disk would be busy with it during the first run.
    return stage.topics[workload]


def our_model(stage, corpus, method="refined"):
    if corpus == "lang-test":
        return "builtin:language"
    path = stage.folder / f"{corpus}-{method}.ngm"
    if not path.exists():
        texts, labels = read_single(stage.corpora / corpus / "train.jsonl.gz")
        Classifier.train(texts, labels, method=method).save(path)
    return str(path)


def first_examples(stage, corpus, each):
    examples = defaultdict(list)
    for text, label in zip(*read_single(stage.corpora / corpus / "train.jsonl.gz"), strict=True):
        examples[label].append(text)
    return {label: texts[:each] for label, texts in examples.items()}


def fasttext_model(stage, corpus, word_ngrams):
    path = stage.folder / f"{corpus}-{word_ngrams}.bin"
    if not path.exists():
        arguments = [stage.corpora / corpus / "train.jsonl.gz", path, str(word_ngrams)]
        subprocess.run([stage.peers_python, PEERS / "train_fasttext.py", *arguments], check=True)
    return str(path)
