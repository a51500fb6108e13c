"""Terminal output in which users' text stays text: no escape sequence or markup in it takes effect."""

import json
import re
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

# Controls, the marks that reorder a line, and the lone surrogates that no stream can encode.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_CHARACTER = re.compile(f"[{_UNSAFE}]")
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Spell out each character that a terminal would obey; line breaks and tabs become spaces."""
    text = text.replace("\r\n", "\n")
    if not keep_lines:
        text = text.replace("\n", " ").replace("\t", " ")
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def excerpt(text: str, width: int = 80) -> str:
    """The start of a text, printable and on one line."""
    line = printable(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1] + "…"


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Style with `rich.text.Text`; pass users' text through `printable`."""
    stream = sys.stderr if stderr else sys.stdout
    # Rich would cut a piped table to 80 columns.
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def table(*headings: str, numeric: tuple[str, ...] = ()) -> Table:
    """An empty table in the house style; the `numeric` columns are aligned right."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        result.add_column(heading, justify="right" if heading in numeric else "left", overflow="fold")
    return result


def note(message: str) -> None:
    """Tell the user something on standard error, apart from the command's output."""
    print(printable(message, keep_lines=True), file=sys.stderr, flush=True)


def print_json(value: Any, *, indent: int | None = None) -> None:
    """Print one JSON value that is also safe to show in a terminal."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    print(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)
