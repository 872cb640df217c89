"""Hands out a sequence's IDs from a block in memory."""

import concurrent.futures
import logging
import math
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from ._errors import (
    ClosedError,
    ExhaustedError,
    InvalidError,
    OutcomeUnknownError,
    OverBudgetError,
    UnavailableError,
    WentBackError,
)
from ._process import PerProcess
from ._values import Block, Sequence, SequenceConfig

DEFAULT_RESERVE = 2.0  # seconds; it outlasts an election
MIN_BLOCK = 16
MAX_GROWTH = 16  # times the IDs drawn from the block before, so a burst is not taken for a lasting rate
SPARE_SHARE = 1000  # a block is at most this fraction of what is left, so restarts cannot eat a small sequence
RETRIES_PER_BLOCK = 16  # a failed fetch is tried again once this fraction more of the block is gone
LIMITS_LIFE = 60.0  # seconds until a raised max or max_block is noticed

_log = logging.getLogger("ticketd")


class Sequences(Protocol):
    """The calls of a `Client` that a counter makes."""

    def sequence(self, name: str) -> Sequence: ...

    def ensure_sequence(self, name: str, config: SequenceConfig) -> Sequence: ...

    def block(self, name: str, size: int) -> Block: ...


class Counter:
    """Hands out a sequence's IDs from memory, in rising order. Get one from `Client.counter`.

    It asks for the next block in the background when half of this one is gone. It is safe
    with threads. A child of fork() takes blocks of its own.
    """

    def __init__(self, client: Sequences, name: str) -> None:
        self._name = name
        self._history = history = _History()
        self._stock = PerProcess(lambda: _Stock(_BlockSource(client, name, history), history))

    def next(self, timeout: float | None = None) -> int:
        """Return an ID above every one that the counter has returned in this process.

        If it has to wait for a block and none comes, within `timeout` seconds if that is
        given, it raises `UnavailableError`. After an error it may be called again, but
        `WentBackError` and `ClosedError` are final.
        """
        drawn = self._stock.get().draw()
        if isinstance(drawn, int):
            return drawn
        deadline = None if timeout is None else time.monotonic() + timeout
        while not isinstance(drawn, int):
            try:
                drawn.result(None if deadline is None else deadline - time.monotonic())
            except concurrent.futures.TimeoutError:
                raise self._too_late() from None
            drawn = self._stock.get().draw()
        return drawn

    def _add_options(self, reserve: float | None, create: SequenceConfig | None) -> None:
        if reserve is not None:
            if not 0 < reserve < math.inf:
                raise ValueError(f"the reserve must be a number of seconds above 0, not {reserve}")
            self._history.reserve = max(reserve, self._history.reserve or 0)
        if create is not None:
            self._history.create = create

    def _too_late(self) -> UnavailableError:
        return UnavailableError(f"cluster unavailable: no block of {self._name!r} came in time")


@dataclass
class _History:
    """What a counter was told, and has learned of its sequence. Unlike its IDs, this passes to a child of fork()."""

    reserve: float | None = None
    create: SequenceConfig | None = None
    exists: bool = False  # the sequence has been seen
    last: int = -1  # the highest ID granted so far
    went_back: str | None = None


class _Stock:
    """What a counter holds in one process."""

    def __init__(self, source: "_BlockSource", history: _History) -> None:
        self._source = source
        self._history = history
        self._lock = threading.Lock()
        self._first = self._step = self._size = self._drawn = 0  # of the open block
        self._opened = 0.0
        self._fetch_at = -1  # whoever draws this index starts a fetch
        self._fetch: Future[None] | None = None  # the one under way
        self._spare: Block | None = None
        self._went_back: str | None = None

    def draw(self) -> int | Future[None]:
        """Return an ID, or else the fetch to wait for before drawing again."""
        with self._lock:
            if self._drawn == self._size:
                if self._went_back:
                    raise WentBackError(self._went_back)
                if self._spare is None:
                    return self._fetch or self._start_fetch(needed=True)
                self._open(self._spare)
            index = self._drawn
            self._drawn = index + 1
            if index == self._fetch_at:
                self._start_fetch(needed=False)
            return self._first + index * self._step

    def _open(self, block: Block) -> None:
        self._spare = None
        # In one statement, so that KeyboardInterrupt cannot leave a mix of two blocks.
        self._first, self._step, self._size, self._drawn = block.first, block.step, block.size, 0
        self._opened = time.monotonic()
        self._fetch_at = block.size // 2 if block.size > 1 else -1  # if IDs are scarce, hold none in advance

    def _start_fetch(self, *, needed: bool) -> Future[None]:
        # The half of a block that is left when the next is asked for is the reserve.
        reserve = self._history.reserve or DEFAULT_RESERVE
        growth = min(MAX_GROWTH, 2 * reserve / max(time.monotonic() - self._opened, 1e-9))
        want = max(MIN_BLOCK, int(self._drawn * growth))
        fetch: Future[None] = Future()
        fetch.set_running_or_notify_cancel()  # it serves every caller, so none of them may cancel it
        threading.Thread(target=self._run, args=(fetch, want, needed), name="ticketd-counter", daemon=True).start()
        self._fetch = fetch
        return fetch

    def _run(self, fetch: Future[None], want: int, needed: bool) -> None:
        try:
            block = self._source.take(want)
        except Exception as error:  # noqa: BLE001 - callers wait for this thread, whatever happens
            self._note_failure(error)
            if needed:
                fetch.set_exception(error)
                return
            # Whoever has run dry meanwhile asks afresh, and so gets the client's whole timeout.
            fetch.set_result(None)
            if not isinstance(error, ClosedError):
                _log.warning("a fetch of %r from ticketd failed: %s", self._source.name, error)
        else:
            with self._lock:
                self._fetch, self._spare = None, block
            fetch.set_result(None)

    def _note_failure(self, error: Exception) -> None:
        with self._lock:
            self._fetch, self._fetch_at = None, self._drawn + self._size // RETRIES_PER_BLOCK
            if isinstance(error, WentBackError):
                # The cluster may be granting the IDs in stock a second time.
                self._went_back, self._size = str(error), self._drawn


class _BlockSource:
    """Takes one sequence's blocks, each above the last."""

    def __init__(self, client: Sequences, name: str, history: _History) -> None:
        self.name = name
        self._client = client
        self._history = history
        self._lock = threading.Lock()  # fetches overlap only if a signal interrupts the start of one
        self._limits: Sequence | None = None
        self._limits_read = 0.0
        self._left = 0

    def take(self, want: int) -> Block:
        """Return a block of `want` IDs, or fewer if the sequence cannot spare them."""
        history = self._history
        if history.went_back:
            raise WentBackError(history.went_back)
        try:
            with self._lock:
                last, block = history.last, self._take_at_most(want)
                history.last = max(last, block.last)
        except OutcomeUnknownError as error:
            # What may have been granted is burned, so for the counter's callers nothing changed.
            raise UnavailableError(f"cluster unavailable: {error}") from error
        if block.first <= last:
            history.went_back = (
                f"the sequence {self.name!r} went back: a block from {block.first} came after one up to {last}; "
                "check that every address is of one cluster, and that its data was not rolled back"
            )
            raise WentBackError(history.went_back)
        return block

    def _take_at_most(self, want: int) -> Block:
        while True:
            limits = self._read_limits()
            size = max(1, min(want, limits.max_block, self._left // SPARE_SHARE))
            try:
                block = self._client.block(self.name, size)
            except (ExhaustedError, InvalidError, OverBudgetError):
                # Others took what was left, max_block was lowered, or the token's budget has less.
                if size == 1:
                    raise
                want, self._limits = size // 2, None
            else:
                self._left = max(0, limits.max - block.last) // block.step
                return block

    def _read_limits(self) -> Sequence:
        if self._limits is None or time.monotonic() - self._limits_read > LIMITS_LIFE:
            if self._history.exists or self._history.create is None:
                self._limits = self._client.sequence(self.name)
            else:
                self._limits = self._client.ensure_sequence(self.name, self._history.create)
            # If it goes missing later, the cluster has lost its data, and a new one would repeat its IDs.
            self._history.exists = True
            self._left, self._limits_read = self._limits.remaining, time.monotonic()
        return self._limits
