"""What the docs and the demo show, run as it is written."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from docs import generate
from tests.cluster.records import read, write
from tests.engine.samples import cleaned
from worker.demo.story import load_samples
from worker.service.models import configured_model
from worker.settings.loading import parse_settings

DOCS = Path(generate.__file__).parent


@pytest.fixture
def run_example(cluster, config, run_worker):
    def run(name):
        example = yaml.safe_load((DOCS / "examples" / f"{name}.yaml").read_bytes())
        parse_settings(example)
        for section in ("kafka", "input", "output"):
            example[section] |= config[section]
        events = (DOCS / "examples" / f"{name}.jsonl").read_bytes().splitlines()
        write(cluster.bootstrap, *config["input"]["topics"], events, [b"key"] * len(events))
        run_worker(example)
        return events, read(cluster.bootstrap, config["output"]["topic"], at_least=len(events))

    return run


def test_debezium(run_example):
    created, updated, deleted = (json.loads(result.value) for result in run_example("debezium")[1])
    assert (created["id"], created["tags"]["language"]["label"]) == (1001, "de")
    assert (updated["id"], updated["tags"]["language"]["label"]) == (1002, "fr")
    assert deleted["tags"]["language"]["reason"] == "no_text"


def test_cloudevents(run_example):
    for event, result, language in zip(*run_example("cloudevents"), ["es", "en"], strict=True):
        assert json.loads(result.value)["id"] == json.loads(event)["id"]
        assert result.headers == [("tag.language", language.encode())]


def test_getting_started_gives_the_labels_that_it_says():
    page = (DOCS / "getting-started.md").read_text(encoding="utf-8")
    settings = parse_settings(yaml.safe_load(re.findall(r"```yaml(.*?)```", page, re.DOTALL)[0]))
    model, labels = configured_model("team", settings.classifiers["team"]), []
    for record in map(json.loads, re.findall(r"(?m)^(?:echo ')?({.*})", page)):
        if "label" in record:
            model.learn([record["text"]], [record["label"]])
        else:
            labels.append(model.predict([record["text"]])[0].label)
    assert labels == ["billing", "bug", None, "delivery"]


def test_the_demo_learns_and_ends():
    command = [sys.executable, "-m", "worker", "demo", "--seconds", "0"]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert re.findall(r"\((right|wrong)\)", finished.stdout) == ["right"] * 4 + ["wrong"] * 2 + ["right"] * 3
    for expected in ("language=de", "support=card_arrival", "dead letter (invalid_json)", "/metrics"):
        assert expected in finished.stdout
    assert finished.stderr == ""
    parse_settings(yaml.safe_load(finished.stdout.partition("worker.yaml:")[2].partition("Then")[0]))


def test_the_demos_paraphrases_share_no_word_with_its_examples():
    samples = load_samples()
    examples = " ".join(text for texts in samples["examples"].values() for text in texts)
    assert not set(cleaned(examples).split()) & set(cleaned(" ".join(samples["paraphrases"])).split())


@pytest.mark.parametrize("name", generate.PAGES)
def test_generated_pages_are_current(name):
    assert (DOCS / name).read_text(encoding="utf-8") == generate.PAGES[name](), "run python -m docs.generate"
