"""Stated limits. Input past one of them is refused."""

MAX_TEXT_BYTES = 16 * 1024 * 1024
MAX_LABELS = 1_000
MAX_LABEL_CHARACTERS = 200
REMEMBERED_IDS = 100_000
