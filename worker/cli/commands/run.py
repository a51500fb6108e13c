from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        metavar="FILE",
        envvar="NGRAM_WORKER_CONFIG",
        help="Settings in YAML. Variables such as NGRAM_WORKER_KAFKA__GROUP_ID override them.",
    ),
]


def run(config: Config = None) -> None:
    """Tag the input topics until stopped."""
    from worker.service.process import run_process
    from worker.settings.loading import load_settings

    run_process(load_settings(config))
