"""Labels as people write them: letter case and outer spaces do not make a new label."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from worker.engine.limits import MAX_LABEL_CHARACTERS, MAX_LABELS
from worker.errors import UsageError


def check_label(label: object) -> str:
    """The label without its outer spaces, or a `UsageError` that says why it cannot be one."""
    if not isinstance(label, str):
        raise UsageError(f"a label must be text, not {type(label).__name__}")
    name = label.strip()
    if not name:
        raise UsageError("a label is empty")
    if len(name) > MAX_LABEL_CHARACTERS:
        raise UsageError(f"a label has {len(name):,} characters; the limit is {MAX_LABEL_CHARACTERS}")
    if not name.isprintable() and any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise UsageError(f"the label {name!r} holds a control character or half a surrogate pair")
    return name


def label_key(label: str) -> str:
    """What all spellings of one label share."""
    return unicodedata.normalize("NFC", label.strip().casefold())


def check_labels(given: str | Sequence[str], multi_label: bool) -> list[str]:
    """The distinct labels of one example. With multi-label there may be none."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    names: dict[str, str] = {}
    for name in map(check_label, given if several else [given]):
        names.setdefault(label_key(name), name)
    if not names and not multi_label:
        raise UsageError("there is no label")
    if len(names) > 1 and not multi_label:
        raise UsageError(f"there are {len(names)} labels, and the model takes one a text; see --multi-label")
    return list(names.values())


class LabelSet:
    """A model's labels, numbered in the order they were added. The first spelling is kept."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: tuple[str, ...] = ()
        self._numbers: dict[str, int] = {}
        self.add(list(names))

    def add(self, names: Sequence[str]) -> tuple[int, ...]:
        """The numbers of these distinct labels, in ascending order. New labels join, all or none."""
        new = {key: name for name in names if (key := label_key(name)) not in self._numbers}
        if (count := len(self.names) + len(new)) > MAX_LABELS:
            raise UsageError(f"this makes {count:,} labels; the limit is {MAX_LABELS:,} a classifier")
        if new:
            self._numbers.update(zip(new, range(len(self.names), count), strict=True))
            self.names += tuple(new.values())
        return tuple(sorted(map(self.number, names)))

    def names_of(self, numbers: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[number] for number in numbers)

    def number(self, name: str) -> int:
        number = self._numbers.get(label_key(name))
        if number is None:
            nearest = get_close_matches(name, self.names, n=1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise UsageError(f"the model has no label {name!r}{hint}")
        return number
