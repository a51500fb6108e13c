"""Undoes base64, quoted-printable, percent-encoding, mojibake and letters s p a c e d apart.

Cleaning notices them as it reads, so other texts pay nothing. None of them grows when it is undone, so each
step rewrites a copy of the text in place and gives its new size.
"""

from typing import NamedTuple

import numpy as np

from worker.engine.characters import CODES, DIGIT, LETTER, MARK, SPACE, UNSPACED, Characters
from worker.engine.compiled import I32, U8, part, rare_part, signed, u
from worker.engine.utf8 import (
    COLON,
    EQUALS,
    NEWLINE,
    PERCENT,
    PLUS,
    RETURN,
    SLASH,
    TICK,
    decode,
    is_alphanumeric,
    is_among,
    is_letter,
    is_lower,
    length_from,
    peek,
    peek_back,
)

LOWER_Z, A_TILDE, I_GRAVE = map(ord, "zÃÌ")
SHORTEST_BASE64 = 16
WRAPPED_LINE = 60  # Encoders break their lines at this length or a little more.
FEWEST_SPACED = 4
SPACED_BLOCK = 128 + 2 * (FEWEST_SPACED - 1)  # Lets `may_be_spaced` take whole vector steps.


def _values_of(digits: str) -> I32:
    return np.array([digits.find(chr(byte)) for byte in range(256)], np.int32)


BASE64 = _values_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
HEX = np.maximum(_values_of("0123456789ABCDEF"), _values_of("0123456789abcdef"))
# What Windows-1252 shows for the bytes from 0x80 to 0x9F.
WINDOWS = np.array([ord(bytes([byte]).decode("cp1252", "ignore") or chr(byte)) for byte in range(0x80, 0xA0)])


class Copy(NamedTuple):
    """A text's bytes, and the place in the original that each came from if origins are wanted."""

    data: U8
    places: I32


@part
def fill(copy: Copy, data: U8, start: int, end: int) -> None:
    for i in range(end - start):
        copy.data[u(i)] = data[u(start + i)]
    for i in range(end - start if len(copy.places) else 0):
        copy.places[u(i)] = start + i


@part
def _put(copy: Copy, to: int, byte: int, source: int) -> int:
    copy.data[u(to)] = byte
    if len(copy.places):
        copy.places[u(to)] = copy.places[u(source)]
    return to + 1


@part
def _keep(copy: Copy, to: int, start: int, end: int) -> int:
    if to == start:
        return end
    for at in range(start, end):
        to = _put(copy, to, signed(copy.data[u(at)]), at)
    return to


@part
def may_be_base64(data: U8, at: int, end: int) -> bool:
    if end - at < SHORTEST_BASE64:
        return False
    outside = False
    for i in range(SHORTEST_BASE64):  # With no branch, this is one vector step.
        outside |= (data[u(at + i)] < PLUS) | (data[u(at + i)] > LOWER_Z)
    if outside:
        return False
    stop = at + SHORTEST_BASE64
    while at < stop and BASE64[data[u(at)]] >= 0:
        at += 1
    return at == stop


@part
def _base64_end(data: U8, at: int, end: int) -> int:
    """Where the whole lines or the one word of base64 at `at` end."""
    block_end = at
    while True:
        line = at
        while BASE64[peek(data, at, end)] >= 0:
            at += 1
        is_full = at - line >= WRAPPED_LINE and peek(data, at, end) != EQUALS
        while peek(data, at, end) == EQUALS:
            at += 1
        if at == line or (at - line) % 4 or peek(data, at, end) > SPACE:
            return block_end
        block_end = at
        at += peek(data, at, end) == RETURN
        if not is_full or peek(data, at, end) > SPACE:
            return block_end
        at += 1


@rare_part
def _read_base64(copy: Copy, start: int, end: int, to: int, writing: bool) -> int:
    """Gives where the decoded bytes end, or -1 if they are not text."""
    bits = count = owed = 0
    for at in range(start, end):
        value = BASE64[copy.data[at]]
        if value >= 0:
            bits, count = (bits << 6 | value) & 0xFFFF, count + 6
        if count >= 8:
            count -= 8
            byte = bits >> count & 0xFF
            owed = (owed if byte >> 6 == 2 else 0 if owed else length_from(byte)) - 1
            if owed < 0 or (byte < SPACE and not is_among(byte, b"\t\n\r")):
                return -1
            to = _put(copy, to, byte, at) if writing else to + 1
    return to


@rare_part
def undo_base64(copy: Copy, size: int, drops_binary: bool) -> int:
    at = to = 0
    while at < size:
        end = _base64_end(copy.data, at, size)
        if end - at >= SHORTEST_BASE64 and _read_base64(copy, at, end, to, False) >= 0:
            to = _read_base64(copy, at, end, to, True)
        elif end - at < WRAPPED_LINE or not drops_binary:
            while end < size and (end == at or copy.data[end - 1] > SPACE):
                end += 1
            to = _keep(copy, to, at, end)
        at = end
    return to


@part
def _escaped(data: U8, at: int, end: int, marker: int) -> int:
    """The byte that is written at `at` as =XX or %XX, or a negative number."""
    if peek(data, at, end) != marker:
        return -1
    return int(HEX[peek(data, at + 1, end)] << 4 | HEX[peek(data, at + 2, end)])


@part
def soft_break_end(data: U8, at: int, end: int) -> int:
    """Where the = that joins two lines of quoted-printable ends, or `at` if there is none."""
    newline = at + 1 + (peek(data, at + 1, end) == RETURN)
    return newline + 1 if peek(data, at, end) == EQUALS and peek(data, newline, end) == NEWLINE else at


@rare_part
def _escapes_a_character(data: U8, at: int, end: int, marker: int) -> bool:
    """Whether ASCII or a character's first two bytes in UTF-8 are escaped at `at`."""
    byte = _escaped(data, at, end, marker)
    if byte < 0x80:
        return byte >= 0
    return length_from(byte) > 0 and _escaped(data, soft_break_end(data, at + 3, end), end, marker) >> 6 == 2


@rare_part
def shows_escapes(data: U8, at: int, start: int, end: int) -> bool:
    """Whether the = or % at `at` is surely an escape, unlike those in x=20 and 5%discount."""
    marker = peek(data, at, end)
    if _escapes_a_character(data, at, end, marker):
        byte = _escaped(data, at, end, marker)
        return byte >= 0x80 or (marker == PERCENT and byte == SPACE and peek(data, at + 3, end) > SPACE)
    if soft_break_end(data, at, end) == at or at - start < WRAPPED_LINE:
        return False
    for i in range(at - WRAPPED_LINE, at):
        if data[i] == NEWLINE:
            return False
    # Code breaks its lines after " =", and base64 ends in =.
    return is_alphanumeric(data[at - 1]) and not may_be_base64(data, at - SHORTEST_BASE64, end)


@rare_part
def undo_escapes(copy: Copy, size: int, marker: int) -> int:
    """Leaves URLs whole, so that they are still known as such."""
    data, in_url = copy.data, False
    at = to = owed = 0
    while at < size:
        if marker == EQUALS and soft_break_end(data, at, size) > at:
            at = soft_break_end(data, at, size)
            continue
        opens_url = marker == PERCENT and data[at] == COLON and peek(data, at + 1, size) == SLASH
        in_url = opens_url or (in_url and data[at] > SPACE)
        byte = _escaped(data, at, size, marker)
        if not in_url and ((owed > 0 and byte >> 6 == 2) or _escapes_a_character(data, at, size, marker)):
            owed = (length_from(byte) or owed) - 1
            to, at = _put(copy, to, byte, at), at + 3
        else:
            to, at = _keep(copy, to, at, at + 1), at + 1
    return to


@part
def _misread_byte(code: int) -> int:
    """The byte that Latin-1 or Windows-1252 shows as this character, or 0."""
    if code < 0x100:
        return code
    for i in range(len(WINDOWS)):
        if WINDOWS[i] == code:
            return 0x80 + i
    return 0


@rare_part
def _misread_end(data: U8, at: int, end: int) -> int:
    """Where the characters at `at` end that are the bytes of one in UTF-8, or `at` if they are not."""
    lead, after = decode(data, at, end)
    if length_from(lead) < 2:
        return at
    for _ in range(length_from(lead) - 1):
        code, after = decode(data, after, end)
        if _misread_byte(code) >> 6 != 2:
            return at
    return after


@rare_part
def shows_mojibake(data: U8, at: int, start: int, end: int) -> bool:
    """Whether UTF-8 was surely misread at `at`, unlike in „Fuß“, «CAFÉ» and Úžas."""
    after = _misread_end(data, at, end)
    if after == at:
        return False
    lead, second = decode(data, at, end)
    return (
        _misread_end(data, after, end) > after
        or (lead <= I_GRAVE and is_lower(peek_back(data, at, start)))
        or (
            lead <= A_TILDE
            and (is_lower(peek(data, after, end)) or not is_letter(peek_back(data, at, start)))
        )
        or lead << 8 | _misread_byte(decode(data, second, end)[0]) in (0xE280, 0xF09F)  # Punctuation, emoji.
    )


@rare_part
def undo_mojibake(copy: Copy, size: int) -> int:
    at = to = 0
    while at < size:
        end = _misread_end(copy.data, at, size)
        if end == at:
            to, at = _keep(copy, to, at, at + 1), at + 1
        while at < end:
            code, after = decode(copy.data, at, size)
            to, at = _put(copy, to, _misread_byte(code), at), after
    return to


@part
def _in_word(code: int, tables: Characters) -> bool:
    return code == TICK or (code < CODES and tables.kinds[u(code)] in (LETTER, MARK, DIGIT))


@part
def _is_lone_letter(data: U8, at: int, end: int, tables: Characters) -> bool:
    code, after = decode(data, at, end)
    is_spelt = code < CODES and tables.kinds[u(code)] == LETTER and tables.scripts[u(code)] < UNSPACED
    return is_spelt and not _in_word(decode(data, after, end)[0], tables)


@rare_part
def _spaced_run(data: U8, at: int, end: int, tables: Characters) -> tuple[int, int]:
    """How many lone letters follow one another from `at` with one and the same gap, and that gap."""
    count, gap = 0, -1
    while _is_lone_letter(data, at, end, tables):
        count += 1
        code, at = decode(data, decode(data, at, end)[1], end)
        gap = code if count == 1 else gap
        if code != gap or code < SPACE:
            break
    return count, gap


@rare_part
def may_be_spaced(data: U8, start: int, end: int) -> bool:
    """Clears most ASCII texts whose lone letters are initials or symbols, in vector steps."""
    found = False
    for at in range(start, end - 2 * (FEWEST_SPACED - 1)):
        gap = data[u(at + 1)]
        spaced = (gap == data[u(at + 3)]) & (gap == data[u(at + 5)]) & (np.uint8((gap | 32) - 97) >= 26)
        for letter in range(FEWEST_SPACED):
            spaced &= np.uint8((data[u(at + 2 * letter)] | 32) - 97) < 26
        found |= spaced | ((data[u(at)] | data[u(at + 2 * (FEWEST_SPACED - 1))]) >= 0x80)
    return found


@part
def _first_gap(data: U8, at: int, end: int, tables: Characters) -> int:
    """What parts the letters of the first long run, or -1."""
    last = SPACE
    while at < end:
        if not _in_word(last, tables):
            count, gap = _spaced_run(data, at, end, tables)
            if count >= FEWEST_SPACED:
                return gap
        last, at = decode(data, at, end)
    return -1


@part
def _join_letters(copy: Copy, to: int, at: int, end: int, tables: Characters) -> int:
    """A long run shows what the writer parts letters with. In its line, "t o" is a word too."""
    data, last, known_gap = copy.data, SPACE, _first_gap(copy.data, at, end, tables)
    while at < end:
        if not _in_word(last, tables):
            count, gap = _spaced_run(data, at, end, tables)
            known_gap = gap if count >= FEWEST_SPACED else known_gap
            for _ in range(count - 1 if gap == known_gap else 0):
                after = decode(data, at, end)[1]
                to, at = _keep(copy, to, at, after), decode(data, after, end)[1]
        last, after = decode(data, at, end)
        to, at = _keep(copy, to, at, after), after
    return to


@part
def _unspaced_end(data: U8, at: int, end: int) -> int:
    """Where a run of whole lines from `at` ends that have no spaced letters."""
    clear = at
    while clear + SPACED_BLOCK < end and not may_be_spaced(data, clear, clear + SPACED_BLOCK):
        clear += SPACED_BLOCK - 2 * (FEWEST_SPACED - 1)
    while clear > at and data[u(clear)] != NEWLINE:
        clear -= 1
    return clear


@part
def _keep_many(copy: Copy, to: int, start: int, end: int) -> int:
    """As `_keep`, in vector steps."""
    if to == start or len(copy.places):
        return _keep(copy, to, start, end)
    for i in range(end - start):
        copy.data[u(to + i)] = copy.data[u(start + i)]
    return to + end - start


@rare_part
def undo_spacing(copy: Copy, size: int, tables: Characters) -> int:
    at = to = 0
    while at < size:
        end = _unspaced_end(copy.data, at, size)
        to, at = _keep_many(copy, to, at, end), end
        end = at + 1
        while end < size and copy.data[u(end)] != NEWLINE:
            end += 1
        if may_be_spaced(copy.data, at, end):
            to = _join_letters(copy, to, at, end, tables)
        else:
            to = _keep(copy, to, at, end)
        at = end
    return to
