"""Times the worker and its peers through a real broker. docs/throughput.md gives the method."""
