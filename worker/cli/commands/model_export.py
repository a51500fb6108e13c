"""`ngram-worker model export`"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from worker.cli.commands.run import Config
from worker.cli.fleet import ClassifierName, choose_learner, open_store
from worker.cli.options import file_option, refuse_overwriting
from worker.errors import UsageError


def export(
    config: Config = None,
    classifier: ClassifierName = None,
    output: Annotated[
        Path | None,
        file_option(
            "--output", "-o", metavar="FILE", help="Where to save it. Examples are printed if not set."
        ),
    ] = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="Export the journal's examples as JSON Lines, not the model.")
    ] = False,
    with_repeats: Annotated[
        bool, typer.Option("--with-repeats", help="Include examples that were repeated or relabelled later.")
    ] = False,
    from_base: Annotated[
        bool, typer.Option("--from-base", help="Replay the whole journal, to check the snapshots against it.")
    ] = False,
) -> None:
    """Save the fleet's model, or the examples that it has learned since the last checkpoint."""
    from worker.cli.printing import note
    from worker.cli.progress import show_progress
    from worker.learning.export import current_examples, current_model
    from worker.settings.loading import load_settings

    if not examples and not output:
        raise UsageError("give --output FILE for the model, or ask for --examples")
    if from_base if examples else with_repeats:
        raise UsageError("--with-repeats goes with --examples, and --from-base with the model")
    refuse_overwriting(output, [config] if config else [])
    settings = load_settings(config)
    name = choose_learner(settings, classifier)
    with open_store(settings) as store:
        if output and not examples:
            with show_progress() as progress:
                model = current_model(store, name, from_base, progress)
            model.save(output)
            note(f"Saved {output} (fingerprint {model.fingerprint}).")
        else:
            note(f"Examples exported: {_write(current_examples(store, name, with_repeats), output):,}.")


def _write(examples: Iterable[dict[str, Any]], output: Path | None) -> int:
    import msgspec

    from worker.cli.printing import print_json

    count = 0
    if output is None:
        for example in examples:
            print_json(example)
            count += 1
        return count
    # An export that fails half-way must not pass for the copy that is kept before a checkpoint.
    unfinished = output.with_name(f".{output.name}.unfinished")
    try:
        with unfinished.open("wb") as file:
            for example in examples:
                file.write(msgspec.json.encode(example) + b"\n")
                count += 1
        unfinished.replace(output)
    finally:
        unfinished.unlink(missing_ok=True)
    return count
