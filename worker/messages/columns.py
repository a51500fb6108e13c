"""Writes JSON a column at a time, so that no dict or other object is built for a row."""

import functools
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec.json import encode

from worker.engine.predictions import DECIMALS

# Bytes stand in every row alike; a list has a piece for each row.
Column = bytes | list[Any]

_STEPS = 10**DECIMALS


def join(columns: list[Column]) -> list[bytes]:
    """At least one column must be a list."""
    merged: list[Any] = []
    for column in columns:
        if merged and isinstance(column, bytes) and isinstance(merged[-1], bytes):
            merged[-1] += column
        else:
            merged.append(column)
    rows = zip(*(repeat(each) if isinstance(each, bytes) else each for each in merged), strict=False)
    return list(map(b"".join, rows))


def scalars(values: Sequence[str | float]) -> Column:
    """Numbers or topic names, neither of which can hold a comma."""
    if values[0] == values[-1] and values.count(values[0]) == len(values):
        return encode(values[0])
    return encode(values)[1:-1].split(b",")


def decimals(numbers: np.ndarray) -> Column:
    steps = np.rint(numbers * _STEPS)
    if not np.abs(steps).max(initial=0) <= _STEPS:
        return scalars((steps / _STEPS).tolist())
    return _decimal_table()[steps.astype(np.intp) + _STEPS].tolist()  # type: ignore[no-any-return]


@functools.cache
def _decimal_table() -> np.ndarray:
    """-1 to 1 in writing: looking a number up takes an eighth of the time of formatting it."""
    return np.array(scalars((np.arange(-_STEPS, _STEPS + 1) / _STEPS).tolist()), object)
