"""Cuts a text into lines as its reader would see them, notes how deeply each is quoted, and blanks markup."""

import numpy as np

from worker.engine.characters import SPACE
from worker.engine.compiled import I32, U8, part, rare_part, signed, u
from worker.engine.decoding import WRAPPED_LINE, soft_break_end
from worker.engine.mail.phrases import Lexicon, character_at, phrase_at
from worker.engine.mail.vocabulary import BLOCK_TAG, BREAK_TAG, DIV_TAG, FORUM_TAG, QUOTE_TAG
from worker.engine.markup import markup_end, starts_with
from worker.engine.utf8 import (
    BANG,
    CLOSE_BRACKET,
    DOT,
    EQUALS,
    GREATER,
    LESS,
    OPEN_BRACKET,
    RETURN,
    SLASH,
    is_alphanumeric,
    peek,
    peek_back,
)
from worker.engine.vectors import byte_finder

# What a stretch of text is. The first three are content, and the rest boilerplate.
KINDS = "words", "quote", "code", "header", "greeting", "signature", "footer", "markup"
WORDS, QUOTE, CODE, HEADER, SALUTATION, SIGNATURE, FOOTER, MARKUP = range(len(KINDS))
# Columns of a line. It runs from START to END, without its indent and quote marks; those begin at MARGIN.
# OPENS says that all from here on is an earlier message, though nothing in the margin shows it.
MARGIN, START, END, DEPTH, AFTER_GAP, KIND, OPENS, COLUMNS = range(8)

NEWLINE, TILDE, OPEN_ROUND, CLOSE_ROUND, BAR = b"\n~()|"
NO_BREAK_SPACE, BYTE_ORDER_MARK = 0xA0, 0xFEFF
STOPS, LANES = b"\n<[]`~{", 32
IS_STOP = np.isin(np.arange(256), list(STOPS))
_find_stop = byte_finder(STOPS, LANES)


def as_bytes(text: str) -> U8:
    return np.frombuffer(text.encode(), np.uint8)


# How each stretch opens and closes, and what it is.
ENCLOSED = tuple(
    (as_bytes(opening), as_bytes(closing), kind)
    for opening, closing, kind in [
        ("```", "```", CODE),
        ("~~~", "~~~", CODE),
        ("[code", "[/code]", CODE),
        ("{code", "{code}", CODE),
        ("{noformat}", "{noformat}", CODE),
        ("<pre><code", "</pre>", CODE),
        ("[img", "[/img]", MARKUP),
        ("[attach", "[/attach]", MARKUP),
        ("[cid:", "]", MARKUP),
        ("[image:", "]", MARKUP),
    ]
)
UNCLOSED_SHIFT = 8  # The bits below are those of `markup_end`.
QUOTING_CLASSES = as_bytes("gmail_quote"), as_bytes("yahoo_quoted")


@part
def blank(text: U8, marks: U8, start: int, end: int, kind: int) -> None:
    """`marks` is empty unless the caller wants to know what each blanked byte was."""
    for i in range(start, end):
        text[u(i)] = SPACE
    for i in range(start, min(end, len(marks))):
        marks[u(i)] = kind


@part
def next_stop(text: U8, at: int, end: int) -> int:
    """The next byte that may end a line or begin markup, or `end`."""
    while at < end and at + LANES <= len(text):
        passed = _find_stop(text, at)
        if passed < LANES:
            return min(at + signed(passed), end)
        at += LANES
    while at < end and not IS_STOP[text[u(at)]]:
        at += 1
    return min(at, end)


@rare_part
def find(text: U8, at: int, end: int, word: U8) -> int:
    for i in range(at, end - len(word) + 1):
        if text[u(i)] | 32 == word[0] | 32 and starts_with(text, i, end, word):
            return i
    return -1


@part
def _enclosed(text: U8, at: int, end: int, unclosed: int) -> tuple[int, int, int]:
    """The end and kind of the code block or image at `at`. `unclosed` keeps a vain search from repeating."""
    if text[at] == TILDE and (peek(text, at + 3, end) == TILDE or (at > 0 and text[at - 1] > SPACE)):
        return at, WORDS, unclosed  # A ruled line, or a flourish.
    for number in range(len(ENCLOSED)):
        opening, closing, kind = ENCLOSED[number]
        bit = 1 << UNCLOSED_SHIFT + number
        if text[at] == opening[0] and not unclosed & bit and starts_with(text, at, end, opening):
            found = find(text, at + len(opening), end, closing)
            if found >= 0:
                return found + len(closing), kind, unclosed
            unclosed |= bit
    return at, WORDS, unclosed


@part
def _tag_roles(text: U8, at: int, end: int, known: Lexicon) -> tuple[int, int]:
    """The roles of the name of the HTML or forum tag at `at`, and where that name ends."""
    start = name_end = at + 1 + (peek(text, at + 1, end) == SLASH)
    while is_alphanumeric(peek(text, name_end, end)):
        name_end += 1
    return phrase_at(text, start, name_end, known)[0], name_end


@part
def _closed_by(text: U8, at: int, end: int, closer: int) -> int:
    """Just past `closer`, if it comes before any other bracket and on this line; else 0."""
    while at < end and text[at] != closer:
        if text[at] in (NEWLINE, OPEN_BRACKET, CLOSE_BRACKET):
            return 0
        at += 1
    return at + 1 if at < end else 0


@part
def _link_end(text: U8, at: int, end: int) -> int:
    """Where the `](target)` at `at` ends, or 0. A target has a dot or a slash, unlike `calls[0](x)`."""
    after = _closed_by(text, at + 2, end, CLOSE_ROUND) if peek(text, at + 1, end) == OPEN_ROUND else 0
    for i in range(at + 2, after):
        if text[i] in (DOT, SLASH, SPACE):
            return 0 if text[i] == SPACE else after
    return 0


@rare_part
def _markup_at(text: U8, at: int, end: int, unclosed: int, known: Lexicon) -> tuple[int, int, int, int]:
    """The end, kind and tag roles of what starts at a stop. It ends at `at` or before if it is nothing."""
    after, kind, unclosed = _enclosed(text, at, end, unclosed)
    if after > at:
        return after, kind, 0, unclosed
    if text[at] == LESS:
        after, unclosed = markup_end(text, at, end, unclosed)
        return after, WORDS, _tag_roles(text, at, end, known)[0], unclosed  # Any cleaning drops HTML.
    if text[at] == CLOSE_BRACKET:
        return _link_end(text, at, end), MARKUP, 0, unclosed
    if text[at] == OPEN_BRACKET:
        after = _closed_by(text, at + 1, end, CLOSE_BRACKET)
        if after and at > 0 and text[at - 1] == BANG:
            return _link_end(text, after - 1, end), MARKUP, 0, unclosed
        roles, name_end = _tag_roles(text, at, end, known)
        following = peek(text, name_end, end)
        has_settings = following == EQUALS or (following == SPACE and roles & QUOTE_TAG != 0)
        if roles & FORUM_TAG and (following == CLOSE_BRACKET or has_settings):
            return after, MARKUP, roles, unclosed
    return at, WORDS, 0, unclosed


@part
def _trim(text: U8, start: int, end: int, may_quote: bool, known: Lexicon) -> tuple[int, int, int]:
    """Without the space around it and the `>` before it, which are counted."""
    arrows = 0
    while start < end:
        code, after = character_at(text, start, end, known)
        if code == GREATER and may_quote:
            arrows += 1
        elif code == BAR and peek(text, after, end) == GREATER and may_quote:
            pass
        elif code > SPACE and code != NO_BREAK_SPACE and code != BYTE_ORDER_MARK:
            break
        start = after
    while end > start and text[u(end - 1)] <= SPACE:
        end -= 1
    return start, end, arrows


@part
def _is_soft_break(text: U8, margin: int, newline: int) -> bool:
    """Whether quoted-printable broke a long line here. The rest of a quoted one has no `>` of its own."""
    sign = newline - 1 - (peek_back(text, newline, margin) == RETURN)
    is_long = sign - margin >= WRAPPED_LINE
    return is_long and soft_break_end(text, sign, newline + 1) > sign and text[sign - 1] != EQUALS


@part
def _add(lines: I32, count: int, margin: int, start: int, end: int, depth: int, gap: bool, kind: int) -> int:
    line = lines[u(count)]
    line[MARGIN], line[START], line[END] = margin, start, end
    line[DEPTH], line[AFTER_GAP], line[KIND], line[OPENS] = depth, gap, kind, False
    return count + 1


@part
def split(text: U8, end: int, lines: I32, marks: U8, known: Lexicon) -> int:
    """Fills in the lines that are not empty, and gives their number. A block of code is one line."""
    count = margin = at = unclosed = arrows = 0
    quotes = divs = 0  # Open quote elements, and open divs from one with a quoting class inward.
    gap = new_line = after_newline = True
    while margin < end:
        at = next_stop(text, at, end)
        after, kind, roles = at + 1, WORDS, BREAK_TAG
        is_newline = at == end or text[u(at)] == NEWLINE
        if at < end and is_newline and _is_soft_break(text, margin, at):
            at += 1
            continue
        if not is_newline:
            after, kind, roles, unclosed = _markup_at(text, at, end, unclosed, known)
            if after <= at:
                at += 1
                continue
        depth = quotes + (divs > 0)
        if roles & (QUOTE_TAG | DIV_TAG):
            step = -1 if text[at + 1] == SLASH else 1
            if roles & QUOTE_TAG:
                quotes, divs = max(quotes + step, 0), 0  # Gmail puts inline replies between such elements.
            elif divs:
                divs += step
            else:
                for name in QUOTING_CLASSES:
                    divs |= step > 0 and find(text, at, after, name) >= 0
        if not is_newline and kind != CODE:
            blank(text, marks, at, after, kind)
            if not roles & (BLOCK_TAG | BREAK_TAG | QUOTE_TAG):
                at = after
                continue

        start, stop, found = _trim(text, margin, at, new_line, known)
        arrows = found if new_line else arrows
        if start < stop:
            count, gap = _add(lines, count, margin, start, stop, depth + arrows, gap, WORDS), False
        elif roles & BREAK_TAG:
            gap |= after_newline or not is_newline  # A newline after a tag only lays out the source.
        if kind == CODE:
            count = _add(lines, count, at, at, after, depth + arrows, gap, CODE)
        new_line, after_newline = kind != CODE, is_newline
        margin = at = after
    return count
