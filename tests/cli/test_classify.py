import json
import subprocess
import sys

import pytest

from worker import Classifier


def objects(run):
    return [json.loads(line) for line in run.out.splitlines()]


@pytest.mark.parametrize("top", [1, 2])
def test_each_line_gets_the_models_tag_and_its_number(command, model, top):
    texts = ["refund the invoice", "", "where is my parcel"]
    run = command("classify", "-m", model, "--min-confidence", 0, "--top", top, stdin="\n".join(texts))
    predictions = Classifier.load(model).predict(texts, min_confidence=0, top=top)
    assert objects(run) == [{"id": number, **each.as_tag()} for number, each in enumerate(predictions, 1)]
    assert [tag["label"] for tag in objects(run)] == ["billing", None, "shipping"]


def test_ids_are_kept_as_they_are(command, model):
    ids = ["t-1", 0, 2**80, "two\nlines\u2028", "\ud83d", {"key": [1]}]
    for some in (ids[:4], ids):
        stdin = "\n".join(json.dumps({"id": each, "text": "refund \ud83d"}) for each in some)
        out = command("classify", "-m", model, stdin=stdin).out
        assert [json.loads(line)["id"] for line in out.split("\n")[:-1]] == some


def test_an_unreadable_record_keeps_its_place(command, model):
    stdin = '{"text": "refund invoice"}\n{"text": \n{"id": "x", "title": "hi"}\n{"text": "reset password"}\n'
    run = command("classify", "-m", model, "--min-confidence", 0, stdin=stdin)
    assert [(each["id"], each["label"]) for each in objects(run)] == [
        (1, "billing"),
        (2, None),
        ("x", None),
        (4, "login"),
    ]
    assert objects(run)[1]["error"].startswith("standard input, line 2: broken JSON")
    assert run.code == 1 and "2 of 4 records could not be read" in run.err


def test_labels_narrow_the_choice(command, model):
    run = command(
        "classify",
        "-m",
        model,
        "--labels",
        "Login, shipping",
        "--min-confidence",
        0,
        stdin="refund parcel invoice",
    )
    assert objects(run)[0]["label"] == "shipping"


def test_a_terminal_gets_columns_and_none_of_the_texts_escapes(command, model):
    run = command(
        "classify", "-m", model, "--min-confidence", 0, stdin="refund \x1b[2J[red]é invoice", terminal=True
    )
    assert run.out.startswith("billing ") and run.out.endswith("refund \\x1b[2J[red]é invoice\n")


@pytest.mark.parametrize(
    ("header", "form"),
    [("", "{}"), ("", '{{"text": "{}"}}'), ("id,text\n", '7,"{}"')],
    ids=["plain", "json", "csv"],
)
def test_a_pipe_is_answered_line_by_line_and_may_close_early(model, header, form):
    arguments = [sys.executable, "-m", "worker", "classify", "-m", model, "--min-confidence", "0"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(arguments, text=True, bufsize=1, **pipes) as process:
        process.stdin.write(header)
        for text, label in (("refund invoice", "billing"), ("reset password", "login")):
            print(form.format(text), file=process.stdin)
            assert json.loads(process.stdout.readline())["label"] == label
        process.stdout.close()
        print(form.format("nobody reads this"), file=process.stdin)
        assert process.stderr.read() == ""
