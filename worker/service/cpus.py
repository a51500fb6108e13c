"""How many processors this process may use, which in a container is not how many it sees."""

import os
from pathlib import Path

# Control groups version 2, then version 1; each set of files reads as "quota period".
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cpus(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((cgroups / name).read_text() for name in names).split())
        except (OSError, ValueError):  # No such files, or the quota is "max".
            continue
        if quota > 0:
            return max(1, min(visible, quota // period))
    return visible
