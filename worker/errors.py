"""Failures that are reported as one message, without a traceback."""


class WorkerError(Exception):
    """The job failed, and the message names the cause. A command exits with 1."""


class UsageError(WorkerError, ValueError):
    """Bad arguments or settings. A command exits with 2."""


class ModelError(WorkerError):
    """A model is missing, damaged or from a newer release."""
