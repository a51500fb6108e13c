"""The demo: the real worker on an in-process cluster, with sample messages and a live view."""
