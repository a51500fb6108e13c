"""Users' files to examples and documents.

What a reader passes over or guesses, it reports as a warning of the `worker.datasets` logger.
"""
