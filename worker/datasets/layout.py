"""What the user says about a file, and the columns that follow from it."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from worker.errors import UsageError

log = logging.getLogger(__name__)

# The first group of each is the plain name, and wins over the second, which holds guesses.
_TEXT_NAMES = (
    {"text"},
    {"body", "comment", "content", "description", "document", "message", "query", "question", "review"}
    | {"sentence", "texts", "tweet", "utterance"},
)
_LABEL_NAMES = (
    {"label", "labels"},
    {"categories", "category", "class", "intent", "lang", "language", "sentiment", "tag", "tags", "target"}
    | {"topic", "topics"},
)


class Format(StrEnum):
    AUTO = "auto"
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    FASTTEXT = "fasttext"
    LINES = "lines"


@dataclass(frozen=True)
class Layout:
    """How to read a file. Columns that are not named are found by their usual names."""

    format: Format = Format.AUTO
    encoding: str = "utf-8"
    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    id_column: str | None = None
    label_separator: str | None = None
    header: bool = True

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UsageError(f"--encoding {self.encoding!r} is not known; try cp1252 or utf-16") from None


class ColumnError(Exception):
    """The columns at hand do not say where the text or the label is."""


class AmbiguousColumnError(ColumnError):
    """Several columns fit."""


@dataclass(frozen=True)
class Columns:
    """The names, as the file spells them, of the columns to read."""

    text: tuple[str, ...]
    labels: tuple[str, ...]
    id: str | None

    @classmethod
    def choose(cls, names: Sequence[str], layout: Layout, labelled: bool) -> "Columns":
        text = _choose(names, layout.text_columns, _TEXT_NAMES, "text")
        labels = _choose(names, layout.label_columns, _LABEL_NAMES, "label") if labelled else ()
        if both := set(text) & set(labels):
            raise AmbiguousColumnError(f"the column {both.pop()!r} cannot be both the text and the label")
        if layout.id_column:
            return cls(text, labels, _named(names, layout.id_column))
        return cls(text, labels, next((name for name in names if _key(name) == "id"), None))

    def report_guesses(self, source: str, layout: Layout) -> None:
        for role, chosen, asked, usual in (
            ("text", self.text, layout.text_columns, _TEXT_NAMES),
            ("label", self.labels, layout.label_columns, _LABEL_NAMES),
        ):
            if chosen and not asked and _key(chosen[0]) not in usual[0]:
                log.warning("%s: the %s is read from %r (see --%s-column).", source, role, chosen[0], role)


def _key(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]+", " ", name).strip().casefold()


def _listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")


def _named(names: Sequence[str], wanted: str) -> str:
    found = [name for name in names if name == wanted] or [n for n in names if _key(n) == _key(wanted)]
    if not found:
        raise ColumnError(f"there is no column {wanted!r} among {_listing(names) or 'none'}")
    if len(found) > 1:
        raise AmbiguousColumnError(f"{len(found)} columns are called {wanted!r}; rename all but one")
    return found[0]


def _choose(
    names: Sequence[str], asked: Sequence[str], usual: Sequence[set[str]], role: str
) -> tuple[str, ...]:
    if asked:
        return tuple(_named(names, wanted) for wanted in asked)
    for group in usual:
        found = [name for name in names if _key(name) in group]
        if len(found) > 1:
            raise AmbiguousColumnError(
                f"the {role} could be in any of {_listing(found)}; choose with --{role}-column"
            )
        if found:
            return (found[0],)
    raise ColumnError(f"no {role} column among {_listing(names) or 'none'}; name it with --{role}-column")
