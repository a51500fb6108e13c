"""The `ngram-worker` command: lists the subcommands and turns failures into exit codes."""

import importlib
import importlib.util
import io
import sys
from typing import Annotated

import typer

from worker.errors import UsageError, WorkerError

# Plain help, because rich's formatter alone takes longer to import than `--help` may.
app = typer.Typer(
    help="Tag the documents on a Kafka topic, and keep learning from corrections.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
model = typer.Typer(help="Inspect a model, or manage the one that a fleet is learning.", no_args_is_help=True)
dead_letters = typer.Typer(
    help="List the records that could not be read, or send them back.", no_args_is_help=True
)


def _add(group: typer.Typer, module: str, function: str, name: str | None = None) -> None:
    if importlib.util.find_spec(f"worker.cli.commands.{module}"):
        command = getattr(importlib.import_module(f"worker.cli.commands.{module}"), function)
        group.command(name or function)(command)


for _name in ("demo", "run", "check", "send", "tail", "train", "learn", "classify", "evaluate", "explain"):
    _add(app, _name, _name)
_add(model, "model_info", "info")
_add(model, "model_import", "import_textcat", "import")
for _name in ("publish", "history", "rollback", "forget", "checkpoint", "export"):
    _add(model, f"model_{_name}", _name)
_add(dead_letters, "dead_letters", "list_causes", "list")
_add(dead_letters, "dead_letters", "replay")
app.add_typer(model, name="model")
app.add_typer(dead_letters, name="dead-letters")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ngram-worker {version('ngram-worker')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # JSON is UTF-8 whatever the locale says.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="ngram-worker")
    except (WorkerError, OSError) as error:
        from worker.cli.printing import printable

        print(f"Error: {printable(str(error), keep_lines=True)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
