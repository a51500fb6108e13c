"""`ngram-worker model forget`"""

from typing import Annotated

import typer

from worker.cli.commands.run import Config
from worker.cli.fleet import choose_learner, open_store, report


def forget(
    ids: Annotated[
        list[str],
        typer.Argument(metavar="ID...", help="The feedback's id; or, for any, its topic:partition:offset."),
    ],
    config: Config = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this classifier, instead of all that learn.")
    ] = None,
) -> None:
    """Give every replica the model that never saw these examples.

    Their text stays in the journal until `model checkpoint`.
    """
    from worker.cli.progress import show_progress
    from worker.learning import changes
    from worker.settings.loading import load_settings

    settings = load_settings(config)
    name = choose_learner(settings, classifier) if classifier else None
    with open_store(settings) as store, show_progress() as progress:
        outcome = changes.forget(store, name, ids, progress)
    report(outcome)
