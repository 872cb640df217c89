"""Sends a request to whichever node of a cluster answers.

Every request of this package is safe to repeat: at worst it burns IDs.
"""

import json
import math
import queue
import random
import re
import ssl
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote, urlencode

from ._errors import ClosedError, Error, InvalidError, OutcomeUnknownError, UnavailableError, refusal
from ._node import Exchange, Message, Node, Response
from ._process import PerProcess

# How long a node may be silent before the next is asked too. The first is not dropped:
# it may be waiting out an election.
HEDGE_DELAY = 0.5
MIN_BACKOFF = 0.02
MAX_BACKOFF = 0.5

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_random = random.SystemRandom()  # leaves the sequence of a program that seeds `random` alone


@dataclass(frozen=True)
class Request:
    method: str
    path: tuple[str, ...]  # under /v1
    body: Mapping[str, object] | None = None  # fields that are None are left out
    query: Mapping[str, str] | None = None
    key: str | None = None
    for_leader: bool = False  # it is quicker to ask the leader than a follower


class Transport(Protocol):
    """What a client sends its requests through: a `Caller`, or a fake."""

    def send(self, request: Request) -> bytes: ...

    def close(self) -> None: ...


class Caller:
    """Knows a cluster's nodes, and which to ask first. It is safe for use by many threads."""

    def __init__(
        self, addresses: str | Iterable[str], token: str | None, tls: ssl.SSLContext | None, timeout: float
    ) -> None:
        text = addresses if isinstance(addresses, str) else ",".join(addresses)
        self.nodes = [Node(address, tls) for address in text.replace(",", " ").split()]
        if not self.nodes:
            raise ValueError("no address given: name the nodes, such as 127.0.0.1:7400, or set TICKETD_ADDR")
        self._token = (token or "").strip()
        if _CONTROL.search(self._token):
            raise ValueError("the token contains a line break or another control character")
        if not 0 < timeout <= threading.TIMEOUT_MAX:
            raise ValueError(f"the timeout must be a number of seconds above 0, not {timeout}")
        self.timeout = timeout
        self._closed = False
        self._calls = PerProcess[set[_Call]](set)
        # These two are hints, so threads may overwrite each other's.
        self._preferred = 0
        self._not_leading: list[str | None] = [None] * len(self.nodes)  # in which term

    def send(self, request: Request) -> bytes:
        """Return the body of a node's successful answer."""
        call = _Call(self.nodes, self._message(request), self.timeout)
        preferred, calls = self._preferred, self._calls.get()
        calls.add(call)
        try:
            if self._closed:
                raise ClosedError("the client is closed")
            node, response = call.run(self._first_node(preferred, request))
        finally:
            calls.remove(call)
        if node != preferred:  # otherwise it is no news, and must not undo what another call has found
            self._preferred = node
        if response.status // 100 != 2:
            raise refusal(response.status, response.body)
        if request.for_leader:
            self._not_leading[node] = response.forwarded_term
        return response.body

    def close(self) -> None:
        self._closed = True
        for call in self._calls.get().copy():
            call.interrupt()
        for node in self.nodes:
            node.close()

    def _first_node(self, preferred: int, request: Request) -> int:
        """Look for the leader if a follower is preferred. Each node gets one such try in a term."""
        term = self._not_leading[preferred]
        if request.for_leader and term is not None:
            for node, tried in enumerate(self._not_leading):
                if tried != term:
                    self._not_leading[node] = term
                    return node
        return preferred

    def _message(self, request: Request) -> Message:
        if not all(request.path):
            raise InvalidError("a name or value is empty")
        # With its dots escaped, no name can reach another route.
        segments = ("%2E" * len(s) if s in (".", "..") else quote(s, safe="") for s in request.path)
        target = "/v1/" + "/".join(segments) + (f"?{urlencode(request.query)}" if request.query else "")
        headers, body = {}, None
        if request.body is not None:
            headers["Content-Type"] = b"application/json"
            body = json.dumps({k: v for k, v in request.body.items() if v is not None}).encode()
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}".encode()
        if request.method == "PUT":
            headers["Ticketd-Revision"] = b"0"  # so it only creates, and a late copy undoes nothing
        if (key := request.key) is not None:
            if not key or _CONTROL.search(key) or key.strip(" ") != key:  # HTTP would make two keys one
                raise InvalidError(
                    "an idempotency key cannot be empty, hold control characters, nor start or end with a space"
                )
            headers["Idempotency-Key"] = key.encode()
        return Message(request.method, target, headers, body)


@dataclass
class _NodeState:
    exchange: Exchange | None = None  # the one under way
    hopeless: bool = False  # trying again cannot help
    failures: int = 0
    retry_at: float = 0.0
    reason: str = ""


class _Call:
    """A request on its way through the nodes. Each exchange has a thread, so that several can wait."""

    def __init__(self, nodes: list[Node], message: Message, timeout: float) -> None:
        self._nodes = nodes
        self._message = message
        self._deadline = time.monotonic() + timeout
        self._states = [_NodeState() for _ in nodes]
        self._results: queue.SimpleQueue[tuple[int, Response | Exception] | None] = queue.SimpleQueue()
        self._maybe_applied = False

    def run(self, first: int) -> tuple[int, Response]:
        """Return the first answer that settles the request, a grant or a refusal, and who gave it."""
        try:
            answer = self._go_round(first)
        finally:
            self._abandon()
        if answer is not None:
            return answer
        reasons = "; ".join(f"{n.url}: {s.reason}" for n, s in zip(self._nodes, self._states, strict=True) if s.reason)
        if self._maybe_applied and self._message.method != "GET":
            raise OutcomeUnknownError(f"outcome unknown: {reasons}")
        raise UnavailableError(f"cluster unavailable: {reasons}")

    def interrupt(self) -> None:
        self._results.put(None)

    def _go_round(self, turn: int) -> tuple[int, Response] | None:
        while (left := self._deadline - time.monotonic()) > 0 and not all(s.hopeless for s in self._states):
            node, wait = self._pick(turn)
            if wait == 0:
                self._start(node)
                turn, wait = node + 1, HEDGE_DELAY
            try:
                result = self._results.get(timeout=min(wait, left))
            except queue.Empty:
                continue
            if result is None:
                raise ClosedError("the client is closed")
            node, outcome = result
            if isinstance(outcome, Response) and outcome.status < 500:
                return node, outcome
            self._note_failure(node, outcome)
        return None

    def _pick(self, turn: int) -> tuple[int, float]:
        """Return the node to ask next, and how long to wait first: for ever if none is free."""
        now, best, least = time.monotonic(), 0, math.inf
        for i in range(len(self._states)):
            node = (turn + i) % len(self._states)
            state = self._states[node]
            if state.exchange is None and not state.hopeless and (wait := max(0, state.retry_at - now)) < least:
                best, least = node, wait
        return best, least

    def _start(self, node: int) -> None:
        exchange = self._states[node].exchange = Exchange(self._nodes[node], self._message)

        def attempt() -> None:
            try:
                self._results.put((node, exchange.run()))
            except Exception as error:  # noqa: BLE001 - it becomes a reason in the call's error
                self._results.put((node, error))

        threading.Thread(target=attempt, name="ticketd-request", daemon=True).start()

    def _note_failure(self, node: int, outcome: Response | Exception) -> None:
        state = self._states[node]
        sent = state.exchange is not None and state.exchange.sent
        error = refusal(outcome.status, outcome.body) if isinstance(outcome, Response) else outcome
        # Only ticketd's own 503 promises that nothing changed; a proxy's does not.
        if sent and not (isinstance(error, Error) and error.status == 503 and error.code):
            self._maybe_applied = True
        cut_off = isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
        state.hopeless = isinstance(error, ssl.SSLError) and not sent and not cut_off
        if not (state.reason and isinstance(error, TimeoutError)):  # an earlier reason says more
            state.reason = str(error)
        backoff = min(MAX_BACKOFF, MIN_BACKOFF * 2 ** min(state.failures, 10))
        state.retry_at = time.monotonic() + _random.uniform(backoff / 2, backoff)
        state.failures += 1
        state.exchange = None

    def _abandon(self) -> None:
        for state in self._states:
            if state.exchange is not None:
                state.exchange.abandon()
                self._maybe_applied |= state.exchange.sent
                state.reason = state.reason or "no answer in time"
