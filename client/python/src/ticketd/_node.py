"""One node's address, and HTTP exchanges with it."""

import contextlib
import http.client
import selectors
import socket
import ssl
import threading
import time
from collections import deque
from dataclasses import dataclass
from urllib.parse import urlsplit

from ._errors import Error
from ._process import PerProcess

DEFAULT_PORT = 7400
CONNECT_TIMEOUT = 3.0
READ_TIMEOUT = 7.0  # outlasts the 5 s for which a healthy node may hold a request
MAX_IDLE_CONNECTIONS = 64
MAX_IDLE_TIME = 50.0
MAX_REPLY_BYTES = 64 << 20


@dataclass(frozen=True)
class Message:
    """An HTTP request."""

    method: str
    target: str
    headers: dict[str, bytes]
    body: bytes | None


@dataclass(frozen=True)
class Response:
    status: int
    forwarded_term: str | None  # set by a follower that passed the request to the leader
    body: bytes


class Node:
    """An address, with the connections to it that are not in use."""

    def __init__(self, address: str, tls: ssl.SSLContext | None) -> None:
        if "@" in address:  # it is not echoed, since it may hold a password
            raise ValueError("an address cannot hold a user or password: use a token")
        bare = "://" not in address
        bad = ValueError(f"bad address {address!r}: write host:port, or an http or https URL")
        try:
            url = urlsplit(f"{'https' if tls else 'http'}://{address}" if bare else address)
            port = url.port
        except ValueError:
            raise bad from None
        if url.scheme not in ("http", "https") or not url.netloc or url.query or url.fragment or port == 0:
            raise bad
        self._tls = (tls or ssl.create_default_context()) if url.scheme == "https" else None
        self._host = url.hostname or "127.0.0.1"
        self._port = port or (DEFAULT_PORT if bare else 443 if self._tls else 80)
        self.prefix = url.path.rstrip("/")
        host = f"[{self._host}]" if ":" in self._host else self._host
        self.url = f"{url.scheme}://{host}:{self._port}{self.prefix}"
        self._idle = PerProcess[deque[tuple[http.client.HTTPConnection, float]]](deque)

    def connect(self) -> http.client.HTTPConnection:
        """Return an open connection for the caller alone."""
        while idle := self._pop_idle():
            connection, since = idle
            if time.monotonic() - since < MAX_IDLE_TIME and not _hung_up(connection.sock):
                return connection
            connection.close()
        if self._tls:
            connection = http.client.HTTPSConnection(self._host, self._port, timeout=CONNECT_TIMEOUT, context=self._tls)
        else:
            connection = http.client.HTTPConnection(self._host, self._port, timeout=CONNECT_TIMEOUT)
        connection.connect()
        connection.sock.settimeout(READ_TIMEOUT)
        return connection

    def keep(self, connection: http.client.HTTPConnection) -> None:
        idle = self._idle.get()
        if connection.sock is not None and len(idle) < MAX_IDLE_CONNECTIONS:
            idle.append((connection, time.monotonic()))
        else:
            connection.close()

    def close(self) -> None:
        while idle := self._pop_idle():
            idle[0].close()

    def _pop_idle(self) -> tuple[http.client.HTTPConnection, float] | None:
        try:
            return self._idle.get().pop()
        except IndexError:
            return None


def _hung_up(sock: socket.socket) -> bool:
    """An idle connection has something to read only if the node has closed it."""
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))


class Exchange:
    """One request to one node, which another thread may abandon."""

    def __init__(self, node: Node, message: Message) -> None:
        self.sent = False  # whether any of it may have reached the node
        self._node = node
        self._message = message
        self._lock = threading.Lock()
        self._abandoned = False
        self._socket: socket.socket | None = None

    def run(self) -> Response:
        connection = self._node.connect()
        try:
            response = self._ask(connection)
        except BaseException:
            connection.close()
            raise
        self._node.keep(connection)
        return response

    def abandon(self) -> None:
        """Hang up, so that the node drops the request. After this `sent` does not change."""
        with self._lock:
            self._abandoned = True
            if self._socket is not None:
                with contextlib.suppress(OSError):
                    # SSLSocket's own shutdown would turn off TLS under the thread that is sending.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _ask(self, connection: http.client.HTTPConnection) -> Response:
        with self._lock:
            if self._abandoned:
                raise ConnectionAbortedError
            self.sent, self._socket = True, connection.sock
        message = self._message
        try:
            connection.request(message.method, self._node.prefix + message.target, message.body, message.headers)
            with connection.getresponse() as response:
                body = response.read(MAX_REPLY_BYTES + 1)
                if len(body) > MAX_REPLY_BYTES:
                    raise Error("the reply is too large")
                if response.length:
                    raise http.client.IncompleteRead(body, response.length)
                return Response(response.status, response.getheader("Ticketd-Forwarded"), body)
        finally:
            with self._lock:
                self._socket = None
