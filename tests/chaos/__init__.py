"""Workers under random faults, judged by an independent reader: `make chaos`."""
