"""The command line: wiring and printing only."""
