"""Brokers, records and worker processes for tests, benchmarks and `make kafka`."""
