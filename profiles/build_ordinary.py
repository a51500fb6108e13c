"""Builds the table of ordinary language: python profiles/build_ordinary.py CORPORA/lang-train WORDS

WORDS is the list in Debian's wamerican 2020.12.07.

An n-gram's rarity follows from the share of sentences that have it, in the language where that is highest.
Models name the table by its digest, so a released table can be joined by another but never changed.
"""

import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from worker.engine.characters import Rules
from worker.engine.refined.ngrams import Recipe, extract
from worker.engine.refined.ordinary import BUCKET_BITS, BUCKET_SLOTS, TABLE_FILE, UNSEEN, place_of
from worker.engine.texts import TextBatch

RECIPE = Recipe(sliding=(3, 4), beginnings=(4, 5, 6), words=True, pairs=48)
HALF_RARE = 0.003  # An n-gram in this share of sentences counts for half.
# What is common in one language should not make a word of a more widely written one seem common.
WEIGHTS = {"en": 1.0} | dict.fromkeys("ar de es fr hi id it ja ko nl pl pt ru tr vi zh".split(), 0.4)
OTHER_WEIGHT = 0.12
LEAST_SHARE, LEAST_SHARE_OF_A_WORD = 5e-4, 1.2e-4  # More words are kept, so that none is taken for a slip.
FEWEST_SENTENCES = 500


def shares(sentences, recipe, weight, least):
    cleaned = TextBatch(sentences, shared=False).cleaned(Rules("words"))
    keys, counts = np.unique(extract(cleaned, recipe).keys, return_counts=True)
    share = weight * counts / max(len(sentences), 6000)
    return keys[share >= least], share[share >= least]


def build(folder, word_list):
    languages = defaultdict(list)
    with gzip.open(folder / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            languages[record["labels"][0]].append(record["text"])
    found = [
        shares(sentences, recipe, WEIGHTS.get(language, OTHER_WEIGHT), least)
        for language, sentences in languages.items()
        if len(sentences) >= FEWEST_SENTENCES
        for recipe, least in [(RECIPE, LEAST_SHARE), (Recipe(words=True), LEAST_SHARE_OF_A_WORD)]
    ]
    listed = shares(word_list.read_text("utf-8").split(), Recipe(words=True), 1, 0)[0]
    found.append((listed, np.zeros(len(listed))))
    keys, share = map(np.concatenate, zip(*found, strict=True))
    commonest_first = np.argsort(-share, kind="stable")
    keys, first = np.unique(keys[commonest_first], return_index=True)
    share = share[commonest_first[first]]
    rarities = np.clip((UNSEEN * HALF_RARE / (HALF_RARE + share)).round(), 1, UNSEEN - 1).astype(np.uint32)

    # Where a bucket overflows, the rarest are left out. Listed words stay, or they would be taken for slips.
    places, checks = place_of(keys)
    order = np.lexsort((-share, ~np.isin(keys, listed), places))
    turns = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    kept, turns = order[turns < BUCKET_SLOTS], turns[turns < BUCKET_SLOTS]
    slots = np.zeros(BUCKET_SLOTS << BUCKET_BITS, np.uint16)
    slots[places[kept] + turns] = (checks | rarities)[kept]
    return slots


if __name__ == "__main__":
    np.savez_compressed(TABLE_FILE, slots=build(*map(Path, sys.argv[1:])))
