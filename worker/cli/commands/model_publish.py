"""`ngram-worker model publish`"""

from typing import Annotated

import typer

from worker.cli.commands.run import Config
from worker.cli.fleet import ClassifierName, choose_learner, open_store, report
from worker.errors import UsageError


def publish(
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="A model file, or builtin:NAME.")
    ] = None,
    config: Config = None,
    classifier: ClassifierName = None,
    empty: Annotated[
        bool, typer.Option("--empty", help="Publish an empty model, of the method that the settings name.")
    ] = False,
    from_settings: Annotated[
        bool,
        typer.Option("--from-settings", help="Publish the model that the settings give, as by `examples`."),
    ] = False,
    discard_feedback: Annotated[
        bool, typer.Option("--discard-feedback", help="Do not teach the new base the feedback so far.")
    ] = False,
) -> None:
    """Give every replica a new base model, taught the feedback in the journal."""
    from worker.cli.progress import show_progress
    from worker.engine.classifier import Classifier
    from worker.learning import changes
    from worker.service.models import configured_model
    from worker.settings.loading import load_settings

    if bool(model) + empty + from_settings != 1:
        raise UsageError("give either a MODEL, --from-settings or --empty")
    settings = load_settings(config)
    name = choose_learner(settings, classifier)
    own = settings.classifiers[name]
    if from_settings:
        base = configured_model(name, own)
    else:
        base = Classifier.load(model) if model else Classifier.empty(own.method, own.multi_label)
    with open_store(settings, create=True) as store, show_progress() as progress:
        outcome = changes.publish(store, name, base, not discard_feedback, progress)
    report(outcome)
