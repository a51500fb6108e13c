"""Creates the journal and snapshot topics, and refuses settings that would lose or reorder learning."""

from worker.broker.port import Admin, NewTopic
from worker.broker.topics import ensure_topics
from worker.errors import UsageError
from worker.settings.schema import Settings

_DAY_MS = str(24 * 3_600_000)
_FOREVER = {"retention.ms": "-1", "retention.bytes": "-1"}
_CLEAN_ELECTIONS = {"unclean.leader.election.enable": "false"}
# Kafka frees the disk of deleted or compacted records only in closed segments.
_BOTH = {**_FOREVER, **_CLEAN_ELECTIONS, "segment.bytes": str(64 << 20), "segment.ms": _DAY_MS}
_JOURNAL = {**_BOTH, "cleanup.policy": "delete"}
# Without "delete", Kafka would not let a checkpoint delete records.
_SNAPSHOTS = {**_BOTH, "cleanup.policy": "compact,delete", "max.compaction.lag.ms": _DAY_MS}


def prepare_topics(admin: Admin, settings: Settings, check: bool = True) -> None:
    journal, snapshots = settings.journal_topic, settings.snapshot_topic
    ensure_topics(admin, [NewTopic(journal, 1, _JOURNAL), NewTopic(snapshots, 2, _SNAPSHOTS)])
    if check:
        for topic in (journal, snapshots):
            check_topic(admin, settings, topic)


def check_topic(admin: Admin, settings: Settings, topic: str) -> None:
    """For the journal or the snapshot topic. Raises `UsageError` with every setting that is unsafe."""
    configs, problems = admin.topic_configs(topic), []

    def require(wanted: dict[str, str], danger: str) -> None:
        for name, value in wanted.items():
            if configs.get(name, value) != value:
                problems.append(f"set {name}={value} ({configs[name]} {danger})")

    if topic == settings.journal_topic:
        if (partitions := len(admin.topics([topic]).get(topic, ()))) > 1:
            problems.append(f"create it anew with 1 partition ({partitions} partitions have no one order)")
        require({"cleanup.policy": "delete"}, "would drop examples")
    if "delete" in configs.get("cleanup.policy", "delete"):
        require(_FOREVER, "would delete what was learned")
    require(_CLEAN_ELECTIONS, "can lose confirmed records")
    if problems:
        raise UsageError(f"the topic {topic} is not safe for learning: {'; '.join(problems)}")


def check_erasable(admin: Admin, topic: str) -> None:
    if "delete" not in admin.topic_configs(topic).get("cleanup.policy", "delete"):
        raise UsageError(
            f"Kafka deletes no records of {topic} as it is: "
            "set retention.ms=-1, retention.bytes=-1 and cleanup.policy=compact,delete"
        )
    if "DELETE" not in (admin.allowed(topic) or {"DELETE"}):
        raise UsageError(f"grant this user Delete on the topic {topic}")
