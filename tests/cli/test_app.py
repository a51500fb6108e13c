import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worker.cli.printing import excerpt, print_json, printable


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "worker", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "classify" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "pydantic", "rich", "confluent_kafka", "kafka"}


def test_version(command):
    assert command("--version").out.startswith("ngram-worker 0.")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("train {tickets}", 2, "Missing option '--output'"),
        ("train gone.csv -o {folder}/m.ngm", 2, "gone.csv: no such file"),
        ("train {tickets} -o {folder}/gone/m.ngm", 2, "does not exist"),
        ("train {tickets} -o {folder}/m.ngm --ngrams 2-5", 2, "lengths such as 2,3,4,5"),
        ("train {tickets} -o {folder}/m.ngm --text-column body", 1, "no column 'body' among 'text', 'label'"),
        ("train {tickets} -o {tickets}", 2, "would overwrite"),
        ("evaluate {tickets} -m {model} --report {model}", 2, "would overwrite"),
        ("classify -m {tickets}", 1, "tickets.csv"),
        ("classify -m {model} --labels biling", 2, "did you mean 'billing'"),
        ("classify -m {model} --min-confidence nan", 2, "--min-confidence"),
        ("classify -m {model} --min-confidence 60", 2, "--min-confidence"),
        ("model info", 2, "name one model"),
        ("model import {folder} -o {folder}/m.ngm", 2, ".lm"),
    ],
)
def test_failures_are_one_message_and_an_exit_code(
    command, tickets, model, tmp_path, arguments, code, message
):
    run = command(*(word.format(tickets=tickets, model=model, folder=tmp_path) for word in arguments.split()))
    assert (run.code, run.out) == (code, "")
    assert message in run.err
    assert list(tmp_path.iterdir()) == []


@given(st.text(st.sampled_from("a é\n\r\t\x1b\x00\x9b\u202e\u2066\ud83d[")))
def test_printed_text_holds_nothing_that_a_terminal_obeys(text):
    assert printable(text).isprintable()
    assert excerpt(text, 10).isprintable() and len(excerpt(text, 10)) <= 10


def test_printed_json_is_safe_and_exact(capsys):
    value = {"é": "\x1b[2J\x9b\u202e\ud83d"}
    print_json(value)
    line = capsys.readouterr().out.rstrip("\n")
    assert line.isprintable() and json.loads(line) == value
