"""The shipped vectors of words and word pieces, and a text's meaning as their sum.

`profiles/build_word_vectors.py` makes the table. `tests/engine/plain_meanings.py` is the kernels' twin.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from worker.engine.characters import IDEOGRAPHIC, LATIN, scripts_of_characters
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I8, I32, I64, U8, U32, U64, aligned_zeros, kernel, part, signed, u
from worker.engine.refined.ngrams import key_between, scan
from worker.engine.refined.rows import BUCKET_CELLS, bucket_of, reference_of, slot_of
from worker.engine.vectors import BUCKET_KEYS, DIMENSIONS, HASH_LANES, add_codes, prefetch

TABLE_FILE = Path(__file__).with_name("word_vectors.npz")
DIGEST = "2d949927086a"  # Of the table's content. Models name it.
CODE_BYTES = DIMENSIONS // 2  # A byte has one 4-bit code for each half of the vector. Code c means 2c - 15.
MOST_CHARACTERS = 1024  # Of a text. More add nothing to its meaning.
LONGEST_PIECE, LONGEST_IDEOGRAPHIC = 20, 4  # With the space that opens a word.
FULL_LENGTH = 256  # Of a meaning.
WORD_LENGTH = 4096  # Of a rare word's vector, about. Words that say less than half of that in all count less.
# A language that the table lacks falls into short pieces of others. Where only so much of a text is in whole
# words, longer pieces or other scripts than Latin, its meaning counts not at all, and in full.
FEWEST_LETTERS, LEAST_SOUND, FULLY_SOUND = 4, 0.3, 0.6


class Table(NamedTuple):
    buckets: U32  # As those of the profiles, from a piece's key to its number << 8 | its vector's weight.
    codes: U8
    scripts: U8


class Pieces(NamedTuple):
    """The pieces of every text, where they lie among the cleaned characters."""

    references: I64
    starts: I64
    ends: I64
    bounds: I64


def table_of(keys: U32, weights: U8, codes: U8) -> Table:
    """A piece that opens a word has the key of the space and its letters. No weight is 0."""
    buckets = aligned_zeros((len(keys) // 4 + 1) * BUCKET_CELLS, np.uint32)
    _fill(buckets, keys, weights)
    aligned = aligned_zeros(codes.size, np.uint8)  # A vector then fills one cache line.
    aligned[:] = codes.ravel()
    return Table(buckets, aligned, scripts_of_characters())


@cache
def table() -> Table:
    with np.load(TABLE_FILE) as file:
        return table_of(**file)


def meanings_of(texts: Cleaned) -> I8:
    """[texts, DIMENSIONS]. Each is FULL_LENGTH long, or less as far as the table cannot read the text."""
    return _meanings_of(*texts, table())


def pieces_of(texts: Cleaned, table: Table) -> Pieces:
    return Pieces(*_pieces_of(*texts, table))


def vectors_of(references: I64) -> I64:
    codes = table().codes.reshape(-1, CODE_BYTES)[references >> 8].astype(np.int64)
    vectors: I64 = (2 * np.hstack([codes & 15, codes >> 4]) - 15) * (references & 255)[:, None]
    return vectors


@kernel
def _fill(buckets: U32, keys: U32, weights: U8) -> None:
    for number in range(len(keys)):
        slot = slot_of(buckets, signed(keys[number]))
        buckets[slot], buckets[slot + BUCKET_KEYS] = keys[number], number << 8 | weights[number]


class _Scratch(NamedTuple):
    hashes: U64
    spaces: I32
    keys: U32  # Of each whole word.
    references: U32  # Of each piece,
    starts: I32  # and where it lies in the text.
    ends: I32


@kernel
def _new_scratch() -> _Scratch:
    room = MOST_CHARACTERS + HASH_LANES
    places, keys = np.empty((3, room), np.int32), np.empty((2, room), np.uint32)
    return _Scratch(np.empty(room, np.uint64), places[0], keys[0], keys[1], places[1], places[2])


@part
def _longest_piece(table: Table, hashes: U64, start: int, end: int) -> tuple[int, int]:
    """The reference and the end of the longest piece in start:end that begins at `start`, or 0 and one on."""
    for stop in range(end, start, -1):
        reference = reference_of(table.buckets, key_between(hashes, start, stop))
        if reference:
            return reference, stop
    return 0, start + 1


@part
def _split(chars: U32, first: int, end: int, table: Table, scratch: _Scratch) -> tuple[int, float]:
    """Cuts each word into the longest pieces that the table has. Gives their number, and the text's trust."""
    hashes, spaces, keys, references, starts, ends = scratch
    size = min(end - first, MOST_CHARACTERS)
    words = scan(chars, first, size, hashes, spaces)
    if spaces[words] < size - 1:  # The limit has cut a word, which may be all of the text.
        words += 1
        spaces[words] = size
    for word in range(words):
        keys[u(word)] = key = key_between(hashes, signed(spaces[u(word)]), signed(spaces[u(word + 1)]))
        prefetch(table.buckets, bucket_of(table.buckets, key))
    count = sound = 0
    for word in range(words):
        start, word_end = signed(spaces[u(word)]), signed(spaces[u(word + 1)])
        reference, stop = reference_of(table.buckets, signed(keys[u(word)])), word_end
        is_whole, script = reference != 0, table.scripts[chars[u(first + start + 1)]]
        longest = LONGEST_IDEOGRAPHIC if script == IDEOGRAPHIC else LONGEST_PIECE
        opening = 1
        while start < word_end:
            if not is_whole:
                reference, stop = _longest_piece(table, hashes, start, min(start + longest, word_end))
            if reference:
                prefetch(table.codes, (reference >> 8) * CODE_BYTES)
                references[u(count)], starts[u(count)], ends[u(count)] = reference, start, stop
                letters = stop - start - opening
                sound += letters * (is_whole | (letters >= FEWEST_LETTERS) | (script != LATIN))
                count += 1
            start, opening = stop, 0
    share = sound / max(spaces[words] - words, 1)
    return count, min(max((share - LEAST_SOUND) / (FULLY_SOUND - LEAST_SOUND), 0.0), 1.0)


@part
def _set_meaning(meanings: I8, text: int, sums: I32, trust: float) -> None:
    squares = 0
    for i in range(DIMENSIONS):
        squares += signed(sums[i]) * signed(sums[i])
    scale = np.float32(trust * FULL_LENGTH / max(np.sqrt(squares), WORD_LENGTH / 2))
    for i in range(DIMENSIONS):
        rounded = np.rint(np.float32(sums[i]) * scale)
        meanings[u(text), i] = np.int32(min(max(rounded, np.float32(-127)), np.float32(127)))


@kernel
def _meanings_of(chars: U32, bounds: I64, table: Table) -> I8:
    """A text's vectors are added only after the next is cut, by when they have reached the cache."""
    meanings, sums = np.empty((len(bounds) - 1, DIMENSIONS), np.int8), np.empty(DIMENSIONS, np.int32)
    scratches, cut = (_new_scratch(), _new_scratch()), (0, 0.0)
    for text in range(len(meanings) + 1):
        count, trust = cut
        if text < len(meanings):
            cut = _split(chars, bounds[text], bounds[text + 1], table, scratches[text & 1])
        if text:
            add_codes(table.codes, scratches[~text & 1].references, count, sums)
            _set_meaning(meanings, text - 1, sums, trust)
    return meanings


@kernel
def _pieces_of(chars: U32, bounds: I64, table: Table) -> tuple[I64, I64, I64, I64]:
    scratch, found = _new_scratch(), np.empty((3, len(chars)), np.int64)
    piece_bounds, n = np.zeros(len(bounds), np.int64), 0
    for text in range(len(bounds) - 1):
        first = bounds[text]
        for i in range(_split(chars, first, bounds[text + 1], table, scratch)[0]):
            found[0, n] = scratch.references[i]
            found[1, n], found[2, n] = first + scratch.starts[i], first + scratch.ends[i]
            n += 1
        piece_bounds[text + 1] = n
    return found[0, :n], found[1, :n], found[2, :n], piece_bounds
