"""Finds the vocabulary's phrases in UTF-8, and sums up a stretch of text by them."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from worker.engine.characters import CODES, DIGIT, LETTER, MARK, SPACE, UNSPACED, Rules, characters
from worker.engine.compiled import I64, U8, U32, part, rare_part, signed, u
from worker.engine.mail.vocabulary import (
    CLOSING,
    CONTACT,
    FILLER,
    GREETING,
    LEGAL,
    NOTICE,
    PHRASES,
    PROSE,
    SURELY_LEGAL,
    TITLE,
)
from worker.engine.markup import entity
from worker.engine.utf8 import (
    AMPERSAND,
    AT,
    COLON,
    DOT,
    QUESTION,
    SLASH,
    UNDERSCORE,
    decode,
    is_alphanumeric,
    is_digit,
    is_letter,
    peek,
)

PLUS = ord("+")
WIDE_COLON, WIDE_QUESTION = map(ord, "：？")
# A letter's entry has its lower case in the low bits, and these flags above.
CAPITAL, NO_SPACES = 1 << 21, 1 << 22
SLOT_BITS = 14
# What a survey can find besides the roles of phrases.
TIME, YEAR, ADDRESS, DOTTED = (1 << bit for bit in range(32, 36))
LONGEST_SURVEY = 1_500  # Bytes. What a line is shows well before that.
COURTESY = GREETING | CLOSING | TITLE


class Lexicon(NamedTuple):
    """The phrases as a trie, laid out in a hash table: a node is the slot of the edge that leads to it."""

    edges: I64  # node << 21 | letter, or 0 in a free slot.
    roles: U32  # Of the phrase that ends at each node.
    letters: U32  # By character; SPACE for all that are no letter or digit.
    entity_keys: I64
    entity_codes: U32


class Survey(NamedTuple):
    found: int  # The roles of all phrases, and TIME and its like.
    last_roles: int
    words: int  # A phrase counts as one, and so do two characters of a script without spaces.
    plain: int  # Words that are neither names, numbers, addresses nor courtesies.
    telling: int  # Words that may say something of the subject.
    legal: int  # How much it sounds like a legal notice.


@cache
def lexicon() -> Lexicon:
    tables = characters(Rules("words", 1))
    codes = np.arange(CODES, dtype=np.uint32)
    lower = np.where(tables.simple > 0, tables.simple, codes)
    flagged = lower | (lower != codes) * CAPITAL | (tables.scripts >= UNSPACED) * NO_SPACES
    letters = np.where(np.isin(tables.kinds, [LETTER, MARK, DIGIT]), flagged, SPACE).astype(np.uint32)

    edges, roles = [0] * (1 << SLOT_BITS), np.zeros(1 << SLOT_BITS, np.uint32)
    for role, listing in PHRASES.items():
        for phrase in re.split(r"[,\n]", listing):
            for spelling in _spellings(phrase):
                folded = "".join(chr(letters.item(ord(char)) % CAPITAL) for char in spelling)
                node = 0
                for char in " ".join(folded.split()):
                    edge = node << 21 | ord(char)
                    node = _slot_of(edges, edge)
                    edges[node] = edge
                roles[node] |= role
    return Lexicon(np.array(edges), roles, letters, tables.entity_keys, tables.entity_codes)


def _spellings(phrase: str) -> list[str]:
    """As given, and as people type it who lack the accents."""
    plain = phrase.replace("ß", "ss")
    bare = re.sub("(?<=[a-z])[\u0300-\u036f]", "", unicodedata.normalize("NFD", plain))
    others = [plain, plain.replace("ü", "ue"), unicodedata.normalize("NFC", bare)]
    return list(dict.fromkeys([phrase, *others])) if len(phrase.strip()) > 2 else [phrase]


@part
def _slot_of(edges: I64 | list[int], edge: int) -> int:
    """Where the edge is, or would go. Never in slot 0, which stands for the root."""
    slot = edge * 0x9E3779 >> 21 & (1 << SLOT_BITS) - 1
    while slot == 0 or (edges[slot] != edge and edges[slot] != 0):
        slot = (slot + 1) & (1 << SLOT_BITS) - 1
    return slot


@rare_part
def _entity_at(text: U8, at: int, end: int, known: Lexicon) -> tuple[int, int]:
    return entity(text, at, end, known)  # type: ignore[arg-type]


@part
def character_at(text: U8, at: int, end: int, known: Lexicon) -> tuple[int, int]:
    code, after = decode(text, at, end)
    if code == AMPERSAND:
        code, after = _entity_at(text, at, end, known)
    return signed(code), after


@part
def letter_of(code: int, known: Lexicon) -> int:
    return signed(known.letters[u(code)]) if code < CODES else SPACE


@rare_part
def phrase_at(text: U8, at: int, end: int, known: Lexicon) -> tuple[int, int]:
    """The roles and the end of the longest phrase that starts at the first letter from `at` on."""
    roles, phrase_end, node, last = 0, at, 0, SPACE
    while True:
        code, after = character_at(text, at, end, known) if at < end else (COLON, end)
        letter = letter_of(code, known)
        if last != SPACE and (letter == SPACE or (letter | last) & NO_SPACES) and known.roles[u(node)]:
            roles, phrase_end = signed(known.roles[u(node)]), at
        if code == COLON:
            return roles, phrase_end
        if letter != SPACE or last != SPACE:
            node = _slot_of(known.edges, node << 21 | letter & CAPITAL - 1)
            if known.edges[u(node)] == 0:
                return roles, phrase_end
        at, last = after, letter


@part
def _word_at(text: U8, at: int, end: int, known: Lexicon) -> tuple[int, int, bool]:
    """Where a word ends, what it shows, and whether it is a number, an address or an identifier."""
    start, found, digits, technical = at, 0, 0, False
    while at < end:
        if is_letter(text[u(at)]):  # A shortcut, which gives what the steps below would.
            at, digits = at + 1, 0
            continue
        code, after = character_at(text, at, end, known)
        letter, following = letter_of(code, known), peek(text, after, end)
        if letter & NO_SPACES:
            break
        if letter == SPACE:
            if code not in (AT, DOT, COLON, SLASH, UNDERSCORE) or not is_alphanumeric(following):
                break
            found |= ADDRESS * (code == AT) | DOTTED * (code == DOT and not is_digit(following))
            found |= TIME * (code == COLON and 0 < digits == at - start <= 2 and is_digit(following))
            found |= YEAR * (code in (DOT, SLASH) and digits > 0 and at - start > 2 and is_digit(following))
        digits = digits + 1 if is_digit(code) else 0
        if digits == 4 and not is_digit(following) and peek(text, at - 3, end) in (49, 50):
            found |= YEAR
        technical |= digits > 0 or letter == SPACE
        at = after
    return at, found, technical


@rare_part
def survey(text: U8, at: int, end: int, known: Lexicon) -> Survey:
    end = min(end, at + LONGEST_SURVEY)
    found = roles = words = plain = telling = legal = unspaced = 0
    while at < end:
        code, after = character_at(text, at, end, known)
        letter = letter_of(code, known)
        if letter == SPACE:
            found |= PROSE * (code in (QUESTION, WIDE_QUESTION))
            found |= CONTACT * (code == PLUS and is_digit(peek(text, after, end)))
            at = after
            continue
        word_end, shown, technical = _word_at(text, at, end, known)
        roles, phrase_end = phrase_at(text, at, end, known)
        if phrase_end < word_end:
            roles &= CONTACT
        at = max(after, word_end, phrase_end)
        found |= roles | shown
        legal += (
            2 if roles & SURELY_LEGAL else signed(roles & LEGAL != 0 or (roles & NOTICE != 0 and words == 0))
        )
        unspaced = unspaced + 1 if letter & NO_SPACES and not roles else 0
        if unspaced == 0 or unspaced % 2:
            words += 1
            plain += not (technical or letter & CAPITAL or roles & (COURTESY | CONTACT))
            telling += not roles & (COURTESY | FILLER)
    return Survey(found, roles, words, plain, telling, legal)
