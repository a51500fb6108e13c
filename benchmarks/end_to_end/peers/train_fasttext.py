"""Arguments: CORPUS_FILE MODEL_FILE WORD_NGRAMS. Few epochs: their number does not change scoring speed."""

import gzip
import json
import sys
import tempfile

import fasttext

corpus, output, word_ngrams = sys.argv[1:]
with gzip.open(corpus, "rt") as rows, tempfile.NamedTemporaryFile("w") as lines:
    for row in map(json.loads, rows):
        print(f"__label__{row['labels'][0]}", row["text"].lower().replace("\n", " "), file=lines)
    lines.flush()
    options = {"dim": 32, "epoch": 5, "lr": 0.5, "wordNgrams": int(word_ngrams), "thread": 12, "verbose": 0}
    fasttext.train_supervised(lines.name, **options).save_model(output)
