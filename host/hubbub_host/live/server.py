"""A server on loopback that answers only its own page.

Its threads do no work on the run. They queue each call for the thread that owns the log, which answers in `serve`.
"""

import json
import math
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import PurePath
from queue import Empty, Queue
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.live.calls import Call

_CALL = TypeAdapter[Call](Call)
_CALL_BYTES_MAX = 1 << 20
_REPLY_TIMEOUT_S = 10.0
_WATCHED_WITHIN_S = 10.0
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
Answer = dict[str, Any]
_Reply = tuple[HTTPStatus, Answer]
_GONE = HTTPStatus.GONE, {"error": "hubbub has stopped."}


class PageServer(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share a port.
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.secret = secrets.token_urlsafe(16)
        self.address = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.hosts = {f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")}
        self.page = {file.name: file.read_bytes() for file in files(__package__).joinpath("page").iterdir()}
        self.page |= {file.name: file.read_bytes() for file in files("hubbub_host").joinpath("vendor/uplot").iterdir()}
        self.waiting: Queue[tuple[Call, Future[_Reply]]] = Queue()
        self.closed = False
        self.run = 0  # Each answer carries it, and the page loads itself again when it changes.
        self.notice = ""
        self.called_at = -math.inf

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self.called_at < _WATCHED_WITHIN_S

    def hold(self, notice: str) -> None:
        """Until `resume`, the page shows this and keeps asking."""
        self.notice = notice
        self.refuse_waiting((HTTPStatus.CONFLICT, {"error": notice}))

    def resume(self) -> None:
        """After `hold`, have the page show another run."""
        self.run += bool(self.notice)
        self.notice = ""

    def refuse_waiting(self, reply: _Reply) -> None:
        with suppress(Empty):
            while True:
                _, future = self.waiting.get_nowait()
                if future.set_running_or_notify_cancel():
                    future.set_result(reply)

    def serve(self, answer: Callable[[Call], Answer], wait_s: float = 0.0) -> None:
        """Answer the calls that are waiting, or else the first that comes within `wait_s`."""
        for _ in range(max(1, self.waiting.qsize())):
            try:
                call, future = self.waiting.get(timeout=max(0.0, wait_s))
            except Empty:
                return
            if future.set_running_or_notify_cancel():
                reply = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": "hubbub has stopped: see its terminal."}
                try:
                    reply = HTTPStatus.OK, answer(call)
                except InputError as error:
                    reply = HTTPStatus.BAD_REQUEST, {"error": str(error)}
                finally:
                    future.set_result(reply)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # That is only a tab being closed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        name = self._name()
        if name is None:
            self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that hubbub printed.")
        elif (name := name or "index.html") in self.server.page:
            self._send(HTTPStatus.OK, _TYPES.get(PurePath(name).suffix, "text/plain"), self.server.page[name])
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such file.")

    def do_POST(self) -> None:
        size = self.headers.get("Content-Length", "")
        if self._name() != "call" or self.headers.get("Origin") != f"http://{self.headers['Host']}":
            self._refuse(HTTPStatus.FORBIDDEN, "Only hubbub's own page may call.")
        elif not (size.isdecimal() and len(size) < 10 and int(size) <= _CALL_BYTES_MAX):
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A call has up to {_CALL_BYTES_MAX} bytes.")
        else:
            status, answer = self._pass_on(self.rfile.read(int(size)))
            self._send(status, "application/json", json.dumps(answer, allow_nan=False).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Log no requests: the terminal shows the run."""

    def _name(self) -> str | None:
        """What is asked for, if the caller has the secret. The Host check defeats a name rebound to loopback."""
        secret, slash, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        known = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        return name if known and slash and self.headers.get("Host") in self.server.hosts else None

    def _pass_on(self, body: bytes) -> _Reply:
        try:
            call = _CALL.validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            return HTTPStatus.BAD_REQUEST, {"error": f"{'.'.join(map(str, first['loc'])) or 'call'}: {first['msg']}."}
        if self.server.closed:
            return _GONE
        future = Future[_Reply]()
        self.server.called_at = time.monotonic()
        self.server.waiting.put((call, future))
        if notice := self.server.notice:
            self.server.refuse_waiting((HTTPStatus.CONFLICT, {"error": notice}))
        with suppress(TimeoutError):
            return future.result(_REPLY_TIMEOUT_S)
        if future.cancel():  # So that a command never takes effect long after it was given up.
            return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "The run is busy. Try again."}
        return future.result()

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self.close_connection = True  # Its body is unread.
        self._send(status, "text/plain", why.encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.send_header("Hubbub-Run", str(self.server.run))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def open_server(port: int = 0) -> Iterator[PageServer]:
    """Port 0 is any free one."""
    try:
        server = PageServer(port)
    except OSError as error:
        raise HubbubError(f"port {port}", f"cannot serve there: {error.strerror}.", "Choose another.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed = True
            server.shutdown()
            server.refuse_waiting(_GONE)
