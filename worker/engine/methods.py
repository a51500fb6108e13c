"""The methods by name. Each is imported when it is first used."""

from importlib import import_module

from worker.engine.method import Method
from worker.errors import UsageError

_CLASSES = {
    "refined": ("worker.engine.refined.method", "Refined"),
    "chi2": ("worker.engine.published.chi2", "Chi2"),
    "rank": ("worker.engine.published.rank", "Rank"),
}


def method_named(name: str) -> type[Method]:
    if name not in _CLASSES:
        raise UsageError(f"there is no method {name!r}; choose from {', '.join(_CLASSES)}")
    module, attribute = _CLASSES[name]
    kind: type[Method] = getattr(import_module(module), attribute)
    return kind
