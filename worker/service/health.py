"""Liveness and readiness, and the HTTP server that shows them with the metrics."""

import logging
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from worker.errors import WorkerError
from worker.settings.schema import HttpSettings

log = logging.getLogger(__name__)


class Health:
    """Live means that the loop turns, whether or not brokers answer. Ready means that it can tag."""

    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self.waiting_for: str | None = "the models to load"
        self.takes_work = False  # Until it does, there is nothing to drain.
        self._last_beat: float | None = None

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    @property
    def age(self) -> float:
        """Seconds since the last beat. Loading and compiling before the first may take any time."""
        return 0 if self._last_beat is None else time.monotonic() - self._last_beat

    def why_not_live(self) -> str | None:
        return f"the loop has stood still for {self.age:.0f} s" if self.age > self.stall_seconds else None

    def why_not_ready(self) -> str | None:
        waiting_for = self.waiting_for
        return self.why_not_live() or (waiting_for and f"waiting for {waiting_for}")


@contextmanager
def serving(settings: HttpSettings, health: Health, registry: CollectorRegistry) -> Iterator[str]:
    """Serve /metrics, /livez and /readyz; yields the address."""
    checks = {"/livez": health.why_not_live, "/readyz": health.why_not_ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                status, body = HTTPStatus.OK, generate_latest(registry)
            elif path not in checks:
                status, body = HTTPStatus.NOT_FOUND, b"see /metrics, /livez and /readyz\n"
            elif problem := checks[path]():
                status, body = HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode()
            else:
                status, body = HTTPStatus.OK, b"ok\n"
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            """Probes would drown the log."""

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = 64

        def handle_error(self, request: object, client_address: object) -> None:
            log.debug("An HTTP request failed", exc_info=True)

    try:
        server = Server((settings.host, settings.port), Handler)
    except OSError as error:
        address = f"{settings.host}:{settings.port}"
        raise WorkerError(
            f"cannot listen on {address} ({error.strerror}): change http.host or http.port"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.25,), name="http", daemon=True).start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        try:
            yield f"http://{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
