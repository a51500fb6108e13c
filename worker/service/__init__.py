"""The running worker: its loop, health checks, logs and metrics."""
