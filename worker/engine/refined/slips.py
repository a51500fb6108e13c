"""Reads a misspelt, badly scanned, stretched or run-together word as the known word that it is nearest to.

The model holds only hashes, so the neighbours of a word are made up and looked for. That takes a few hundred
lookups, and is done only for words that neither the model nor ordinary language has, in texts left in doubt.
"""

from typing import NamedTuple

import numpy as np

from worker.engine.characters import SPACE, UNSPACED, scripts_of_characters
from worker.engine.cleaning import Cleaned
from worker.engine.compiled import I32, I64, U8, U16, U32, U64, Floats, kernel, part, signed, u
from worker.engine.method import Arrays, strength_of
from worker.engine.modelfile import array
from worker.engine.refined import ordinary
from worker.engine.refined.ngrams import BEGINNINGS, Recipe, extract, hash_of, joined, key_of
from worker.engine.refined.ordinary import UNSEEN, rarity_of
from worker.engine.refined.rows import reference_of

LONGEST_WORD = 40
MOST_MENDED = 48  # Words a text.
# A longer text has enough right words, unless one in UNKNOWN_SHARE of the further ones is unknown.
SHORT_TEXT, UNKNOWN_SHARE, SAMPLED_WORDS = 10, 4, 64
FIRST_SAMPLE, FURTHER_SAMPLE = 10, 6  # Words to look at in a long text, and more for each unknown one.
UNUSUAL = 1.5  # Times the usual share of unknown words.
SURE_LEAD = 0.25
SENTENCE = 120  # In characters. Slips move a longer text less, so it must be more in doubt.
# Readings compete by cost. A word costs more the rarer it is, and less for each pair that the model knows.
SLIP_COST, LETTER_COST, SPACE_COST, PAIR_GAIN, MOST_COST = 100, 20, 45, 50, 260
UNLEARNED_COST, RARITY_A_LETTER = 90, 17

SPACED_WORDS = Recipe(words=True, unspaced=(), ideographic=())
ZERO, ONE, LETTER_I = b"01i"
LETTER_CODES = 0x2000  # Alphabets lie below this.
MOST_LETTERS = 96
DIGITS_AS_LETTERS = np.array([ord(letter) for letter in "olzeasbtbg"], np.uint32)
# What a scanner reads for one another.
TWO_FOR_ONE = tuple(map(tuple, [b"rnm", b"cld", b"vvw", b"iiu", b"lih"]))


class Mended(NamedTuple):
    rows: I64  # Which of the given texts were changed.
    texts: Cleaned
    origins: I64  # For each character, a place in the given texts that it stands for.


class Speller:
    """Immutable. Knows the letters of the examples, and how many of their words ordinary language lacks."""

    def __init__(self, counts: I64 | None = None, words: int = 0, unlisted: int = 0) -> None:
        self._counts = np.zeros(LETTER_CODES, np.int64) if counts is None else counts
        usual = np.flatnonzero(self._counts > self._counts.sum() // 5000)
        usual = usual[usual >= ord("a")]
        commonest = np.argsort(-self._counts[usual], kind="stable")[:MOST_LETTERS]
        self.letters = usual[commonest].astype(np.uint32)
        self._words, self._unlisted, self.unlisted_share = words, unlisted, unlisted / max(words, 1)
        self.digest = self.letters.tobytes() + b"%d %d" % (words, unlisted)

    def having_read(self, texts: Cleaned) -> "Speller":
        counts, words, unlisted = self._counts.copy(), self._words, self._unlisted
        for piece in texts.pieces():
            counts += np.bincount(piece.chars[piece.chars < LETTER_CODES], minlength=LETTER_CODES)
            keys = extract(piece, SPACED_WORDS).keys
            words, unlisted = words + len(keys), unlisted + _count_unlisted(ordinary.table(), keys)
        return Speller(counts, words, unlisted)

    def mend(
        self,
        texts: Cleaned,
        merits: Floats,
        sure_strength: float,
        usual_share: float,
        buckets: U32,
        recipe: Recipe,
    ) -> Mended:
        """A text must have more unknown words than that usual share explains."""
        words = _Words(
            buckets, ordinary.table(), self.letters, scripts_of_characters(), int(recipe.codes[BEGINNINGS])
        )
        rows, chars, bounds, origins = _mend(*texts, merits, sure_strength, usual_share, words)
        return Mended(rows, Cleaned(chars, bounds), origins)

    def store(self) -> Arrays:
        return {"letters": np.trim_zeros(self._counts, "b"), "words": np.array([self._words, self._unlisted])}

    @classmethod
    def restore(cls, arrays: Arrays) -> "Speller":
        counts = array(arrays, "letters", np.int64, below=1 << 48)
        words, unlisted = array(arrays, "words", np.int64, below=1 << 48).tolist()
        return cls(np.pad(counts, (0, LETTER_CODES - len(counts))), words, unlisted)


class _Words(NamedTuple):
    buckets: U32
    ordinary: U16
    letters: U32
    scripts: U8
    beginnings: int  # A bit for each length at which the model has its words' beginnings.


class _Search(NamedTuple):
    """For one unknown word."""

    spelling: U32  # The one being tried, between spaces.
    heads: U64  # The hash of spelling[:i],
    tails: U64  # and of spelling[i:].
    best: U32  # The best reading so far, with the space after it.
    found: I64  # At the places below.
    costs: I64  # Of the best split of spelling[:i],
    cuts: I32  # and where its last word starts.


BEST_COST, BEST_SIZE, BEFORE, AFTER, AFTER_SIZE, FOUND_SIZE = range(6)


@kernel
def _count_unlisted(slots: U16, keys: U32) -> int:
    count = 0
    for key in keys:
        count += rarity_of(slots, signed(key)) == UNSEEN
    return count


@part
def _read_word(chars: U32, start: int, end: int) -> tuple[int, int, int]:
    """From the space at `start` to the next: where that is, the hash with both, and the number of digits."""
    value, digits = hash_of(SPACE), 0
    for at in range(start + 1, end):
        char = signed(chars[u(at)])
        value, digits = joined(value, hash_of(char), 1), digits + (u(char - ZERO) < 10)
        if char == SPACE:
            return at, value, digits
    return start, value, digits


@part
def _next_word(chars: U32, start: int, end: int, words: _Words) -> tuple[int, bool]:
    """Where the word after `start` ends, and whether it may be a slip. A number or a code is none."""
    space, value, digits = _read_word(chars, start, end)
    size, key = space - start - 1, key_of(value, 0)
    return space, (
        reference_of(words.buckets, key) == 0
        and max(2, 2 * digits) <= size <= LONGEST_WORD
        and words.scripts[chars[u(start + 1)]] < UNSPACED
        and rarity_of(words.ordinary, key) == UNSEEN
    )


@part
def _try(
    search: _Search, words: _Words, size: int, start: int, end: int, new: tuple[int, int], cost: int
) -> None:
    """Offers the spelling with up to two `new` letters in the place of start:end."""
    value, added = search.heads[u(start)], 0
    for letter in new:
        if letter:
            value, added = joined(value, hash_of(letter), 1), added + 1
    value = joined(value, search.tails[u(end)], size - end)
    key = key_of(value, 0)
    if reference_of(words.buckets, key) == 0:
        return
    found, length = search.found, size - (end - start) + added
    cost += rarity_of(words.ordinary, key)
    space = hash_of(SPACE)  # Neighbours share one. Adding it again takes it out of the first's hash.
    before = joined(u(found[BEFORE]) ^ space, value, length - 1)
    for pair in before, joined(value ^ space, u(found[AFTER]), found[AFTER_SIZE] - 1):
        cost -= PAIR_GAIN * (key_of(pair, 0) != key and reference_of(words.buckets, key_of(pair, 0)) != 0)
    if cost < found[BEST_COST] and length > 3:
        found[BEST_COST], found[BEST_SIZE] = cost, length - 1
        for at in range(1, length):
            inserted = start <= at < start + added
            source = at if at < start else at - added + end - start
            search.best[at - 1] = new[at - start] if inserted else search.spelling[source]


@part
def _try_slips(search: _Search, words: _Words, size: int, cost: int) -> None:
    spelling = search.spelling
    search.heads[0] = search.tails[size] = 0
    for at in range(size):
        search.heads[at + 1] = joined(search.heads[at], hash_of(spelling[at]), 1)
        back = size - 1 - at
        search.tails[back] = joined(hash_of(spelling[back]), search.tails[back + 1], at)
    _try(search, words, size, 1, 1, (0, 0), cost)
    cost += SLIP_COST
    script = words.scripts[spelling[1]]
    for at in range(1, size):
        if words.beginnings >> at & 1 and not reference_of(words.buckets, key_of(search.heads[at], 0)):
            break  # No known word begins like this, so the slip is no later.
        for letter in words.letters:
            if words.scripts[letter] == script:
                _try(search, words, size, at, at, (signed(letter), 0), cost)
                if at < size - 1:
                    _try(search, words, size, at, at + 1, (signed(letter), 0), cost + LETTER_COST)
        if at == size - 1:
            break
        here, following = signed(spelling[at]), signed(spelling[at + 1])
        _try(search, words, size, at, at + 1, (0, 0), cost + LETTER_COST * (1 if here != following else -1))
        if following != SPACE:
            _try(search, words, size, at, at + 2, (following, here), cost - LETTER_COST)
        for first, second, one in TWO_FOR_ONE:
            if here == one:
                _try(search, words, size, at, at + 1, (signed(first), signed(second)), cost)
            elif here == first and following == second:
                _try(search, words, size, at, at + 2, (signed(one), 0), cost - LETTER_COST)


@part
def _try_splits(search: _Search, words: _Words, size: int) -> None:
    """Offers the cheapest way to read the spelling as several words."""
    spelling, costs, cuts, space = search.spelling, search.costs, search.cuts, hash_of(SPACE)
    for end in range(size):
        costs[end] = 1 << 30
    costs[1] = 0
    for start in range(1, size - 1):
        value = space
        for end in range(start + 1, size if costs[start] < 1 << 30 else 0):
            value = joined(value, hash_of(spelling[end - 1]), 1)
            key = key_of(joined(value, space, 1), 0)
            rarity, is_learned = rarity_of(words.ordinary, key), reference_of(words.buckets, key) != 0
            # Nearly any two or three letters are a word somewhere.
            if rarity < (end - start + is_learned) * RARITY_A_LETTER and (is_learned or rarity < UNSEEN):
                cost = costs[start] + SPACE_COST + rarity // 2 + UNLEARNED_COST * (not is_learned)
                if cost < costs[end]:
                    costs[end], cuts[end] = cost, start
    cost = costs[size - 1] - 3 * size
    if cost >= search.found[BEST_COST]:
        return
    length, end = size - 2, size - 1
    while end > 1:
        length, end = length + 1, cuts[end]
    search.found[BEST_COST], search.found[BEST_SIZE] = cost, length
    end = size - 1
    while end > 1:
        length -= end - cuts[end] + 1
        for at in range(cuts[end], end + 1):
            search.best[length + at - cuts[end]] = spelling[at] if at < end else SPACE
        end = cuts[end]


@part
def _respell(chars: U32, start: int, end: int, boldness: int, spelling: U32) -> tuple[int, bool]:
    """Undoes what comes several times a word. Gives the size, and whether this boldness changed anything.

    At 1, digits become letters and a run is cut to two. At 2, runs go to one and pairs are read as scanned.
    """
    size, at, is_new = 0, start, boldness == 0
    while at < end:
        char, run = chars[at], 1
        while at + run < end and chars[at + run] == char:
            run += 1
        kept = run if run < 3 or not boldness else 3 - boldness
        is_new |= kept < run
        if boldness and ZERO <= char < ZERO + 10:
            is_new |= boldness == 1 or char == ONE
            char = LETTER_I if boldness == 2 and char == ONE else DIGITS_AS_LETTERS[char - ZERO]
        for first, second, one in TWO_FOR_ONE[:3]:
            if boldness == 2 and char == first and chars[at + 1] == second:
                char, run, kept, is_new = one, 2, 1, True
        for _ in range(kept):
            spelling[size] = char
            size += 1
        at += run
    return size, is_new


@part
def _deserves_mending(chars: U32, start: int, end: int, usual_share: float, words: _Words) -> bool:
    at, count, unknown = start, 0, 0
    first_sample = FIRST_SAMPLE if end - start > SENTENCE else SAMPLED_WORDS
    while at < end - 1 and count < min(first_sample + unknown * FURTHER_SAMPLE, SAMPLED_WORDS):
        at, is_unknown = _next_word(chars, at, end, words)
        count, unknown = count + 1, unknown + is_unknown
    scale = (end - 1 - start) / max(at - start, 1)
    unexplained = unknown - UNUSUAL * usual_share * count
    return unexplained * scale > max(count * scale - SHORT_TEXT, 0) // UNKNOWN_SHARE


@part
def _mend_text(
    chars: U32, start: int, end: int, words: _Words, search: _Search, mended: U32, origins: I64, first: int
) -> int:
    """Writes the text at mended[first:] and gives its end, or `first` where there is nothing to mend."""
    mended[first], origins[first] = SPACE, start
    n, last_word, searched, is_changed, found = first + 1, first, 0, False, search.found
    while start < end - 1:
        space, is_unknown = _next_word(chars, start, end, words)
        found[BEST_COST] = MOST_COST
        if searched < MOST_MENDED and is_unknown:
            searched += 1
            found[BEFORE] = _read_word(mended, last_word, n)[1]
            following, found[AFTER], _ = _read_word(chars, space, end)
            found[AFTER_SIZE] = following - space + 1
            for boldness in range(3):
                size, is_new = _respell(chars, start, space + 1, boldness, search.spelling)
                if is_new:
                    _try_slips(search, words, size, LETTER_COST * boldness)
                    if boldness == 0:
                        _try_splits(search, words, size)
        is_mended = found[BEST_COST] < MOST_COST
        is_changed |= is_mended
        last_word, size = n - 1, found[BEST_SIZE] if is_mended else space - start
        for at in range(size):
            mended[n + at] = search.best[at] if is_mended else chars[start + 1 + at]
            origins[n + at] = space if at == size - 1 else min(start + 1 + at, space - 1)
        n, start = n + size, space
    return n if is_changed else first


@kernel
def _mend(
    chars: U32, bounds: I64, merits: Floats, sure_strength: float, usual_share: float, words: _Words
) -> tuple[I64, U32, I64, I64]:
    room = 2 * LONGEST_WORD
    search = _Search(
        np.empty(room, np.uint32),
        np.empty(room, np.uint64),
        np.empty(room, np.uint64),
        np.empty(room, np.uint32),
        np.empty(FOUND_SIZE, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int32),
    )
    # A word grows by at most a space a letter. Pages that stay unused cost nothing.
    mended, origins = np.empty(2 * len(chars), np.uint32), np.empty(2 * len(chars), np.int64)
    rows, mended_bounds, count = np.empty(len(merits), np.int64), np.zeros(len(bounds), np.int64), 0
    for text in range(len(merits)):
        start, end, lead = bounds[text], bounds[text + 1], merits[text, 0] - merits[text, 1]
        scale = min(SENTENCE / (end - start), 1.0)
        in_doubt = strength_of(merits, text) < sure_strength * scale or lead < SURE_LEAD * scale
        if in_doubt and _deserves_mending(chars, start, end, usual_share, words):
            first = mended_bounds[count]
            rows[count] = text
            mended_bounds[count + 1] = _mend_text(chars, start, end, words, search, mended, origins, first)
            count += mended_bounds[count + 1] > first
    size = mended_bounds[count]
    return rows[:count], mended[:size], mended_bounds[: count + 1], origins[:size]
