"""A folder for each label, and a file for each text."""

import logging
from collections.abc import Iterator
from pathlib import Path

from worker.datasets.records import DataError, Records
from worker.datasets.sources import read_text, source_name
from worker.errors import WorkerError

log = logging.getLogger(__name__)

_BATCH = 256
_SYSTEM_FILES = {"__MACOSX", "Thumbs.db", "desktop.ini"}


def read_folder(root: Path, encoding: str, labelled: bool) -> Iterator[Records]:
    """A document's id is its path below `root`. An example has none: its path would change with its label."""
    source = source_name(root)
    files = list(_files(root, seen=frozenset()))
    if labelled:
        files = _in_label_folders(root, files)
    for start in range(0, len(files), _BATCH):
        records = Records(source)
        for file in files[start : start + _BATCH]:
            below = file.relative_to(root)
            place, record_id = source_name(file), None if labelled else below.as_posix()
            try:
                records.add(place, record_id, read_text(file, encoding), below.parts[:1])
            except WorkerError as error:
                records.add_unreadable(place, str(error).removeprefix(place).lstrip(",: "), record_id)
        yield records


def _files(folder: Path, seen: frozenset[Path]) -> Iterator[Path]:
    # Links to folders are followed, but not in a circle.
    if (real := folder.resolve()) in seen:
        return
    for entry in sorted(folder.iterdir()):
        if not entry.name.startswith(".") and entry.name not in _SYSTEM_FILES:
            yield from _files(entry, seen | {real}) if entry.is_dir() else [entry]


def _in_label_folders(root: Path, files: list[Path]) -> list[Path]:
    source = source_name(root)
    inside = [file for file in files if file.parent != root]
    if not inside:
        raise DataError(
            f"{source}: expected a folder of texts for each label in it. To read files, name them"
        )
    if len(inside) < len(files):
        loose = next(file for file in files if file.parent == root)
        log.warning(
            "%s: passed over files in no label's folder: %d, such as %r.",
            *(source, len(files) - len(inside), loose.name),
        )
    if deep := next((file for file in inside if file.parent.parent != root), None):
        below = deep.relative_to(root)
        log.warning(
            "%s: the top folder is the label, so %r is labelled %r.", source, str(below), below.parts[0]
        )
    return inside
