"""`ngram-worker model rollback`"""

from typing import Annotated

import typer

from worker.cli.commands.run import Config
from worker.cli.fleet import ClassifierName, choose_learner, open_store, report
from worker.errors import UsageError


def rollback(
    config: Config = None,
    classifier: ClassifierName = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="POINT",
            help="A fingerprint that the model has had, a time such as 2026-05-31T14:30Z,"
            " or an offset from `model history`, to undo that row and all after it.",
        ),
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Take back the latest N examples.")
    ] = None,
    keep_feedback: Annotated[
        bool, typer.Option("--keep-feedback", help="With --to: undo only commands, and keep later feedback.")
    ] = False,
) -> None:
    """Return every replica to an earlier model. Feedback that arrives afterwards is learned on top."""
    from worker.cli.progress import show_progress
    from worker.learning import changes
    from worker.settings.loading import load_settings

    target = to or last
    if not target or (to and last):
        raise UsageError("give either --to POINT or --last N; `model history` lists the points")
    if last and keep_feedback:
        raise UsageError("--keep-feedback goes with --to")
    settings = load_settings(config)
    name = choose_learner(settings, classifier)
    with open_store(settings) as store, show_progress() as progress:
        outcome = changes.roll_back(store, name, target, keep_feedback, progress)
    report(outcome)
