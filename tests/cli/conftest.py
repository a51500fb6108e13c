import csv
import io
import itertools
import sys
from dataclasses import dataclass

import pytest

from worker.cli.app import main

WORDS = {
    "billing": ["refund", "invoice", "charged twice", "payment", "receipt"],
    "login": ["password", "locked out", "sign in", "username", "reset link"],
    "shipping": ["parcel", "courier", "delivery", "tracking number", "warehouse"],
}


@dataclass
class Run:
    code: int
    out: str
    err: str


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture
def command(monkeypatch, caplog):
    """Runs the command line in this process."""

    def run(*arguments, stdin="", terminal=False):
        out = (Terminal if terminal else io.TextIOWrapper)(io.BytesIO(), encoding="ascii")
        err = io.StringIO()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setenv("TERM", "xterm")
            patch.delenv("NO_COLOR", raising=False)
            patch.setattr(sys, "argv", ["ngram-worker", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            main()
        out.flush()
        return Run(stop.value.code, out.buffer.getvalue().decode(), err.getvalue() + caplog.text)

    return run


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    path = tmp_path_factory.mktemp("tickets") / "tickets.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for label, words in WORDS.items():
            writer.writerows(
                (f"about the {one}, and {other}", label) for one, other in itertools.permutations(words, 2)
            )
    return path


@pytest.fixture(scope="session")
def model(tickets):
    from worker import Classifier
    from worker.datasets.examples import read_examples

    examples = read_examples([tickets])
    Classifier.train(examples.texts, examples.labels).save(tickets.with_suffix(".ngm"))
    return tickets.with_suffix(".ngm")
