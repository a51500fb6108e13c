"""Tags text with character n-gram category profiles."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from worker.engine.classifier import Classifier

__all__ = ["Classifier"]


def __getattr__(name: str) -> object:
    # Importing numba takes longer than `--help` may, so the engine loads on first use.
    if name == "Classifier":
        from worker.engine.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
