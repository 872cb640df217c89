"""The client's calls."""

import contextlib
import dataclasses
import json
import os
import secrets
import ssl
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from ._caller import Caller, Request, Transport
from ._counter import Counter
from ._errors import ConflictError, Error, NotFoundError, RetiredError
from ._ledger import ledger_query, ledger_row
from ._values import Block, CodeStatus, FormattedID, LedgerRow, ParsedID, Sequence, SequenceConfig

DEFAULT_TIMEOUT = 15.0
MAX_COUNTERS = 100_000  # that a client keeps; a cluster holds as many generators by default
MADE_UP_KEY = "made-up:"  # a ledger, which needs the caller's own key, refuses those that start so


class Client:
    """Talks to one cluster. Make one and share it: it is safe with threads and across fork().

    `addresses` names every node, each as host:port or a URL, in a list or with commas.
    `ca_cert` is a PEM file to trust instead of the system's certificates, and `tls` is for
    any other setting. With either, an address that has no scheme means https. `timeout`
    bounds each call, retries included, in seconds. Nothing connects until the first call.

    Without `addresses` it reads TICKETD_ADDR, and what else is not given from TICKETD_TOKEN
    and TICKETD_CA_CERT. With them it reads none, so one cluster's token is not sent to another.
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
        if ca_cert and tls:
            raise ValueError("give ca_cert or tls, not both")
        if addresses is None:
            addresses = os.environ.get("TICKETD_ADDR", "")
            token = token or os.environ.get("TICKETD_TOKEN")
            if tls is None:
                ca_cert = ca_cert or os.environ.get("TICKETD_CA_CERT")
        if ca_cert:
            tls = ssl.create_default_context(cafile=ca_cert)
        self._attach(Caller(addresses, token, tls, timeout))

    def _attach(self, transport: Transport) -> None:
        self._caller = transport
        self._counters: dict[str, Counter] = {}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End all calls with `ClosedError`. Counters first hand out what they hold."""
        self._caller.close()

    def counter(self, name: str, *, reserve: float | None = None, create: SequenceConfig | None = None) -> Counter:
        """Return the client's one counter for a sequence that is not partitioned. It needs no cluster yet.

        `reserve` is for how many seconds it should last without the cluster, at its recent
        rate: the longest that any call has given, or else 2. `create` is passed to
        `ensure_sequence` if the counter has yet to see its sequence.
        """
        counter = self._counters.get(name)
        if counter is None:
            counter = Counter(self, name)
            if len(self._counters) < MAX_COUNTERS:
                counter = self._counters.setdefault(name, counter)  # atomic, with no lock for fork() to copy
        counter._add_options(reserve, create)
        return counter

    def drop_counter(self, name: str) -> None:
        """Make `counter` return a new one, without the old one's IDs and options, as after an advance."""
        self._counters.pop(name, None)

    def sequence(self, name: str) -> Sequence:
        """Describe a sequence. The answer is never stale."""
        with self._reply(Request("GET", ("sequences", name))) as reply:
            return Sequence(
                name=reply["name"],
                start=int(reply["start"]),
                step=reply["step"],
                max=int(reply["max"]),
                max_block=reply["max_block"],
                partitioned=reply["partitioned"],
                redis_prefix=reply.get("redis_prefix"),
                format=reply.get("format"),
                ledger=reply.get("ledger", False),
                hidden_parts=reply.get("hidden_parts", 0),
                frozen=reply.get("frozen", False),
                retired=reply["retired"],
                remaining=int(reply["remaining"]),
            )

    def ensure_sequence(self, name: str, config: SequenceConfig | None = None) -> Sequence:
        """Create a sequence if there is none of that name. It is safe to call at every start.

        One that exists is only read, which any token may do: its limits stay as an operator
        has set them, and a retired one raises `RetiredError`. It raises `ConflictError` if
        `config` sets something that never changes, such as `start`, to another value.
        """
        wanted = dataclasses.asdict(config or SequenceConfig())
        try:
            sequence = self.sequence(name)
        except NotFoundError:
            sequence = self._create_sequence(name, wanted)
        if sequence.retired:
            raise RetiredError(f"{name!r} was deleted; an admin can bring it back by creating it again")
        if wanted["format"] and wanted["hidden_parts"] is None:
            wanted["hidden_parts"] = 0  # any other number would give the format other texts
        for field in ("start", "step", "partitioned", "redis_prefix", "format", "ledger", "hidden_parts"):
            if wanted[field] not in (None, found := getattr(sequence, field)):
                raise ConflictError(f"{name!r} exists with {field} {found!r}, not {wanted[field]!r}")
        return sequence

    def block(
        self, name: str, size: int | None = None, *, partition: str | None = None, key: str | None = None
    ) -> Block:
        """Take `size` IDs that lie above every block received before the call, by anyone.

        The default is 1,000, or 1 of a partition. A later call with the same idempotency
        `key` returns the same block. For a partition with none the client makes one up, so
        that its own retries leave no gap. A sequence with a ledger needs yours.
        """
        if key is None and partition is not None:
            key = MADE_UP_KEY + secrets.token_urlsafe()
        body = {"size": size, "partition": partition}
        with self._reply(Request("POST", ("sequences", name, "blocks"), body, key=key, for_leader=True)) as reply:
            first, last, step, size = (int(reply[field]) for field in ("first", "last", "step", "size"))
            if first < 0 or step < 1 or size < 1 or first + (size - 1) * step != last:
                raise ValueError(f"{size} steps of {step} do not lead from {first} to {last}")
            return Block(first, last, step, size, reply.get("first_formatted"), reply.get("last_formatted"))

    def ids(self, name: str, count: int = 1) -> list[int]:
        """Take up to 10,000 IDs from one node's memory. They are not ordered between nodes."""
        with self._reply(Request("POST", ("sequences", name, "ids"), {"count": count})) as reply:
            return [int(text) for text in _exactly(count, reply["ids"])]

    def formatted_ids(self, name: str, count: int = 1) -> list[FormattedID]:
        """Like `ids`, with each ID in the sequence's format, or as a plain number if it has none."""
        with self._reply(Request("POST", ("sequences", name, "ids"), {"count": count})) as reply:
            ids = _exactly(count, reply["ids"])
            return [FormattedID(int(text), shown) for text, shown in zip(ids, reply.get("formatted", ids), strict=True)]

    def parse(self, name: str, text: str, *, tenant: str | None = None) -> ParsedID:
        """Read a formatted ID back. A wrong check digit raises `InvalidError`.

        `tenant` is the part of the partition that the sequence's `hidden_parts` leaves out of the text.
        """
        query = {"text": text} if tenant is None else {"text": text, "tenant": tenant}
        with self._reply(Request("GET", ("sequences", name, "parse"), query=query)) as reply:
            return ParsedID(int(reply["id"]), reply.get("partition"))

    def ledger(
        self,
        name: str,
        *,
        partition: str | None = None,
        key: str | None = None,
        id: int | None = None,
        prefix: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[LedgerRow]:
        """Yield the rows of a sequence's ledger, each partition's in the order of their IDs.

        It holds one page at a time. `id` keeps the rows that hold that ID, and `prefix` the
        partitions under it, such as one tenant's. `since` is included and `until` is not;
        both need a time zone.
        """
        query = ledger_query(partition=partition, key=key, id=id, prefix=prefix, since=since, until=until)
        while True:
            rows, next_page = self._ledger_page(name, query)
            yield from rows
            if next_page is None:
                return
            query["page"] = next_page

    def codes(self, name: str, count: int = 1) -> list[str]:
        """Draw up to 10,000 codes of a code space."""
        with self._reply(Request("POST", ("codespaces", name, "codes"), {"count": count})) as reply:
            return _exactly(count, reply["codes"])

    def claim_alias(self, name: str, alias: str, *, key: str | None = None) -> str:
        """Take an alias for good, or raise `AliasTakenError`. Return the form to store.

        A later call with the same idempotency `key` succeeds too. With none the client makes
        one up, so that a retry does not lose to the call's own first attempt.
        """
        key = secrets.token_urlsafe() if key is None else key
        with self._reply(Request("POST", ("codespaces", name, "aliases"), {"alias": alias}, key=key)) as reply:
            return str(reply["canonical"])

    def look_up_code(self, name: str, code: str) -> CodeStatus:
        """Tell whether a code or an alias is used. The answer is never stale."""
        with self._reply(Request("GET", ("codespaces", name, "codes", code))) as reply:
            return CodeStatus(reply["code"], reply["canonical"], reply["used"], reply.get("valid"))

    def snowflake_ids(self, name: str, count: int = 1, *, fields: Mapping[str, int] | None = None) -> list[int]:
        """Take up to 10,000 snowflakes from a node. `fields` fills the layout's own, such as a shard."""
        body = {"count": count, "fields": dict(fields) if fields else None}
        with self._reply(Request("POST", ("snowflakes", name, "ids"), body)) as reply:
            return [int(text) for text in _exactly(count, reply["ids"])]

    def _ledger_page(self, name: str, query: Mapping[str, str]) -> tuple[list[LedgerRow], str | None]:
        with self._reply(Request("GET", ("sequences", name, "ledger"), query=query)) as reply:
            next_page = reply.get("next_page") or None
            if next_page is not None and next_page == query.get("page"):
                raise ValueError(f"the ledger does not get past page {next_page!r}")
            return [ledger_row(row) for row in reply["grants"]], next_page

    def _create_sequence(self, name: str, definition: Mapping[str, object]) -> Sequence:
        try:
            self._caller.send(Request("PUT", ("sequences", name), definition))
        except Error as error:
            if error.code in ("outdated", "conflict"):
                # Someone else was quicker. If it is still missing, its name or Redis prefix clashes with another's.
                with contextlib.suppress(NotFoundError):
                    return self.sequence(name)
            raise
        return self.sequence(name)

    @contextlib.contextmanager
    def _reply(self, request: Request) -> Iterator[dict[str, Any]]:
        """Give the reply's JSON, and blame the reply if reading it goes wrong."""
        body = self._caller.send(request)
        try:
            yield json.loads(body)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Error(f"the reply is not what a ticketd node sends: {error!r}") from error


def _exactly(count: int, values: list[str]) -> list[str]:
    if len(values) != count:
        raise ValueError(f"it has {len(values)} values, not {count}")
    return values
