"""Programs that the opt-in checks run in the background."""

import subprocess
import urllib.request
from contextlib import contextmanager


@contextmanager
def background(log, *command):
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()


def fetch(url):
    """The body of a page, or None while it does not answer with success."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
            return response.read().decode()
    except OSError:
        return None
