"""How rare each n-gram is in ordinary language. `profiles/build_ordinary.py` makes the table.

A key's top bits choose a bucket of slots. A slot holds the key's next bits, to check it by, and its rarity.
"""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from worker.engine.compiled import U16, part, signed, u

TABLE_FILE = Path(__file__).with_name("ordinary.npz")
BUCKET_BITS, CHECK_BITS, RARITY_BITS = 18, 10, 6
BUCKET_SLOTS = 4
UNSEEN = 1 << RARITY_BITS  # The rarity of what the table lacks. "the" has 1.
NO_TABLE: U16 = np.empty(0, np.uint16)


@cache
def table() -> U16:
    with np.load(TABLE_FILE) as file:
        slots: U16 = file["slots"]
    return slots


@cache
def digest() -> str:
    return hashlib.sha256(table().astype("<u2").tobytes()).hexdigest()[:12]


@part
def place_of(key: int) -> tuple[int, int]:
    """The first slot of the key's bucket, and the key's bits in a slot."""
    check = key >> (32 - BUCKET_BITS - CHECK_BITS) & (1 << CHECK_BITS) - 1
    return (key >> (32 - BUCKET_BITS)) * BUCKET_SLOTS, check << RARITY_BITS


@part
def rarity_of(slots: U16, key: int) -> int:
    first, check = place_of(key)
    below = u(UNSEEN - 1)
    for slot in range(BUCKET_SLOTS):  # An empty slot, or another key's, is out of range.
        below = min(below, u((signed(slots[u(first + slot)]) ^ check) - 1))
    return signed(below) + 1
