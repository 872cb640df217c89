"""What calls take and return."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


@dataclass(frozen=True, kw_only=True)
class SequenceConfig:
    """The definition of a sequence. A field that is None takes the server's default."""

    start: int | None = None
    step: int | None = None
    max: int | None = None
    max_block: int | None = None
    keep_keys: int | None = None
    headroom: int | None = None
    partitioned: bool | None = None
    redis_prefix: str | None = None
    format: str | None = None
    ledger: bool | None = None
    hidden_parts: int | None = None


@dataclass(frozen=True, kw_only=True)
class Sequence:
    """A sequence's definition, and how many IDs it has left."""

    name: str
    start: int
    step: int
    max: int
    max_block: int
    partitioned: bool
    redis_prefix: str | None
    format: str | None
    ledger: bool
    frozen: bool
    retired: bool
    remaining: int
    hidden_parts: int = 0


@dataclass(frozen=True)
class Block:
    """The IDs first, first + step, ... last, granted to one caller alone. Iterate to get them."""

    first: int
    last: int
    step: int
    size: int
    first_formatted: str | None = None
    last_formatted: str | None = None

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.first, self.last + 1, self.step))

    def __len__(self) -> int:
        return self.size


@dataclass(frozen=True, kw_only=True)
class LedgerRow:
    """What became of the IDs from `first` to `last`.

    A row has either the idempotency `key` of their grant, or why they were `skipped`:
    "start", "advance" or "restore".
    """

    partition: str | None
    first: int
    last: int
    first_formatted: str | None
    last_formatted: str | None
    key: str | None
    skipped: str | None
    time: datetime


class FormattedID(NamedTuple):
    """An ID, and how its sequence's format shows it."""

    id: int
    formatted: str


class ParsedID(NamedTuple):
    """What a formatted ID stands for."""

    id: int
    partition: str | None


@dataclass(frozen=True)
class CodeStatus:
    """The answer to a lookup. Store and compare `canonical`.

    `valid` says whether the code has the space's form and check character. It is None
    until the cluster has finished its upgrade from format 1.
    """

    code: str
    canonical: str
    used: bool
    valid: bool | None = None
