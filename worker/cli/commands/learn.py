"""`ngram-worker learn`"""

from collections import Counter

from worker.cli.options import Data, Model, Output, SkipBadRows, refuse_overwriting, with_layout_options
from worker.datasets.layout import Layout
from worker.errors import WorkerError

_EXAMPLES_A_STEP = 1000


@with_layout_options(labelled=True)
def learn(
    data: Data, model: Model, output: Output, layout: Layout, skip_bad_rows: SkipBadRows = False
) -> None:
    """Teach a model more examples, in file order.

    An example may bring a new label. One that repeats an earlier id with another label corrects it.
    """
    from worker.cli.printing import note
    from worker.cli.progress import show_progress
    from worker.datasets.examples import read_examples, report_left_out
    from worker.engine.classifier import Classifier
    from worker.engine.labels import LabelSet

    refuse_overwriting(output, data)
    classifier = Classifier.load(model)
    labels_before = len(classifier.labels)
    examples = read_examples(data, layout, multi_label=classifier.multi_label, skip_bad_rows=skip_bad_rows)
    # Refused now, a label too many does not come to light after minutes of learning.
    LabelSet(classifier.labels).add(list({label for labels in examples.labels for label in labels}))
    lessons = []
    with show_progress() as progress:
        for start in range(0, len(examples), _EXAMPLES_A_STEP):
            progress("Learning", start / len(examples))
            step = slice(start, start + _EXAMPLES_A_STEP)
            lessons += classifier.learn(examples.texts[step], examples.labels[step], examples.ids[step])
    outcomes = Counter(lesson.outcome for lesson in lessons)
    places = zip(examples.places, lessons, strict=True)
    report_left_out(
        [f"{place}: {lesson.cause}" for place, lesson in places if lesson.cause], "refused examples"
    )
    if outcomes["refused"] == len(examples):
        raise WorkerError("no example could be learned")
    classifier.save(output)
    note(
        f"Examples learned: {outcomes['learned']:,}, corrected: {outcomes['corrected']:,},"
        f" known already: {outcomes['repeat']:,}. New labels: {len(classifier.labels) - labels_before}."
        f" Saved {output} (fingerprint {classifier.fingerprint})."
    )
