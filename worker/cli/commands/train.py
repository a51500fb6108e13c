"""`ngram-worker train`"""

import re
from typing import Annotated, Literal

import typer

from worker.cli.options import Data, Output, SkipBadRows, refuse_overwriting, with_layout_options
from worker.datasets.layout import Layout
from worker.errors import UsageError


@with_layout_options(labelled=True)
def train(
    data: Data,
    output: Output,
    layout: Layout,
    method: Annotated[
        Literal["refined", "chi2", "rank"], typer.Option(help="refined is the most accurate.")
    ] = "refined",
    ngrams: Annotated[
        str | None, typer.Option(metavar="2,3,4,5", help="N-gram lengths. The method chooses by default.")
    ] = None,
    profile_size: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="N-grams in each profile, for chi2 and rank.")
    ] = None,
    multi_label: Annotated[
        bool, typer.Option("--multi-label", help="A text may have several labels.")
    ] = False,
    idf: Annotated[
        Literal["categories", "printed", "weighted"] | None,
        typer.Option(help="For chi2: printed is the paper's own formula; weighted uses χ² in place of TF."),
    ] = None,
    skip_ranks: Annotated[
        int, typer.Option(min=0, metavar="N", help="For rank: drop the N most frequent n-grams.")
    ] = 0,
    skip_bad_rows: SkipBadRows = False,
) -> None:
    """Train a model on labelled texts."""
    from worker.cli.printing import note
    from worker.cli.progress import show_progress
    from worker.datasets.examples import read_examples
    from worker.engine.classifier import Classifier

    refuse_overwriting(output, data)
    lengths = None if ngrams is None else _lengths(ngrams)
    with show_progress() as progress:
        progress("Reading", 0.0)
        examples = read_examples(data, layout, multi_label=multi_label, skip_bad_rows=skip_bad_rows)
        model = Classifier.train(
            examples.texts,
            examples.labels,
            method=method,
            ngrams=lengths,
            profile_size=profile_size,
            multi_label=multi_label,
            idf=idf,
            skip_ranks=skip_ranks,
            progress=progress,
        )
    model.save(output)
    note(
        f"Trained {method} on {len(examples):,} examples of {len(model.labels):,} labels."
        f" Saved {output} ({output.stat().st_size / 1e6:.1f} MB, fingerprint {model.fingerprint})."
    )


def _lengths(ngrams: str) -> tuple[int, ...]:
    if not re.fullmatch(r" *[0-9]{1,3} *(, *[0-9]{1,3} *)*", ngrams):
        raise UsageError(f"--ngrams takes lengths such as 2,3,4,5, not {ngrams!r}")
    return tuple(map(int, ngrams.split(",")))
