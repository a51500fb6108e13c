"""One text a line: plain, or with fastText's `__label__` words."""

import re
from collections.abc import Iterable, Iterator

from worker.datasets.records import Records

# The prefix comes before the look-behind so that the search can skip ahead to it.
FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)")


def read_lines(batches: Iterable[list[str]], source: str) -> Iterator[Records]:
    """Blank lines count too, so that output lines up with input."""
    first = 1
    for lines in batches:
        count = len(lines)
        yield Records(source, list(range(first, first + count)), [None] * count, lines, [()] * count)
        first += count


def read_fasttext(batches: Iterable[list[str]], source: str) -> Iterator[Records]:
    number = 0
    for lines in batches:
        records = Records(source)
        for line in lines:
            number += 1
            if line := line.removeprefix("\ufeff").strip():
                parts = FASTTEXT_LABEL.split(line)
                records.add(number, None, "".join(parts[::2]).strip(), parts[1::2])
        yield records
