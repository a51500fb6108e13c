"""`ngram-worker evaluate`"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worker.cli.options import (
    AsJson,
    Data,
    Labels,
    MinConfidence,
    Model,
    SkipBadRows,
    file_option,
    refuse_overwriting,
    split_labels,
    with_layout_options,
)
from worker.datasets.layout import Layout

if TYPE_CHECKING:
    from worker.evaluation.metrics import Metrics


@with_layout_options(labelled=True)
def evaluate(
    data: Data,
    model: Model,
    layout: Layout,
    as_json: AsJson = False,
    report: Annotated[
        Path | None,
        file_option(metavar="FILE.html", help="Also write a page with plots and the worst mistakes."),
    ] = None,
    beta: Annotated[
        float, typer.Option(min=0, max=1000, help="How many times as much recall counts as precision.")
    ] = 1.0,
    min_confidence: MinConfidence = None,
    labels: Labels = None,
    skip_bad_rows: SkipBadRows = False,
) -> None:
    """Measure a model on labelled texts that it was not trained on."""
    from worker.cli.printing import excerpt, note, print_json
    from worker.datasets.examples import read_examples
    from worker.engine.classifier import Classifier
    from worker.evaluation.metrics import measure
    from worker.evaluation.outcomes import Outcomes
    from worker.evaluation.report import render_report

    refuse_overwriting(report, [*data, model])
    classifier = Classifier.load(model)
    # Texts that are blank stay in: leaving them out would flatter the model.
    examples = read_examples(
        data, layout, multi_label=classifier.multi_label, skip_bad_rows=skip_bad_rows, keep_blank_texts=True
    )
    predictions = classifier.predict(
        examples.texts, min_confidence=min_confidence, labels=split_labels(labels)
    )
    outcomes = Outcomes.compare(predictions, examples.labels)
    metrics = measure(outcomes, beta)
    if unknown := metrics.unknown_labels:
        note(f"Labels that the model does not have count as mistakes: {excerpt(', '.join(unknown), 200)}")
    if report:
        page = render_report(f"{Path(model).name} ({classifier.fingerprint})", examples, outcomes, metrics)
        report.write_text(page, encoding="utf-8", errors="replace")
        note(f"Wrote {report}.")
    if as_json:
        print_json({"model": classifier.fingerprint, **dataclasses.asdict(metrics)}, indent=2)
    else:
        _print_tables(metrics)


def _print_tables(metrics: "Metrics") -> None:
    from worker.cli.printing import console, printable, table
    from worker.evaluation.metrics import headline

    output = console()
    numeric = ("Precision", "Recall", f"F{metrics.beta:g}", "Examples")
    by_label = table("Label", *numeric, numeric=numeric)
    for rows in (metrics.labels, {"(macro average)": metrics.macro, "(micro average)": metrics.micro}):
        for name, scores in rows.items():
            shares = (f"{share:.3f}" for share in (scores.precision, scores.recall, scores.f_beta))
            by_label.add_row(printable(name), *shares, f"{scores.examples:,}")
        by_label.add_section()
    output.print(by_label, "")

    if metrics.most_confused:
        confused = table("True label", "Most confused with", "Texts", numeric=("Texts",))
        for pair in metrics.most_confused:
            confused.add_row(printable(pair.true), printable(pair.given), f"{pair.count:,}")
        output.print(confused, "")

    for name, value, meaning in headline(metrics):
        output.print(f"{name:<23} {value:.4f}  {meaning}")
    for reason, count in metrics.abstentions.items():
        output.print(f"Abstained on {count:,} of {metrics.examples:,}: {reason}")
