"""`ngram-worker model checkpoint`"""

from worker.cli.commands.run import Config
from worker.cli.fleet import open_store, report


def checkpoint(config: Config = None) -> None:
    """Make the current models the base, and delete the journal and snapshots before them.

    This erases the text of past feedback, and cannot be undone: rollback and forget reach no further back,
    and a base that is published later is not taught it. `model export --examples` keeps a copy.
    """
    from worker.cli.progress import show_progress
    from worker.learning import changes
    from worker.settings.loading import load_settings

    with open_store(load_settings(config)) as store, show_progress() as progress:
        outcome = changes.checkpoint(store, progress)
    report(outcome)
