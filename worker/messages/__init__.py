"""Bytes to documents, and results and dead letters to bytes."""
