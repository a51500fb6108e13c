"""Builds support.ngm: python profiles/build_support.py CORPORA/banking77 profiles/support.ngm"""

import gzip
import json
import sys
from pathlib import Path

from worker import Classifier

if __name__ == "__main__":
    with gzip.open(Path(sys.argv[1]) / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    Classifier.train([record["text"] for record in records], [record["labels"] for record in records]).save(
        sys.argv[2]
    )
