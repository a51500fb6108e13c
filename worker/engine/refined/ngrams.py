"""Cleaned text to hashed n-grams."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from worker.engine.characters import IDEOGRAPHIC, SPACE, UNSPACED, scripts_of_characters
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, U8, U32, U64, bounds_of, kernel, part, signed, u
from worker.engine.vectors import HASH_LANES, SPREAD, TURN, hash_block

LONGEST = 16  # Of an n-gram that slides, or that is a word's beginning or ending.
MOST_TO_LEARN = 4096
# An n-gram's amount by its count, where repeats are damped: 64 * (1 + ln(count)), written out so that no
# processor rounds it differently.
DAMPED = np.array(
    [0, 64, 108, 134, 153, 167, 179, 189, 197, 205, 211, 217, 223, 228, 233, 237, 241, 245, 249, 252, 255],
    np.uint8,
)
MIX = u(0xD6E8FEB86659FD93)


@dataclass(frozen=True)
class Recipe:
    """Which n-grams to take from each word. Lengths count the space on either side of the word."""

    sliding: tuple[int, ...] = ()
    beginnings: tuple[int, ...] = ()
    endings: tuple[int, ...] = ()
    words: bool = False
    pairs: int = 0  # How many of a text's words are also taken together with the word before.
    # Scripts without spaces have no words to hold on to, so these slide over them in place of all the above.
    unspaced: tuple[int, ...] = (2, 3, 4)
    ideographic: tuple[int, ...] = (1, 2)
    sliding_up_to: int = 1 << 30  # A text of more characters than this goes without `sliding`.
    prior: bool = (
        False  # Whether every text has one n-gram in common, whose weights are the labels' head starts.
    )
    edges_up_to: int = 1 << 30  # How many of a text's words give their beginnings and endings.
    damped: bool = True  # Whether repeats count by their logarithm, or in full.

    def __post_init__(self) -> None:
        lengths = (*self.sliding, *self.beginnings, *self.endings, *self.unspaced, *self.ideographic)
        if not all(1 <= length <= LONGEST for length in lengths):
            raise ValueError(f"n-gram lengths run from 1 to {LONGEST}")

    @cached_property
    def codes(self) -> I64:
        """The recipe as kernels take it, with each set of lengths as a bit mask."""
        sets = self.sliding, self.beginnings, self.endings, self.unspaced, self.ideographic
        masks = [sum(1 << length for length in set(lengths)) for lengths in sets]
        # A word and its space give at most one n-gram of each length for each character, a word and a pair.
        most_a_character = 1 + max(len(self.unspaced), len(self.ideographic), sum(map(len, sets[:3])))
        return np.array(
            [
                *masks,
                self.words,
                self.pairs,
                self.sliding_up_to,
                self.edges_up_to,
                self.prior,
                self.damped,
                most_a_character,
            ],
            np.int64,
        )


SLIDING, BEGINNINGS, ENDINGS, UNSPACED_SLIDING, IDEOGRAPHIC_SLIDING = range(5)
WORDS, PAIRS, SLIDING_UP_TO, EDGES_UP_TO, PRIOR, IS_DAMPED, MOST_A_CHARACTER = range(5, 12)


class Ngrams(NamedTuple):
    """Text i has the distinct n-grams keys[bounds[i]:bounds[i + 1]], each in some amount."""

    keys: U32
    amounts: U8
    bounds: I64


class Spans(NamedTuple):
    """Every n-gram of every text, repeats included, and where it lies among the cleaned characters."""

    keys: U32
    starts: I64
    ends: I64
    slides: U8  # 0 for a word, a pair, a beginning or an ending.
    bounds: I64


def extract(texts: Cleaned, recipe: Recipe) -> Ngrams:
    return Ngrams(*_extract(*texts, recipe.codes, scripts_of_characters()))


def for_learning(texts: Cleaned, recipe: Recipe) -> Ngrams:
    """Sorted by key, so that what is remembered does not keep the order of the words.

    Cut to MOST_TO_LEARN a text, which is a random sample since keys are hashes.
    """
    keys, amounts, bounds = extract(texts, recipe)
    sizes = np.diff(bounds)
    packed = np.repeat(np.arange(len(sizes)) << 40, sizes) | keys.astype(np.int64) << 8 | amounts
    packed.sort()
    if sizes.max(initial=0) > MOST_TO_LEARN:
        packed = packed[np.arange(len(packed)) - np.repeat(bounds[:-1], sizes) < MOST_TO_LEARN]
    return Ngrams(
        (packed >> 8).astype(np.uint32), packed.astype(np.uint8), bounds_of(np.minimum(sizes, MOST_TO_LEARN))
    )


def locate(texts: Cleaned, recipe: Recipe) -> Spans:
    return Spans(*_locate(*texts, recipe.codes, scripts_of_characters()))


def join(pieces: list[Ngrams]) -> Ngrams:
    sizes = np.concatenate([np.diff(piece.bounds) for piece in pieces])
    keys, amounts, _ = zip(*pieces, strict=True)
    return Ngrams(np.concatenate(keys), np.concatenate(amounts), bounds_of(sizes))


@part
def _rotate(value: int, bits: int) -> int:
    return u(value << u(bits & 63)) | u(value >> u(-bits & 63))


@part
def _span(start: int, end: int, slides: int) -> int:
    return start << 32 | end << 1 | slides


@part
def hash_of(char: int) -> int:
    return u(char) * u(SPREAD)


@part
def joined(first: int, second: int, second_size: int) -> int:
    """The hash of two stretches of text, one after the other."""
    return _rotate(first, TURN * second_size) ^ second


@part
def key_of(value: int, slides: int) -> int:
    """From an n-gram's hash. No key is 0."""
    return max(signed((value ^ (value >> u(32)) ^ u(slides)) * MIX >> u(32)), 1)


@part
def key_between(hashes: U64, start: int, end: int) -> int:
    """The key of one span, as `_keys_of` gives it."""
    return key_of(_rotate(hashes[u(end)] ^ hashes[u(start)], TURN * (end - 1)), 0)


@part
def _keys_of(hashes: U64, spans: I64, count: int, keys: I64) -> None:
    """The hash of any span follows from the running hashes at its two ends."""
    for i in range(count):
        keys[u(i)] = hashes[u((spans[u(i)] & 0xFFFFFFFF) >> 1)] ^ hashes[u(spans[u(i)] >> 32)]
    for i in range(count):  # Apart from the lookups, this takes vector steps.
        span = spans[u(i)]
        keys[u(i)] = key_of(_rotate(u(keys[u(i)]), TURN * ((span >> 1 & 63) - 1)), span & 1)


@part
def scan(chars: U32, first: int, size: int, hashes: U64, spaces: I32) -> int:
    """Fills in the running hash and the places of the spaces, and gives the number of words."""
    running, count, hashes[0] = 0, 0, 0
    whole_blocks = size - size % HASH_LANES
    for at in range(0, whole_blocks, HASH_LANES):
        running, count = hash_block(chars, first, at, running, hashes, spaces, count)
    for at in range(whole_blocks, size):
        char = chars[u(first + at)]
        hashes[u(at + 1)] = hashes[u(at)] ^ _rotate(hash_of(char), -TURN * at)
        spaces[u(count)] = at
        count += char == SPACE
    return count - 1


@part
def _slide(spans: I64, n: int, start: int, end: int, lengths: int) -> int:
    """Adds the n-grams inside start:end, a word with its spaces. The opening space alone is none."""
    for length in range(1, LONGEST + 1):
        if lengths >> length == 0:
            break
        if lengths >> length & 1:
            for at in range(start + (length == 1), end - length + 1):
                spans[u(n)] = _span(at, at + length, 1)
                n += 1
    return n


@part
def _choose_in_run(spaces: I32, word: int, stop: int, edges: int, recipe: I64, spans: I64, n: int) -> int:
    """Adds the words, pairs and edges of a run of words in spaced scripts. `edges` of them give theirs.

    An edge is written and then counted only if it fits, since a branch on word length is mispredicted.
    """
    for apart, count in (1, (stop - word) * recipe[WORDS]), (2, min(stop, recipe[PAIRS]) - word - 1):
        for i in range(count):
            spans[u(n + i)] = _span(signed(spaces[u(word + i)]), signed(spaces[u(word + i + apart)]) + 1, 0)
        n += max(count, 0)
    for length in range(1, LONGEST + 1):
        if (recipe[BEGINNINGS] | recipe[ENDINGS]) >> length == 0:
            break
        for side in range(BEGINNINGS, ENDINGS + 1):
            if recipe[side] >> length & 1:
                for i in range(word, min(stop, word + edges)):
                    start, end = signed(spaces[u(i)]), signed(spaces[u(i + 1)]) + 1
                    at = start if side == BEGINNINGS else end - length
                    spans[u(n)] = _span(at, at + length, 0)
                    n += end - start > length
    return n


@part
def _choose(chars: U32, first: int, spaces: I32, words: int, recipe: I64, scripts: U8, spans: I64) -> int:
    """Writes the spans that the recipe asks for, and gives their number."""
    spans[0] = _span(0, 1, 0)
    n = signed(recipe[PRIOR]) & (words > 0)
    sliding = recipe[SLIDING] if spaces[words] <= recipe[SLIDING_UP_TO] else 0
    word, edges = 0, recipe[EDGES_UP_TO]
    while word < words:
        stop, lengths = word + 1, sliding
        script = scripts[chars[u(first + spaces[u(word)] + 1)]]
        if script >= UNSPACED:
            lengths = recipe[IDEOGRAPHIC_SLIDING if script == IDEOGRAPHIC else UNSPACED_SLIDING]
        else:
            while stop < words and scripts[chars[u(first + spaces[u(stop)] + 1)]] < UNSPACED:
                stop += 1
            n = _choose_in_run(spaces, word, stop, edges, recipe, spans, n)
            edges -= stop - word
        for i in range(word, stop if lengths else word):
            n = _slide(spans, n, signed(spaces[u(i)]), signed(spaces[u(i + 1)]) + 1, lengths)
        word = stop
    return n


@kernel
def _scratch(bounds: I64, recipe: I64) -> tuple[U64, I32, I64, I64]:
    """Room for the longest text's running hashes, spaces, spans and their keys."""
    longest = 0
    for text in range(len(bounds) - 1):
        longest = max(longest, bounds[text + 1] - bounds[text])
    hashes, spaces = np.empty(longest + 1, np.uint64), np.empty(longest + HASH_LANES, np.int32)
    most = longest * recipe[MOST_A_CHARACTER] + 1
    return hashes, spaces, np.empty(most, np.int64), np.empty(most, np.int64)


@part
def _tally(keys: I64, count: int, tallies: I64, slots: I64) -> int:
    """Leaves the distinct keys, each as key << 24 | repeats, and gives their number.

    `tallies` is a hash table, which is left empty again.
    """
    mask = 1023
    while mask < 5 * count and mask < len(tallies) - 1:
        mask = mask * 2 + 1
    distinct = 0
    for i in range(count):
        key = keys[u(i)]
        slot = key & mask
        tally = tallies[u(slot)]
        while min(u(tally), u(tally >> 24 ^ key)):  # Taken by another key: one test, which is seldom true.
            slot = (slot + 1) & mask
            tally = tallies[u(slot)]
        tallies[u(slot)] = (tally | key << 24) + 1
        slots[u(distinct)] = slot
        distinct += tally == 0
    for i in range(distinct):
        slot = slots[u(i)]
        keys[u(i)], tallies[u(slot)] = tallies[u(slot)], 0
    return distinct


@kernel
def _extract(chars: U32, bounds: I64, recipe: I64, scripts: U8) -> tuple[U32, U8, I64]:
    hashes, spaces, spans, found = _scratch(bounds, recipe)
    tallies = np.zeros(4096, np.int64)
    room = len(chars) * recipe[MOST_A_CHARACTER]
    keys, amounts, key_bounds = (
        np.empty(room, np.uint32),
        np.empty(room, np.uint8),
        np.zeros(len(bounds), np.int64),
    )
    n = 0
    for text in range(len(bounds) - 1):
        words = scan(chars, bounds[text], bounds[text + 1] - bounds[text], hashes, spaces)
        count = _choose(chars, bounds[text], spaces, words, recipe, scripts, spans)
        while len(tallies) < min(2 * count, 1 << 24):
            tallies = np.zeros(4 * len(tallies), np.int64)
        _keys_of(hashes, spans, count, found)
        distinct = _tally(found, count, tallies, spans)
        for i in range(distinct):
            keys[u(n + i)] = found[u(i)] >> 24
        if recipe[IS_DAMPED]:
            for i in range(distinct):
                amounts[u(n + i)] = DAMPED[u(min(found[u(i)] & 0xFFFFFF, len(DAMPED) - 1))]
        else:
            most_repeats = 255
            for i in range(distinct):
                most_repeats = max(most_repeats, found[u(i)] & 0xFFFFFF)
            scale = (255 << 24) // most_repeats
            for i in range(distinct):
                amounts[u(n + i)] = max(1, (found[u(i)] & 0xFFFFFF) * scale >> 24)
        n += distinct
        key_bounds[text + 1] = n
    return keys[:n], amounts[:n], key_bounds


@kernel
def _locate(chars: U32, bounds: I64, recipe: I64, scripts: U8) -> tuple[U32, I64, I64, U8, I64]:
    hashes, spaces, spans, found = _scratch(bounds, recipe)
    room = len(chars) * recipe[MOST_A_CHARACTER]
    keys, slides = np.empty(room, np.uint32), np.empty(room, np.uint8)
    starts, ends = np.empty(room, np.int64), np.empty(room, np.int64)
    span_bounds = np.zeros(len(bounds), np.int64)
    n = 0
    for text in range(len(bounds) - 1):
        first = bounds[text]
        words = scan(chars, first, bounds[text + 1] - first, hashes, spaces)
        count = _choose(chars, first, spaces, words, recipe, scripts, spans)
        _keys_of(hashes, spans, count, found)
        for i in range(count):
            keys[n], slides[n] = found[i], spans[i] & 1
            starts[n], ends[n] = first + (spans[i] >> 32), first + ((spans[i] & 0xFFFFFFFF) >> 1)
            n += 1
        span_bounds[text + 1] = n
    return keys[:n], starts[:n], ends[:n], slides[:n], span_bounds
