"""CSV and TSV, as spreadsheets save them."""

import csv
import logging
from collections import deque
from collections.abc import Iterable, Iterator

from worker.datasets.layout import AmbiguousColumnError, ColumnError, Columns, Layout
from worker.datasets.records import Cell, DataError, Records

log = logging.getLogger(__name__)

# The tab comes first, so that a table of one column is not split at its commas.
_SEPARATORS = "\t,;|"
_MAX_TITLE_LINES = 30

# The module's own limit is 128 KiB. A cell is refused for its length later, like any other text.
csv.field_size_limit(2**31 - 1)


def read_table(
    batches: Iterable[list[str]], source: str, layout: Layout, labelled: bool
) -> Iterator[Records]:
    lines = _Lines(batches)
    found = (_find_header if layout.header else _number_columns)(lines, source, layout, labelled)
    if found is None:
        return
    separator, names, columns = found
    columns.report_guesses(source, layout)
    text_at = [names.index(name) for name in columns.text]
    labels_at = [names.index(name) for name in columns.labels]
    id_at = None if columns.id is None else names.index(columns.id)
    needed, width = max(text_at) + 1, len(names)

    records, batch_end = Records(source), lines.received
    for line, row in _rows(lines, separator):
        if row is None:
            records.add_unreadable(line, "a quote is not closed, or text follows the closing quote")
        elif not any(map(str.strip, row)):
            pass
        elif len(row) < needed or (len(row) > width and any(map(str.strip, row[width:]))):
            advice = f"quote a cell that holds {separator!r} or a line break"
            records.add_unreadable(line, f"expected {width} cells, found {len(row)}; {advice}")
        elif (
            layout.header and width > 1 and row[1:width] == names[1:] and row[0].lstrip("\ufeff") == names[0]
        ):
            log.warning("%s, line %d: passed over a repeat of the header.", source, line)
        else:
            row += [""] * (width - len(row))
            records.add(
                line,
                None if id_at is None else row[id_at].strip() or None,
                row[text_at[0]] if len(text_at) == 1 else "\n".join([row[at] for at in text_at]),
                labels_at and [Cell(row[at]) for at in labels_at],
            )
        if lines.number >= batch_end:
            yield records
            records, batch_end = Records(source), lines.received
    yield records


def looks_like_header(line: str, layout: Layout) -> bool:
    """Whether a line is surely a header: prose would have a space after its commas."""
    names = _cells(line)[1]
    try:
        Columns.choose(names, layout, labelled=False)
    except ColumnError:
        return False
    return len(names) > 1 and ", " not in line and "; " not in line


class _Lines:
    """Feeds the CSV parser, and takes lines back when a row turns out to be broken."""

    def __init__(self, batches: Iterable[list[str]]) -> None:
        self._batches = iter(batches)
        self._waiting: deque[str] = deque()
        self.row: list[str] = []
        self.number = self.received = 0

    def __iter__(self) -> Iterator[str]:
        while self._waiting or self._receive():
            line = self._waiting.popleft()
            self.row.append(line)
            self.number += 1
            yield line + "\n"

    def _receive(self) -> bool:
        self._waiting.extend(next(self._batches, ()))
        self.received += len(self._waiting)
        return bool(self._waiting)

    def take_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)


def _rows(lines: _Lines, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with the number of its first line; None for one whose quotes are broken."""
    while True:
        lines.row.clear()
        try:
            for row in _parse(lines, separator):
                yield lines.number - len(lines.row) + 1, row
                lines.row.clear()
            return
        except csv.Error:
            # An open quote swallowed these lines. Only the last may start a row of several lines;
            # reading the others one by one keeps a file full of such quotes from taking quadratic time.
            first, swallowed = lines.number - len(lines.row) + 1, lines.row[:-1] or lines.row
            lines.take_back(lines.row[len(swallowed) :])
            for number, line in enumerate(swallowed, first):
                yield number, _row_of_one_line(line, separator)


def _row_of_one_line(line: str, separator: str) -> list[str] | None:
    try:
        return next(_parse([line], separator))
    except csv.Error:
        # Programs, unlike spreadsheets, write TSV with no quoting: there a quote is only a character.
        return line.split("\t") if separator == "\t" else None


def _parse(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cells(line: str) -> tuple[str, list[str]]:
    """The separator that cuts a line into most cells, and those cells."""
    cuts = {separator: next(_parse([line], separator, strict=False)) for separator in _SEPARATORS}
    # A tab is no punctuation, so one of them outweighs any number of commas.
    return ("\t", cuts["\t"]) if len(cuts["\t"]) > 1 else max(cuts.items(), key=lambda cut: len(cut[1]))


def _find_header(
    lines: _Lines, source: str, layout: Layout, labelled: bool
) -> tuple[str, list[str], Columns] | None:
    misses: list[tuple[int, int, ColumnError]] = []
    for line in lines:
        separator, names = _cells(line)
        while names and not names[-1].strip():
            names.pop()
        if not names:
            continue
        try:
            columns = Columns.choose(names, layout, labelled)
        except AmbiguousColumnError as error:
            raise DataError(f"{source}, line {lines.number}: {error}") from None
        except ColumnError as error:
            misses.append((min(len(names), 2), lines.number, error))
            if len(misses) > _MAX_TITLE_LINES:
                break
        else:
            if misses:
                log.warning("%s: passed over what stands above the header in line %d.", source, lines.number)
            return separator, names, columns
    if not misses:
        return None
    # A title is one cell, so the first line of several is the likely header.
    _, number, cause = max(misses, key=lambda miss: miss[0])
    raise DataError(f"{source}, line {number}: {cause}. If the table has no header, add --no-header")


def _number_columns(
    lines: _Lines, source: str, layout: Layout, labelled: bool
) -> tuple[str, list[str], Columns] | None:
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        return None
    separator, start = _cells(first)[0], lines.number
    lines.take_back(lines.row[-1:])
    # Parse the first row whole, since it may go on over several lines, and then leave it to be read again.
    width = len(next(_rows(lines, separator))[1] or _cells(first)[1])
    lines.take_back(lines.row[: lines.number - start + 1])
    names = [str(number + 1) for number in range(width)]
    try:
        return separator, names, Columns.choose(names, layout, labelled)
    except ColumnError as error:
        raise DataError(f"{source}, line {start}: {error}") from None
