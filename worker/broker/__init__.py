"""Kafka, behind one small port with an adapter for each client library."""
