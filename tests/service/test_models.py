import json
import random

import pytest

from tests.cluster.records import read, write
from tests.engine.samples import labelled
from tests.service.texts import BUG, small_model
from worker import Classifier
from worker.errors import ModelError, UsageError
from worker.service.label_watch import LabelWatch
from worker.service.metrics import Metrics
from worker.service.models import load_models
from worker.settings.loading import load_settings, parse_settings


def test_a_file_is_followed_through_symlink_swaps(cluster, config, run_worker, tmp_path, caplog):
    def mount(version, content):
        """As the kubelet updates a volume."""
        (tmp_path / version).mkdir()
        (tmp_path / version / "model").write_bytes(content)
        (tmp_path / "..next").symlink_to(version)
        (tmp_path / "..next").replace(tmp_path / "..data")

    def tag(count):
        write(cluster.bootstrap, *config["input"]["topics"], [BUG], [b"key"])
        return read(cluster.bootstrap, config["output"]["topic"], at_least=count)[-1].value

    old, new = small_model(), small_model(bug="defect")
    mount("first", old.to_bytes())
    (tmp_path / "model").symlink_to("..data/model")
    config["classifiers"]["topic"]["model"] = str(tmp_path / "model")
    worker = run_worker(config | {"processing": {"reload_seconds": 0.05}})

    mount("damaged", new.to_bytes()[:-100])
    worker.wait_until(lambda: worker.metric("model_reloads_total", classifier="topic", outcome="failed") == 1)
    assert worker.metric("model_file_broken", classifier="topic") == 1
    assert "The old model stays in use" in caplog.text
    assert b'"label":"bug"' in tag(1)

    mount("second", new.to_bytes())
    worker.wait_until(
        lambda: worker.metric("model_fingerprint", classifier="topic") == int(new.fingerprint, 16)
    )
    assert b'"label":"defect"' in tag(2)
    assert worker.metric("model_file_broken", classifier="topic") == 0
    assert worker.metric("labels_total", classifier="topic", label="bug") is None
    assert (
        worker.metric("model_info", classifier="topic", method="refined", fingerprint=old.fingerprint) is None
    )


def test_labels_and_routes_must_be_the_models(config):
    config["output"]["routes"] = {"labels": {"biling": "elsewhere"}}
    with pytest.raises(UsageError, match=r"output\.routes\.labels: .* \(did you mean 'billing'\?\)"):
        load_models(parse_settings(config))
    config["classifiers"]["topic"]["labels"] = ["bug", "other"]
    with pytest.raises(UsageError, match=r"classifiers\.topic\.labels: the model has no label 'other'"):
        load_models(parse_settings(config))
    config["classifiers"]["topic"]["model"] += ".absent"
    with pytest.raises(ModelError, match=r"classifiers\.topic\.model: "):
        load_models(parse_settings(config))


def test_phrases_as_people_type_them(config, tmp_path):
    path = tmp_path / "worker.yaml"
    path.write_text("classifiers: {team: {examples: {billing: [Why was I charged twice?, refund]}}}")
    with pytest.raises(UsageError, match=r"line 1: .* but got '\?'; put quotes"):
        load_settings(path, {})
    path.write_text(json.dumps(config | {"classifiers": {"team": {"examples": {"bug": ["it crashes"]}}}}))
    variables = {"NGRAM_WORKER_CLASSIFIERS__TEAM__EXAMPLES__PASSWORD": '["forgot it", "cannot log in"]'}
    assert len(load_settings(path, variables).classifiers["team"].examples["password"]) == 2


def from_examples(config, examples, **more):
    config["classifiers"] = {"team": {"examples": examples, **more}}
    return load_models(parse_settings(config))["team"]


def test_examples_in_the_settings_are_trained_on_in_any_order(config):
    model = from_examples(config, {"bug": "it crashes, again", "billing": ["charged twice", 402]})
    expected = Classifier.train(["charged twice", "402", "it crashes, again"], ["billing", "billing", "bug"])
    assert model.to_bytes() == expected.to_bytes()
    several = from_examples(config, {"a": ["both", "first"], "b": ["both"]}, multi_label=True, method="chi2")
    assert (several.method, [one.examples for one in several.info().profiles]) == ("chi2", [2, 1])


@pytest.mark.parametrize(
    ("examples", "more", "cause"),
    [
        ({"bug": ["it crashes"], "Bug": ["it hangs"]}, {}, "examples: training needs at least two labels"),
        ({"bug": ["it crashes"], "billing": []}, {}, "examples.billing: must not be empty"),
        ({"bug": ["it crashes"], "billing": None}, {}, "in examples, a key has no value"),
        ({"bug": ["it crashes"], "billing": ["..."]}, {}, "'...', under 'billing', has no words"),
        ({"bug": "it crashes\nit hangs\n", "billing": ["refund"]}, {}, "a dash before each phrase"),
        ({"bug": [{"Error": 500}], "billing": ["refund"]}, {}, "examples.bug: put quotes around"),
        ({"bug": ["help"], "billing": ["help"]}, {}, "'help' stands under several labels"),
        ({"bug": ["crash"], "billing": ["refund"]}, {"model": "a.ngm"}, "model or examples, not both"),
        ({"bug": ["crash"], "billing": ["refund"]}, {"labels": ["bugs"]}, "no label 'bugs'"),
    ],
)
def test_bad_examples_are_refused_with_the_cause(config, examples, more, cause):
    with pytest.raises(UsageError, match=cause):
        from_examples(config, examples, **more)


def test_drift_follows_the_label_mix():
    metrics = Metrics()
    watch = LabelWatch("topic", False, metrics)

    def drift_after(texts, batches):
        predictions = small_model().predict(texts * 500)
        for _ in range(batches):
            watch.saw_predictions(predictions, slice(None))
        return metrics.registry.get_sample_value("ngram_worker_label_drift", {"classifier": "topic"})

    assert drift_after([BUG, ""], 200) == pytest.approx(0)
    assert 0.4 < drift_after([BUG, BUG], 20) < 0.5


def test_novelty_rises_for_an_untaught_subject_only():
    metrics, chance = Metrics(), random.Random(0)
    watch, model = LabelWatch("topic", False, metrics), Classifier.train(*labelled(200))
    texts, labels = labelled(5000, label_count=5, seed=1)
    usual = [text for text, label in zip(texts, labels, strict=True) if label in model.labels]

    def novelty_after(documents, batches):
        for _ in range(batches):
            watch.saw_predictions(model.predict(chance.choices(documents, k=100)), slice(None))
        return metrics.registry.get_sample_value("ngram_worker_novelty", {"classifier": "topic"})

    watch.saw_model(model)
    assert max(novelty_after(usual, 5) for _ in range(40)) < 0.06
    assert novelty_after(texts, 20) > 0.1
    watch.saw_model(small_model())
    assert novelty_after(texts, 1) == 0
