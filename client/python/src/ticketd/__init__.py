"""A client for ticketd, the ID service that never issues an ID twice.

Make one `Client`, or with asyncio one `AsyncClient`. It keeps one counter for each sequence.
`ticketd.django` has a primary key for Django, and `ticketd.testing` a fake cluster for unit tests.
"""

from ._async import AsyncClient, AsyncCounter
from ._client import Client
from ._counter import Counter
from ._errors import (
    AliasTakenError,
    ClosedError,
    ConflictError,
    Error,
    ExhaustedError,
    ForbiddenError,
    FrozenError,
    InvalidError,
    KeyMismatchError,
    NotFoundError,
    OutcomeUnknownError,
    OverBudgetError,
    PartitionClosedError,
    RetiredError,
    UnauthorizedError,
    UnavailableError,
    WentBackError,
)
from ._values import Block, CodeStatus, FormattedID, LedgerRow, ParsedID, Sequence, SequenceConfig

__all__ = [
    "AliasTakenError",
    "AsyncClient",
    "AsyncCounter",
    "Block",
    "Client",
    "ClosedError",
    "CodeStatus",
    "ConflictError",
    "Counter",
    "Error",
    "ExhaustedError",
    "ForbiddenError",
    "FormattedID",
    "FrozenError",
    "InvalidError",
    "KeyMismatchError",
    "LedgerRow",
    "NotFoundError",
    "OutcomeUnknownError",
    "OverBudgetError",
    "ParsedID",
    "PartitionClosedError",
    "RetiredError",
    "Sequence",
    "SequenceConfig",
    "UnauthorizedError",
    "UnavailableError",
    "WentBackError",
]
