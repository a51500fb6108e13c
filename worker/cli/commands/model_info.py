"""`ngram-worker model info`"""

from typing import Annotated

import typer

from worker.cli.options import AsJson
from worker.errors import UsageError


def info(
    named: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="A model file, or builtin:NAME.")
    ] = None,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="MODEL", help="The same.")] = None,
    leading: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="N-grams to show for each label.")
    ] = 8,
    as_json: AsJson = False,
) -> None:
    """Show a model's labels, sizes, leading n-grams and most similar profiles."""
    from worker.cli.printing import console, print_json, printable, table
    from worker.engine.classifier import Classifier

    source = named or model
    if not source or (named and model):
        raise UsageError("name one model: ngram-worker model info MODEL")
    facts = Classifier.load(source).info(leading=leading)
    if as_json:
        print_json(facts._asdict() | {"profiles": [each._asdict() for each in facts.profiles]}, indent=2)
        return

    output = console()
    overview = {
        "Method": facts.method + (", multi-label" if facts.multi_label else ""),
        "Fingerprint": facts.fingerprint,
        "Labels": f"{len(facts.profiles):,}",
        "N-grams": f"{facts.ngram_count:,}",
        "Memory": f"{facts.memory_bytes / 1e6:.1f} MB",
        "Settings": ", ".join(f"{name}={value}" for name, value in facts.settings.items()),
    }
    for name, value in overview.items():
        output.print(f"{name:<12} {printable(value)}")

    profiles = table(
        "Label", "Examples", "N-grams", "Leading n-grams (_ is a space)", numeric=("Examples", "N-grams")
    )
    for profile in facts.profiles:
        ngrams = " ".join(printable(ngram).replace(" ", "_") for ngram in profile.leading)
        profiles.add_row(
            printable(profile.label), f"{profile.examples:,}", f"{profile.ngram_count:,}", ngrams
        )
    output.print("", profiles)
    if facts.nearest:
        nearest = table("Profile", "Nearest to", "Cosine", numeric=("Cosine",))
        for first, second, cosine in facts.nearest:
            nearest.add_row(printable(first), printable(second), f"{cosine:.3f}")
        output.print("", nearest)
