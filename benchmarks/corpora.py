"""Reads the public corpora: gzipped JSON Lines of {"id", "text", "labels"}."""

import gzip
import json
from pathlib import Path

TOPIC_SETS = ["20news", "r8", "agnews", "banking77", "clinc150", "thucnews-zh"]


def read(path: Path) -> tuple[list[str], list[list[str]]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    return [record["text"] for record in records], [record["labels"] for record in records]


def read_single(path: Path) -> tuple[list[str], list[str]]:
    """For the sets that have one label a text."""
    texts, labels = read(path)
    return texts, [label for (label,) in labels]
