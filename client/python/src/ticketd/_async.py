"""The client for asyncio. Threads do the waiting, so the event loop never blocks."""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TypeVar

from ._client import DEFAULT_TIMEOUT, Client
from ._counter import Counter
from ._errors import ClosedError, UnavailableError
from ._ledger import ledger_query
from ._process import PerProcess
from ._values import Block, CodeStatus, FormattedID, LedgerRow, ParsedID, Sequence, SequenceConfig

MAX_CALLS = 64  # under way at once; more wait their turn

T = TypeVar("T")


class AsyncCounter:
    """A `Counter` for asyncio. Get one from `AsyncClient.counter`."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter

    async def next(self, timeout: float | None = None) -> int:
        """See `Counter.next`. To cancel it loses no ID, and disturbs no other caller."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not isinstance(drawn := self._counter._stock.get().draw(), int):
            try:
                left = None if deadline is None else deadline - time.monotonic()
                await asyncio.wait_for(asyncio.wrap_future(drawn), left)
            except asyncio.TimeoutError:
                raise self._counter._too_late() from None
        return drawn


class AsyncClient:
    """A `Client` for asyncio, with the same arguments and calls. It is tied to no event loop.

    A call that is cancelled may still be applied.
    """

    def __init__(
        self,
        addresses: str | Iterable[str] | None = None,
        *,
        token: str | None = None,
        ca_cert: str | os.PathLike[str] | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._attach(Client(addresses, token=token, ca_cert=ca_cert, tls=tls, timeout=timeout), timeout)

    def _attach(self, client: Client, timeout: float) -> None:
        self._client = client
        self._timeout = timeout
        self._closed = False
        # The loop's own executor is small, and an outage would fill it for everyone.
        self._threads = PerProcess(lambda: ThreadPoolExecutor(MAX_CALLS, "ticketd-call"))

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """See `Client.close`. It does not wait."""
        self._closed = True
        self._client.close()
        self._threads.get().shutdown(wait=False)

    def counter(self, name: str, *, reserve: float | None = None, create: SequenceConfig | None = None) -> AsyncCounter:
        """See `Client.counter`."""
        return AsyncCounter(self._client.counter(name, reserve=reserve, create=create))

    def drop_counter(self, name: str) -> None:
        """See `Client.drop_counter`."""
        self._client.drop_counter(name)

    async def sequence(self, name: str) -> Sequence:
        """See `Client.sequence`."""
        return await self._run(lambda: self._client.sequence(name))

    async def ensure_sequence(self, name: str, config: SequenceConfig | None = None) -> Sequence:
        """See `Client.ensure_sequence`."""
        return await self._run(lambda: self._client.ensure_sequence(name, config))

    async def block(
        self, name: str, size: int | None = None, *, partition: str | None = None, key: str | None = None
    ) -> Block:
        """See `Client.block`."""
        return await self._run(lambda: self._client.block(name, size, partition=partition, key=key))

    async def ids(self, name: str, count: int = 1) -> list[int]:
        """See `Client.ids`."""
        return await self._run(lambda: self._client.ids(name, count))

    async def formatted_ids(self, name: str, count: int = 1) -> list[FormattedID]:
        """See `Client.formatted_ids`."""
        return await self._run(lambda: self._client.formatted_ids(name, count))

    async def parse(self, name: str, text: str, *, tenant: str | None = None) -> ParsedID:
        """See `Client.parse`."""
        return await self._run(lambda: self._client.parse(name, text, tenant=tenant))

    async def ledger(
        self,
        name: str,
        *,
        partition: str | None = None,
        key: str | None = None,
        id: int | None = None,
        prefix: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncIterator[LedgerRow]:
        """See `Client.ledger`. Use it with `async for`."""
        query = ledger_query(partition=partition, key=key, id=id, prefix=prefix, since=since, until=until)
        while True:
            rows, next_page = await self._run(lambda: self._client._ledger_page(name, query))
            for row in rows:
                yield row
            if next_page is None:
                return
            query["page"] = next_page

    async def codes(self, name: str, count: int = 1) -> list[str]:
        """See `Client.codes`."""
        return await self._run(lambda: self._client.codes(name, count))

    async def claim_alias(self, name: str, alias: str, *, key: str | None = None) -> str:
        """See `Client.claim_alias`."""
        return await self._run(lambda: self._client.claim_alias(name, alias, key=key))

    async def look_up_code(self, name: str, code: str) -> CodeStatus:
        """See `Client.look_up_code`."""
        return await self._run(lambda: self._client.look_up_code(name, code))

    async def snowflake_ids(self, name: str, count: int = 1, *, fields: Mapping[str, int] | None = None) -> list[int]:
        """See `Client.snowflake_ids`."""
        return await self._run(lambda: self._client.snowflake_ids(name, count, fields=fields))

    async def _run(self, call: Callable[[], T]) -> T:
        if self._closed:
            raise ClosedError("the client is closed")
        deadline = time.monotonic() + self._timeout

        def in_turn() -> T:
            if time.monotonic() > deadline:
                raise UnavailableError(f"cluster unavailable: the call timed out behind {MAX_CALLS} others")
            return call()

        return await asyncio.get_running_loop().run_in_executor(self._threads.get(), in_turn)
