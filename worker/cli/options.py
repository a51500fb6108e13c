"""Arguments and options that several commands share. Light to import."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from worker.datasets.layout import Format, Layout
from worker.errors import UsageError


def _writable(path: Path | None) -> Path | None:
    """Refuse before the work, not after it."""
    if path is not None and not path.parent.is_dir():
        raise typer.BadParameter(f"the folder {str(path.parent)!r} does not exist")
    return path


def file_option(*names: str, help: str, metavar: str) -> Any:
    """An option that names a file to write."""
    return typer.Option(*names, callback=_writable, dir_okay=False, help=help, metavar=metavar)


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA",
        help="Labelled files: JSON Lines, JSON, CSV, TSV or fastText's lines, plain or gzipped;"
        " a folder with a folder for each label; or - for standard input.",
    ),
]
Model = Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="A model file, or builtin:NAME.")]
Output = Annotated[Path, file_option("--output", "-o", metavar="MODEL", help="Where to save the model.")]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="P", help="Abstain below this confidence; 0 always gives the best label."
    ),
]
Labels = Annotated[str | None, typer.Option(metavar="A,B", help="Choose only among these labels.")]
SkipBadRows = Annotated[
    bool,
    typer.Option("--skip-bad-rows", help="Leave out unreadable rows with a warning, instead of stopping."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def refuse_overwriting(output: Path | None, inputs: Iterable[str | Path]) -> None:
    if output and output.exists() and any(Path(each).exists() and output.samefile(each) for each in inputs):
        raise UsageError(f"writing {output} would overwrite an input")


def split_labels(labels: str | None) -> list[str] | None:
    return None if labels is None else [label for label in labels.split(",") if label.strip()]


def _layout(
    format: Annotated[Format, typer.Option(help="The file's format; csv covers TSV.")] = Format.AUTO,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8",
    text_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The column, field or JSON Pointer with the text. Repeat to join."),
    ] = None,
    label_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Likewise for the label. Repeat for several.")
    ] = None,
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="Likewise for the id.")] = None,
    label_separator: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What stands between several labels in one value.")
    ] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The table has no header; its columns are called 1, 2, ...")
    ] = False,
) -> Layout:
    return Layout(
        format, encoding, text_column or (), label_column or (), id_column, label_separator, not no_header
    )


def with_layout_options(*, labelled: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show a command's `layout` parameter to the user as the options of `_layout`."""
    options = {
        name: option.replace(kind=option.KEYWORD_ONLY)
        for name, option in inspect.signature(_layout).parameters.items()
        if labelled or not name.startswith("label")
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_layout(**values: Any) -> None:
            command(layout=_layout(**{name: values.pop(name) for name in options}), **values)

        own = inspect.signature(command).parameters
        parameters = [*(own[name] for name in own if name != "layout"), *options.values()]
        with_layout.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_layout.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_layout

    return decorate
