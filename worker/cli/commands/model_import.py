"""`ngram-worker model import`"""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.options import Output, refuse_overwriting


def import_textcat(
    fingerprints: Annotated[
        list[Path], typer.Argument(metavar="FILE.lm", exists=True, help="Fingerprints, or folders of them.")
    ],
    output: Output,
) -> None:
    """Make a rank model from TextCat's fingerprints. Each file's name is its label."""
    from worker.cli.printing import note
    from worker.engine.classifier import Classifier

    refuse_overwriting(output, fingerprints)
    model = Classifier.from_textcat(fingerprints)
    model.save(output)
    note(f"Imported {len(model.labels):,} profiles. Saved {output} (fingerprint {model.fingerprint}).")
