"""One command a module. Each imports the heavy packages inside its function, so that `--help` is quick."""
