"""Decides what each line of a text is, from its shape and its neighbours.

A quoted message is read like the writer's own, one level deeper, so its greeting and signature are found too.
No line is looked at more than a bounded number of times.
"""

from worker.engine.characters import SPACE
from worker.engine.compiled import I32, U8, merged_part, part, rare_part, signed
from worker.engine.mail import shapes
from worker.engine.mail.lines import (
    AFTER_GAP,
    CODE,
    DEPTH,
    END,
    FOOTER,
    HEADER,
    KIND,
    MARGIN,
    OPENS,
    SALUTATION,
    SIGNATURE,
    START,
    WORDS,
    blank,
)
from worker.engine.mail.phrases import ADDRESS, TIME, YEAR, Lexicon, phrase_at, survey
from worker.engine.mail.vocabulary import (
    BARE_CLOSING,
    CLOSING,
    CONTACT,
    DIVIDER,
    FIELD,
    FORM,
    NOTICE,
    PERSONAL,
    REPLY_FIELD,
    SENDER,
    SUBJECT,
    TITLE,
    TRACE,
)
from worker.engine.utf8 import DOT, GREATER, HYPHEN, SEMICOLON, peek

# How far a message has come. Past SIGNED, only a name block or a footer is expected.
OPENING, BODY, SIGNED, AFTER_CLOSING, AFTER_NAME, AFTER_DASHES = range(6)
TAB = 9
OTHER_MARGINS = tuple(b"|:;#}]/")
MOST_HEADERS, MOST_CARD_LINES, MOST_FOOTER_LINES = 40, 10, 16
FEWEST_REPLY_FIELDS = 3  # Contact forms and ticket systems put just From and Subject above the message.
ANNOUNCING_LINES = 3
SOUNDS_LEGAL = 4  # See `Survey.legal`. A little less will do under a signature.


@part
def _span(lines: I32, i: int) -> tuple[int, int]:
    return signed(lines[i, START]), signed(lines[i, END])


@part
def _goes_on(lines: I32, i: int) -> bool:
    """Whether there is a line i, of the same message as the line before."""
    return 0 < i < len(lines) and lines[i, DEPTH] == lines[i - 1, DEPTH] and lines[i, KIND] == WORDS


@part
def _quote_follows(lines: I32, i: int) -> bool:
    return i + 1 < len(lines) and lines[i + 1, DEPTH] > lines[i, DEPTH]


@rare_part
def _header_lines(text: U8, lines: I32, first: int, known: Lexicon) -> int:
    """How many lines from `first` on are a mail's header. From and To alone may be a journey or a payment."""
    count = fields = seen = 0
    for i in range(first, min(first + MOST_HEADERS, len(lines))):
        start, end = _span(lines, i)
        roles, value = shapes.field_at(text, start, end, known)
        if i > first and not (_goes_on(lines, i) and (roles & ~(seen & ~FIELD) or not lines[i, AFTER_GAP])):
            break
        if roles:
            count, fields, seen = i + 1 - first, fields + 1, seen | roles
            if roles & SENDER:
                seen |= survey(text, value, end, known).found & ADDRESS
        elif count == 0 or i - first > count + 1:  # A long list of recipients may wrap.
            break
    is_announced = first > 0 and lines[first - 1, KIND] == HEADER
    is_mail = is_announced or seen & SUBJECT or (seen & ADDRESS and fields >= 3)
    return count if seen & SENDER and is_mail else 0


@rare_part
def _is_form(text: U8, lines: I32, first: int, count: int, known: Lexicon) -> bool:
    """Whether a header stands above the writer's own message, and not above an earlier one."""
    if count < FEWEST_REPLY_FIELDS:
        return True
    start = signed(lines[first, START])
    above = survey(text, signed(lines[max(first - ANNOUNCING_LINES, 0), START]), start, known).found
    if above & (FORM | PERSONAL) != FORM:
        return False
    return not survey(text, start, signed(lines[first + count - 1, END]), known).found & REPLY_FIELD


@rare_part
def _attribution_lines(text: U8, lines: I32, i: int, known: Lexicon) -> int:
    """How many lines, up to line i, are "On this day someone wrote:"."""
    start, end = _span(lines, i)
    if _goes_on(lines, i) and not lines[i, AFTER_GAP] and lines[i - 1, KIND] == WORDS:
        earlier, earlier_end = _span(lines, i - 1)
        seen = survey(text, earlier, earlier_end, known).found
        is_wrapped = seen & YEAR and not seen & shapes.SENTENCE and text[earlier_end - 1] != DOT
        if (
            is_wrapped
            and not survey(text, start, end, known).found & (TIME | YEAR)
            and shapes.is_attribution(text, earlier, end, _quote_follows(lines, i), known)
        ):
            return 2
    return signed(shapes.is_attribution(text, start, end, _quote_follows(lines, i), known))


@rare_part
def _footer_lines(text: U8, lines: I32, first: int, is_signed: bool, known: Lexicon) -> int:
    """How many lines from `first` on are a paragraph of legal notice."""
    count = legal = 0
    for i in range(first, min(first + MOST_FOOTER_LINES, len(lines))):
        if i > first and (lines[i, AFTER_GAP] or not _goes_on(lines, i)):
            break
        start, end = _span(lines, i)
        seen = survey(text, start, end, known)
        if seen.found & PERSONAL or (i == first and seen.legal == 0):
            break
        count, legal = count + 1, legal + seen.legal
    return count if legal + is_signed >= SOUNDS_LEGAL else 0


@rare_part
def _opens_card(text: U8, lines: I32, first: int, known: Lexicon) -> bool:
    """Whether a signature starts here without a closing: a name, and soon a way to reach its bearer."""
    start, end = _span(lines, first)
    if end - start > shapes.SHORT_LINE or not shapes.is_names(text, start, end, 0, known):
        return False
    for i in range(first + 1, min(first + MOST_CARD_LINES, len(lines))):
        start, end = _span(lines, i)
        if not _goes_on(lines, i) or not shapes.is_card_line(
            text, start, end, lines[i, AFTER_GAP] != 0, known
        ):
            break
        if survey(text, start, end, known).found & (CONTACT | ADDRESS):
            return True
    return False


@rare_part
def _is_in_trace(text: U8, lines: I32, i: int) -> bool:
    """Whether a line belongs to the stack trace just before it."""
    start, end = _span(lines, i)
    is_indented = start - lines[i, MARGIN] >= 2 + 2 * lines[i, DEPTH] or text[start - 1] == TAB
    return not lines[i, AFTER_GAP] and (is_indented or shapes.names_error(text, start, end))


@merged_part
def _read_signature(
    text: U8, lines: I32, i: int, roles: int, phrase_end: int, stage: int, known: Lexicon
) -> tuple[bool, int]:
    """Whether a line is part of a signature, and the stage after it."""
    start, end = _span(lines, i)
    if stage == AFTER_DASHES:
        return True, stage
    if end - start == 2 and text[start] == text[start + 1] == HYPHEN:
        # Only with its space is this the standard mark. Without, people also part their paragraphs by it.
        is_standard = peek(text, end, len(text)) == SPACE
        return True, AFTER_DASHES if is_standard else AFTER_CLOSING
    if roles & (CLOSING | BARE_CLOSING) and shapes.is_closing(text, end, roles, phrase_end, known):
        has_name = stage != OPENING and survey(text, phrase_end, end, known).telling > 0
        return True, AFTER_NAME if has_name else AFTER_CLOSING
    if shapes.is_device_line(text, start, end, roles, known):
        return True, max(stage, SIGNED)
    after_gap = lines[i, AFTER_GAP] != 0
    if stage == AFTER_CLOSING:
        name_end = shapes.pause(text, min(phrase_end + 1, end) if roles & TITLE else start, end, known)
        # A name may be in lower case, or in a script without capitals, if it has the line to itself.
        spare = (1 + (text[start] >= 128)) * (name_end == end)
        found = shapes.is_names(text, start, name_end, spare, known)
        found = found and shapes.is_card_line(text, start, end, False, known)
    elif stage == AFTER_NAME:
        found = shapes.is_card_line(text, start, end, after_gap, known)
    else:
        found = i > 0 and after_gap and _opens_card(text, lines, i, known)
    return found, AFTER_NAME if found else stage


@part
def _unquote_comparisons(text: U8, lines: I32, known: Lexicon) -> None:
    """A line like "> 100 EUR" is the writer's, unless it continues a quote or follows an attribution."""
    for i in range(len(lines)):
        start, end = _span(lines, i)
        if lines[i, DEPTH] != 1 or (i > 0 and lines[i - 1, DEPTH] > 0):
            continue
        before = start - 1 - (start > 1 and text[start - 1] == SPACE)
        if before >= 0 and text[before] in (GREATER, SEMICOLON) and shapes.compares(text, start, end, known):
            lines[i, DEPTH] = 0


@part
def _set_aside(text: U8, lines: I32, marks: U8, i: int, until: int, kind: int) -> None:
    """Takes off the start of a line."""
    blank(text, marks, signed(lines[i, START]), until, kind)
    lines[i, START] = until


@rare_part
def _mark_header(text: U8, lines: I32, marks: U8, first: int, after: int, known: Lexicon) -> None:
    """The subject is words, and so is a field that mail does not have, like a form's "Message:"."""
    is_words = False
    for i in range(first, after):
        start, end = _span(lines, i)
        name, value = shapes.field_at(text, start, end, known)
        if name or (0 < value < end and i > first):
            is_words = name & SUBJECT != 0 or name == 0
        lines[i, KIND] = WORDS if is_words else HEADER
        if name & SUBJECT:
            _set_aside(text, lines, marks, i, value, HEADER)
    # Where the quote has a margin of some other sign, the writer may go on below it.
    has_margin = after < len(lines) and text[lines[after, START]] in OTHER_MARGINS
    lines[first, OPENS] = not (_quote_follows(lines, after - 1) or has_margin)


@merged_part
def classify(text: U8, lines: I32, marks: U8, known: Lexicon) -> None:
    """Gives each line its kind, and notes where an earlier message opens."""
    _unquote_comparisons(text, lines, known)
    i, stage = 0, OPENING
    while i < len(lines):
        start, end = _span(lines, i)
        if i > 0 and lines[i, DEPTH] != lines[i - 1, DEPTH]:
            stage = OPENING
        if lines[i, KIND] == CODE:
            i, stage = i + 1, BODY
            continue
        roles, phrase_end = phrase_at(text, start, end, known)

        first, count = i, 0
        if roles & (SENDER | SUBJECT | FIELD) and shapes.field_at(text, start, end, known)[1]:
            count = _header_lines(text, lines, i, known)
        is_form = count > 0 and _is_form(text, lines, i, count, known)
        if not count and roles & DIVIDER:
            count = signed(shapes.is_divider(text, start, end, known))
        if not count and shapes.ends_in_colon(text, start, end, known):
            count = _attribution_lines(text, lines, i, known)
            first = i + 1 - count
        if count:
            _mark_header(text, lines, marks, first, first + count, known)
            lines[first, OPENS] &= not is_form
            i, stage = first + count, OPENING
            continue

        if roles & NOTICE or stage >= SIGNED:
            count = _footer_lines(text, lines, i, stage >= SIGNED and stage != AFTER_CLOSING, known)
        if count:
            for line in range(i, i + count):
                lines[line, KIND] = FOOTER
            i, stage = i + count, AFTER_DASHES if stage == AFTER_DASHES else SIGNED
            continue

        is_signature, stage = _read_signature(text, lines, i, roles, phrase_end, stage, known)
        follows_code = _goes_on(lines, i) and lines[i - 1, KIND] == CODE
        if is_signature:
            lines[i, KIND] = SIGNATURE
        elif shapes.is_rule(text, start, end):
            if i + 1 < len(lines):
                lines[i + 1, AFTER_GAP] = True
        elif roles & TRACE or shapes.is_frame(text, start, end, roles, known):
            if _goes_on(lines, i) and shapes.names_error(text, *_span(lines, i - 1)):
                lines[i - 1, KIND] = CODE
            lines[i, KIND], stage = CODE, BODY
        elif follows_code and _is_in_trace(text, lines, i):
            lines[i, KIND] = CODE
        elif stage == OPENING:
            until = shapes.greeting_end(text, start, end, roles, phrase_end, known)
            _set_aside(text, lines, marks, i, until, SALUTATION)
            stage = OPENING if until == end else BODY
        else:
            stage = BODY
        i += 1
