"""Timing and scoring that the tables share."""

import marshal
import statistics
import time

import numpy as np

ROUNDS = 7


def microseconds(*contenders):
    """The median time a text of each (function, texts), taking turns.

    Each round has new string objects, since Python caches a string's UTF-8 once it has been asked for.
    """
    times = [[] for _ in contenders]
    for _ in range(ROUNDS + 1):
        for own, (function, texts) in zip(times, contenders, strict=True):
            fresh = marshal.loads(marshal.dumps(texts))
            start = time.perf_counter()
            function(fresh)
            own.append((time.perf_counter() - start) / len(texts) * 1e6)
    return [statistics.median(own[1:]) for own in times]


def cpu_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def right(model, texts, labels, /, **options):
    """Whether each best guess is right, and the confidence in it."""
    predictions = model.predict(texts, min_confidence=0, **options)
    return np.array([one.label for one in predictions]) == np.array(labels), predictions.confidence


def calibration_error(is_right, confidence):
    """Expected calibration error, over 15 bins of equal width."""
    bins = np.minimum(confidence * 15, 14).astype(int)
    return np.abs(np.bincount(bins, is_right - confidence)).sum() / len(bins)
