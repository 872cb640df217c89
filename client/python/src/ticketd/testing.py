"""A cluster in memory, for the unit tests of applications."""

import itertools
import json
import threading
import time

from ._async import AsyncClient
from ._caller import Request
from ._client import DEFAULT_TIMEOUT, Client
from ._errors import ClosedError, UnavailableError
from ._fake_sequence import JSON, FakeSequence, refuse

__all__ = ["FakeCluster"]


class FakeCluster:
    """Gives real clients that need no network. `sequences` names plain ones to start with.

    It has sequences, with their partitions, keys, ledgers and simple formats. Every code
    space and snowflake generator exists, and has no rules of its own. What it lacks, such
    as `parse` and check digits, raises `NotImplementedError`. Set `available` to False, and
    calls raise `UnavailableError` at once.
    """

    def __init__(self, *sequences: str) -> None:
        self.available = True
        self._lock = threading.Lock()
        self._sequences = {name: FakeSequence(name, {}) for name in sequences}
        self._code_numbers = itertools.count(1)
        self._used_codes: set[tuple[str, str]] = set()  # each with its space
        self._claims: dict[tuple[str, str | None], str] = {}  # the alias, by space and key
        self._snowflakes = itertools.count(int(time.time() * 1000) << 22)  # past 2^53, as real ones are

    def client(self) -> Client:
        """Return a new client of this cluster."""
        client = Client.__new__(Client)
        client._attach(_Connection(self))
        return client

    def async_client(self) -> AsyncClient:
        """Return a new client of this cluster, for asyncio."""
        client = AsyncClient.__new__(AsyncClient)
        client._attach(self.client(), DEFAULT_TIMEOUT)
        return client

    def _answer(self, request: Request) -> JSON:
        body: JSON = {field: value for field, value in (request.body or {}).items() if value is not None}
        if not 1 <= body.get("count", 1) <= 10_000:
            raise refuse(400, "invalid", "the count must be from 1 to 10000")
        match request.method, request.path:
            case "PUT", ("sequences", name):
                return self._sequences.setdefault(name, FakeSequence(name, body)).describe()
            case "GET", ("sequences", name):
                return self._sequence(name).describe()
            case "POST", ("sequences", name, "blocks"):
                return self._sequence(name).block(body.get("size"), body.get("partition", ""), request.key)
            case "POST", ("sequences", name, "ids"):
                return self._sequence(name).ids(body["count"])
            case "GET", ("sequences", name, "ledger"):
                return self._sequence(name).ledger(request.query or {})
            case "POST", ("codespaces", name, "codes"):
                return {"codes": [self._draw_code(name) for _ in range(body["count"])]}
            case "POST", ("codespaces", name, "aliases"):
                return {"canonical": self._claim(name, body["alias"], request.key)}
            case "GET", ("codespaces", name, "codes", code):
                return {"code": code, "canonical": code, "used": (name, code) in self._used_codes, "valid": True}
            case "POST", ("snowflakes", _, "ids"):
                return {"ids": [next(self._snowflakes) for _ in range(body["count"])]}
        raise NotImplementedError(f"the fake has no {request.path[-1]}: use ticketd dev --nodes 1")

    def _sequence(self, name: str) -> FakeSequence:
        if name not in self._sequences:
            raise refuse(404, "not_found", f"there is no sequence {name!r}")
        return self._sequences[name]

    def _draw_code(self, space: str) -> str:
        codes = (f"c{number:06}" for number in self._code_numbers)
        code = next(code for code in codes if (space, code) not in self._used_codes)
        self._used_codes.add((space, code))
        return code

    def _claim(self, space: str, alias: str, key: str | None) -> str:
        earlier = self._claims.get((space, key))
        if earlier not in (None, alias):
            raise refuse(422, "key_mismatch", "the key was used for another alias")
        if earlier is None and (space, alias) in self._used_codes:
            raise refuse(409, "alias_taken", "the alias is used")
        self._used_codes.add((space, alias))
        self._claims[space, key] = alias
        return alias


class _Connection:
    """One client's way to a fake cluster."""

    def __init__(self, cluster: FakeCluster) -> None:
        self._cluster = cluster
        self._closed = False

    def send(self, request: Request) -> bytes:
        if self._closed:
            raise ClosedError("the client is closed")
        if not self._cluster.available:
            raise UnavailableError("cluster unavailable: the test has turned the fake off")
        with self._cluster._lock:
            return json.dumps(self._cluster._answer(request)).encode()

    def close(self) -> None:
        self._closed = True
