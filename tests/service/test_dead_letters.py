import json
import subprocess
import sys

import yaml

from tests.cluster.records import read, write
from tests.service.texts import BUG
from worker.messages.dead_letters import DeadLetter


def test_list_and_replay_after_a_fix(real_cluster, config, client, new_topic, run_worker, tmp_path):
    bootstrap, (source,), output = real_cluster.bootstrap, config["input"]["topics"], config["output"]
    config["kafka"]["client"] = client

    def command(*arguments):
        (tmp_path / "worker.yaml").write_text(yaml.safe_dump(config))
        line = [
            sys.executable,
            "-m",
            "worker",
            "dead-letters",
            *arguments,
            "--config",
            tmp_path / "worker.yaml",
        ]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    headers = [("trace", b"abc")]
    write(bootstrap, source, [json.dumps({"body": BUG})] * 2 + ["{broken"], [b"key"] * 3, [headers] * 3)
    worker = run_worker(config)
    dead, *_ = read(bootstrap, output["dead_letter_topic"], at_least=3)
    worker.stop()
    causes = [(row["cause"], row["count"]) for row in json.loads(command("list", "--json"))]
    assert causes == [("no_text", 2), ("invalid_json", 1)]

    elsewhere = new_topic()
    foreign = dict(dead.headers) | {"__connect.errors.topic": elsewhere}
    write(bootstrap, output["dead_letter_topic"], ["foreign"], headers=[foreign])
    config["input"]["text"] = ["/body"]
    run_worker(config)
    assert (
        command("replay")
        == f"Sent 3 back to {source}.\nLeft 1: from topics that these settings do not read.\n"
    )
    assert [result.headers for result in read(bootstrap, output["topic"], at_least=2)] == [headers] * 2
    assert read(bootstrap, elsewhere) == []

    # The broken one failed again, and waits for the next replay.
    *_, again = read(bootstrap, output["dead_letter_topic"], at_least=5)
    assert (DeadLetter.read(again).offset, len(again.headers)) == (5, len(dead.headers))
    assert command("replay", "--dry-run") == f"Would send 1 back to {source}.\n"
    assert ["invalid_json", source, "2", "1"] in [line.split()[:4] for line in command("list").splitlines()]
