"""Writes worker/engine/unicode.npz, the character tables behind cleaning version 1.

The tables are shipped, not read from `unicodedata`, because replicas on different Python versions must clean
alike. Run this with Python 3.11, which has Unicode 14.
"""

import html.entities
import unicodedata
from functools import reduce

import numpy as np

from worker.engine import characters as c

IDEOGRAPHIC = [(0x1100, 0x11FF), (0x2E80, 0xA4CF), (0xAC00, 0xD7FF), (0xF900, 0xFAFF), (0x20000, 0x323AF)]
UNSPACED = [(0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x1950, 0x19DF), (0x1A20, 0x1AAF)]
LATIN = [(0, 0x036F), (0x1D00, 0x1EFF), (0x2C60, 0x2C7F), (0xA720, 0xA7FF)]
EMOJI = [(0x2600, 0x27BF), (0x2B50, 0x2B55), (0x1F1E6, 0x1FAFF)]
# Variation selectors, Arabic's stretching stroke, and Hangul's invisible fillers.
DECORATIVE = [(0xFE00, 0xFE0F), (0x180B, 0x180F), (0x0640, 0x0640), (0x115F, 0x1160)]
ZERO_WIDTH_SPACE = 0x200B


def within(code, ranges):
    return any(first <= code <= last for first, last in ranges)


def kind(code):
    category = unicodedata.category(chr(code))
    if within(code, DECORATIVE) or (category == "Cf" and code != ZERO_WIDTH_SPACE):
        return c.INVISIBLE
    if chr(code) == "'":
        return c.APOSTROPHE
    if within(code, EMOJI) and category in ("So", "Sk", "Cn"):
        return c.EMOJI
    kinds = {"L": c.LETTER, "M": c.MARK, "N": c.DIGIT, "P": c.PUNCTUATION, "S": c.PUNCTUATION}
    return kinds.get(category[0], c.BLANK)


def script(code):
    if within(code, IDEOGRAPHIC) or within(code, EMOJI):
        return c.IDEOGRAPHIC
    if within(code, UNSPACED):
        return c.UNSPACED
    return c.LATIN if within(code, LATIN) or kind(code) not in (c.LETTER, c.MARK) else c.ALPHABET


def fold(character):
    if character in "’ʼ´":
        return "'"
    if character in "゛゜":  # Typed after a kana in place of the combining mark.
        return unicodedata.normalize("NFKC", character)[-1]
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).replace("İ", "i").lower())
    # Cleaning relies on no character growing past its length in UTF-8. ™ would glue itself to a word.
    if len(folded) > len(character.encode(errors="replace")) or character in "™℠":
        return character
    return folded.replace("ς", "σ").replace("ʼ", "'")


def compositions():
    """Each pair of folded characters that normalisation changes, and what it becomes."""
    folded = [chr(code) for code in range(c.CODES) if fold(chr(code)) == chr(code)]
    decomposed = [parts for one in folded if len(parts := unicodedata.normalize("NFD", one)) > 1]
    seconds = sorted({second for parts in decomposed for second in parts[1:]})
    bases = {parts[0] for parts in decomposed}
    for first in folded:
        if unicodedata.normalize("NFD", first)[0] in bases:
            for second in seconds:
                composed = unicodedata.normalize("NFC", first + second)
                if composed != first + second and len(composed) <= 2:
                    yield ord(first) << 32 | ord(second), [*map(ord, composed), 0][:2]


def entities():
    for name, text in html.entities.html5.items():
        if name.endswith(";") and len(text) == 1:
            yield (
                reduce(lambda key, byte: (key * 131 + byte) & c.ENTITY_MASK, name[:-1].encode(), 0),
                ord(text),
            )


def main():
    assert unicodedata.unidata_version == "14.0.0"
    folds = {code: folded for code in range(c.CODES) if (folded := fold(chr(code))) != chr(code)}
    pairs, composed = zip(*compositions(), strict=True)
    entity_keys, entity_codes = zip(*sorted(entities()), strict=True)
    np.savez_compressed(
        c.TABLES_FILE,
        kinds=np.array([kind(code) for code in range(c.CODES)], np.uint8),
        scripts=np.array([script(code) for code in range(c.CODES)], np.uint8),
        folded_codes=np.array(list(folds), np.uint32),
        folds=np.array([[*map(ord, text), 0, 0, 0][:4] for text in folds.values()], np.uint32),
        pairs=np.array(pairs, np.int64),
        composed=np.array(composed, np.uint32),
        entity_keys=np.array(entity_keys, np.int64),
        entity_codes=np.array(entity_codes, np.uint32),
    )


if __name__ == "__main__":
    main()
