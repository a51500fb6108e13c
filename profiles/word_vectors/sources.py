"""The words and pieces that get a vector, and the sentences that the vectors are fitted to."""

import gzip
import json
import math
import random
import re
import tarfile
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from word_vectors.teachers import ENGLISH, MULTILINGUAL, vocabulary_of
from worker.engine.characters import UNSPACED, Rules, scripts_of_characters
from worker.engine.refined.ngrams import hash_of, joined, key_of
from worker.engine.texts import TextBatch

MOST_PIECES, CHINESE_WORDS = 203_000, 22_000  # As many as fit in 20 MB.
UNLISTED = math.exp(-16)  # The frequency of a word that is no piece.
DEFINITIONS = 60_000
# Those that the multilingual teacher was taught, with all their sentences and with a sample.
MAIN_LANGUAGES = "ar de es fr hi id it ja ko nl pl pt ru tr vi zh".split()
OTHER_LANGUAGES = (
    "bg ca cs da el et fa fi gl gu he hr hu hy ka ku lt lv mk mn mr ms my nb ro sk sl sq sr sv th uk ur"
)
SAMPLE = 1_200


@dataclass
class Entry:
    text: str  # Cleaned, with a space in front if it opens a word.
    frequency: float = UNLISTED
    tokens: tuple[int, ...] = ()  # For the multilingual teacher, if it is not to read the text.
    is_english: bool = False

    @property
    def key(self):
        value = np.uint64(0)
        with np.errstate(over="ignore"):
            for letter in self.text:
                value = joined(value, hash_of(ord(letter)), 1)
            return key_of(value, 0)

    @property
    def fullness(self):
        """A few letters from inside a word say little."""
        if self.is_english or is_unspaced(self.text[-1]):
            return 1
        return min(len(self.text.strip()) / 5, 1) * (1 if self.text.startswith(" ") else 0.7)


def is_unspaced(letter):
    return scripts_of_characters()[ord(letter)] >= UNSPACED


def cleaned(texts):
    """Each text as the engine reads it, or nothing where that is not one word."""
    found = TextBatch(texts, shared=False).cleaned(Rules("words"))
    words = (found.string(start, end).strip() for start, end in pairwise(found.bounds.tolist()))
    return ["" if " " in word else word for word in words]


def pieces():
    """Those that clean alike take the vector of the commonest. Only Korean has spaces among such scripts."""
    listed, entries = vocabulary_of(MULTILINGUAL), {}
    letters = [piece.removeprefix("▁") for piece, _ in listed]
    words = cleaned(letters)
    for token in sorted(range(len(listed)), key=lambda token: -listed[token][1]):
        (piece, logarithm), word = listed[token], words[token]
        if word and len(word) >= len(letters[token]):
            opens = piece != letters[token] and (not is_unspaced(word[0]) or "가" <= word[0] <= "힣")
            text = " " * opens + word
            entries.setdefault(text, Entry(text, 0, (token,))).frequency += math.exp(logarithm)
    return sorted(entries.values(), key=lambda one: (len(one.text) > 1, -one.frequency))[:MOST_PIECES]


def chinese_words(corpora):
    with tarfile.open(corpora / "jieba/jieba-0.42.1.tar.gz") as archive:
        lines = archive.extractfile("jieba-0.42.1/jieba/dict.txt").read().decode().splitlines()
    rows = sorted(map(str.split, lines), key=lambda row: -int(row[1]))
    return [word for word, *_ in rows if re.fullmatch("[\u4e00-\u9fff]{2,4}", word)]


def vocabulary(corpora, word_list):
    """The commonest first, so that they lie together in memory. Of two with one key, the rarer goes."""
    entries = {one.text: one for one in pieces()}
    known = [word for word in sorted(vocabulary_of(ENGLISH)) if word.isascii() and word.isalnum()]
    listed = [word for word in word_list.read_text("utf-8").split() if "'" not in word]
    for word in filter(None, cleaned(known + listed)):
        entry = entries.setdefault(f" {word}", Entry(f" {word}"))
        entry.tokens, entry.is_english = (), True
    new = [word for word in chinese_words(corpora) if word not in entries]
    entries |= {word: Entry(word) for word in new[:CHINESE_WORDS]}
    by_key = {}
    for entry in sorted(entries.values(), key=lambda one: -one.frequency):
        by_key.setdefault(entry.key, entry)
    return list(by_key.values())


def sentences(corpora, wordnet):
    """Those in English, and the others."""
    chance, languages = random.Random(0), defaultdict(list)
    with gzip.open(corpora / "lang-train/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            languages[record["labels"][0]].append(record["text"])
    others = [text for language in MAIN_LANGUAGES for text in languages[language]]
    for own in map(languages.get, OTHER_LANGUAGES.split()):
        others += chance.sample(own, min(len(own), SAMPLE))

    examples, definitions = [], []
    for kind in "noun", "verb", "adj", "adv":
        for line in (wordnet / f"data.{kind}").read_text("utf-8").splitlines():
            if not line.startswith(" "):
                fields, gloss = line.split("|", 1)
                word = fields.split()[4].split("(")[0].replace("_", " ")
                definitions.append(f"{word}: {gloss.split(';')[0].strip()}")
                examples += [text for text in re.findall(r'"([^"]+)"', gloss) if text.count(" ") >= 3]
    return languages["en"] + examples + chance.sample(definitions, DEFINITIONS), others
