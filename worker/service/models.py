"""Loads the classifiers' models, and loads a file again when it changes."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from worker.engine.classifier import Classifier
from worker.engine.labels import label_key
from worker.engine.lessons import have_words
from worker.engine.methods import method_named
from worker.errors import UsageError, WorkerError
from worker.service.metrics import Metrics
from worker.settings.schema import ClassifierSettings, Settings
from worker.settings.section import suggest

log = logging.getLogger(__name__)


def load_models(settings: Settings) -> dict[str, Classifier]:
    """Each classifier's model as configured; for one that learns, that is only its first base."""
    return {name: _load(settings, name) for name in settings.classifiers}


def warm_up(model: Classifier) -> None:
    """Compile the kernels now, not while the group waits. Doubt and mail need more of them."""
    model.predict(["This sentence is plainly written in English.", "a", "", "Hi,\nthanks"])


def configured_model(name: str, classifier: ClassifierSettings) -> Classifier:
    """From its file, or trained on its examples, or else empty."""
    try:
        if classifier.model:
            return Classifier.load(classifier.model)
        if classifier.examples:
            return _train(classifier)
        return Classifier.empty(classifier.method, classifier.multi_label)
    except WorkerError as error:
        setting = "model" if classifier.model else "examples"
        raise type(error)(f"classifiers.{name}.{setting}: {error}") from None


def _train(classifier: ClassifierSettings) -> Classifier:
    labels_of: dict[str, list[str]] = {}
    for label, phrases in classifier.examples.items():
        for phrase in phrases:
            labels_of.setdefault(phrase, []).append(label)
    worded = have_words(list(labels_of), method_named(classifier.method).RULES)
    for (phrase, labels), has_words in zip(labels_of.items(), worded, strict=True):
        if not has_words:
            raise UsageError(f"{phrase!r}, under {labels[0]!r}, has no words to learn from")
        if len(set(map(label_key, labels))) > 1 and not classifier.multi_label:
            raise UsageError(f"{phrase!r} stands under several labels; keep one, or set multi_label")
    return Classifier.train(
        labels_of, labels_of.values(), method=classifier.method, multi_label=classifier.multi_label
    )


def _load(settings: Settings, name: str) -> Classifier:
    classifier, routes = settings.classifiers[name], settings.output.routes
    model = configured_model(name, classifier)
    if not classifier.learn:  # One that learns may get these labels later.
        _check_known(classifier.labels or (), model, f"classifiers.{name}.labels")
        if routes and routes.classifier in (None, name):
            _check_known(list(routes.labels), model, "output.routes.labels")
    return model


def _check_known(labels: Sequence[str], model: Classifier, setting: str) -> None:
    known = set(map(label_key, model.labels))
    for label in labels:
        if label_key(label) not in known:
            hint = suggest(label, list(model.labels))
            raise UsageError(f"{setting}: the model has no label {label!r} ({hint})")


class ModelFiles:
    """The configured models. Those that do not learn follow their files."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._paths = {
            name: Path(classifier.model)
            for name, classifier in settings.classifiers.items()
            if classifier.model and not classifier.learn and not classifier.model.startswith("builtin:")
        }
        # Before loading, so that a change during it is not missed.
        self._versions = {name: _version(path) for name, path in self._paths.items()}
        self.models = load_models(settings)

    def watch(self, stop: threading.Event) -> None:
        def keep_looking() -> None:
            while not stop.wait(self._settings.processing.reload_seconds):
                self.reload_changed()

        if self._paths:
            threading.Thread(target=keep_looking, name="model-files", daemon=True).start()

    def reload_changed(self) -> None:
        for name, path in self._paths.items():
            version = _version(path)
            if version != self._versions[name]:
                self._versions[name] = version
                loaded = self._reload(name)
                self._metrics.model_file_broken.labels(name).set(not loaded)
                self._metrics.model_reloads.labels(name, "loaded" if loaded else "failed").inc()

    def _reload(self, name: str) -> bool:
        try:
            model = _load(self._settings, name)
            warm_up(model)
        except Exception as error:
            unforeseen = not isinstance(error, WorkerError)
            log.error(
                "The old model stays in use: %s", error, extra={"classifier": name}, exc_info=unforeseen
            )
            return False
        self.models[name] = model
        log.info("Reloaded a model", extra={"classifier": name, "fingerprint": model.fingerprint})
        return True


def _version(path: Path) -> tuple[int, ...] | None:
    """Follows symbolic links, so that a swap of one, as Kubernetes makes, counts as a change."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
