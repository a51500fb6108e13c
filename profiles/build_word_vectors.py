"""Builds the table of word vectors: python profiles/build_word_vectors.py CORPORA WORDS WORDNET

WORDS is the list in Debian's wamerican 2020.12.07, and WORDNET the folder of its wordnet-base 3.0.

Each word and piece goes through the teachers alone. The vectors are then moved so that a sentence's sum comes
close to what the teachers make of the whole sentence.
Models name the table by its digest, so a released table can be joined by another but never changed.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from word_vectors.sources import sentences, vocabulary
from word_vectors.teachers import ENGLISH, MULTILINGUAL, Teacher

from worker.engine.characters import Rules
from worker.engine.refined.word_vectors import (
    CODE_BYTES,
    TABLE_FILE,
    WORD_LENGTH,
    pieces_of,
    table_of,
)
from worker.engine.texts import TextBatch
from worker.engine.vectors import DIMENSIONS

ENGLISH_WEIGHT = 1.7  # Of that teacher's vectors, beside the multilingual ones.
WHITENING = 0.35  # At 1, every dimension would vary alike.
HALF_COMMON = 1e-4  # A piece of this frequency starts at half the length of a rare one.
FIRMNESS = 1.5  # How hard a vector is held to its start, against the sentences.
CODE_STEP = 0.34  # In standard deviations: the best step for 16 even levels of a normal distribution.


def unit(vectors):
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def centred(vectors):
    vectors = unit(vectors)
    return vectors - vectors.mean(axis=0)


def from_teachers(entries, english, others):
    """Both teachers' vectors side by side, for the entries and for the sentences.

    Where a text is not English, the English teacher's part is predicted from the other's.
    """
    teacher, is_english = Teacher(MULTILINGUAL), np.array([one.is_english for one in entries])
    own = centred(teacher.of_tokens([one.tokens or teacher.tokens_of(one.text) for one in entries]))
    whole = np.vstack([centred(teacher.of_texts(texts)) for texts in (english, others)])
    teacher = Teacher(ENGLISH)
    words = centred(teacher.of_texts([one.text for one in entries if one.is_english]))
    phrases = centred(teacher.of_texts(english))

    given, wanted = np.vstack([own[is_english], whole[: len(english)]]), np.vstack([words, phrases])
    ridge = 0.01 * len(given) / given.shape[1] * np.eye(given.shape[1], dtype=np.float32)
    mapping = np.linalg.solve(given.T @ given + ridge, given.T @ wanted)
    own_english, whole_english = own @ mapping, whole @ mapping
    own_english[is_english], whole_english[: len(english)] = words, phrases
    return np.hstack([own, ENGLISH_WEIGHT * own_english]), np.hstack([whole, ENGLISH_WEIGHT * whole_english])


def reduced(entries, vectors, targets):
    """Along the main axes, then turned at random so that every dimension uses its codes alike."""
    weights = np.array([one.frequency**0.5 * (4 if one.is_english else 1) for one in entries], np.float32)
    vectors = vectors - weights @ vectors / weights.sum()
    variances, axes = np.linalg.eigh((vectors * weights[:, None]).T @ vectors)
    turn, _ = np.linalg.qr(np.random.RandomState(0).normal(size=(DIMENSIONS, DIMENSIONS)))
    projection = (axes * np.abs(variances) ** (-WHITENING / 2))[:, -DIMENSIONS:] @ turn.astype(np.float32)
    vectors = vectors @ projection
    return vectors / np.linalg.norm(vectors, axis=1).mean(), unit(targets @ projection)


def occurrences(keys, texts):
    """[texts, entries], as the engine cuts them."""
    table = table_of(keys, np.ones(len(keys), np.uint8), np.zeros((len(keys), CODE_BYTES), np.uint8))
    pieces = pieces_of(TextBatch(texts, shared=False).cleaned(Rules("words")), table)
    ones = np.ones(len(pieces.references), np.float32)
    counts = sparse.csr_array((ones, pieces.references >> 8, pieces.bounds), (len(texts), len(keys)))
    counts.sum_duplicates()
    return counts


def fitted(start, counts, targets):
    """Ridge regression by conjugate gradients. Each round takes the sums' lengths from the one before."""
    vectors = start.copy()
    for _ in range(2):
        sums = counts @ vectors
        reachable = targets * np.mean(np.sum(unit(sums) * targets, axis=1))
        shares = sparse.diags_array(1 / (np.linalg.norm(sums, axis=1) + 0.3)) @ counts
        diagonal = (shares * shares).sum(axis=0)[:, None] + FIRMNESS
        residual = shares.T @ (reachable - shares @ vectors) - FIRMNESS * (vectors - start)
        direction = residual / diagonal
        size = np.vdot(residual, direction)
        for _ in range(8):
            effect = shares.T @ (shares @ direction) + FIRMNESS * direction
            step = size / np.vdot(direction, effect)
            vectors += step * direction
            residual -= step * effect
            size, before = np.vdot(residual, residual / diagonal), size
            direction = residual / diagonal + size / before * direction
    return vectors


def quantised(vectors):
    codes = np.clip(np.floor(unit(vectors) * DIMENSIONS**0.5 / CODE_STEP) + 8, 0, 15).astype(np.uint8)
    weights = WORD_LENGTH * np.linalg.norm(vectors, axis=1) / np.linalg.norm(2.0 * codes - 15, axis=1)
    return np.clip(weights.round(), 1, 255).astype(np.uint8), codes[:, :CODE_BYTES] | codes[
        :, CODE_BYTES:
    ] << 4


def build(corpora, word_list, wordnet):
    entries = vocabulary(corpora, word_list)
    english, others = sentences(corpora, wordnet)
    vectors, targets = reduced(entries, *from_teachers(entries, english, others))
    lengths = np.array([one.fullness * HALF_COMMON / (HALF_COMMON + one.frequency) for one in entries])
    keys = np.array([one.key for one in entries], np.uint32)
    start = vectors * lengths.astype(np.float32)[:, None]
    weights, codes = quantised(fitted(start, occurrences(keys, english + others), targets))
    return {"keys": keys, "weights": weights, "codes": codes}


if __name__ == "__main__":
    arrays = build(*map(Path, sys.argv[1:]))
    np.savez_compressed(TABLE_FILE, **arrays)
    print("DIGEST:", hashlib.sha256(b"".join(map(bytes, arrays.values()))).hexdigest()[:12])
