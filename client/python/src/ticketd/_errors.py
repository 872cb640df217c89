"""The errors that a call can raise."""

import json


class Error(Exception):
    """A call failed. `code` is stable, and `status` is the HTTP status if a node refused it.

    A refusal with no class of its own is raised as this one. `code` is empty if
    something other than ticketd answered.
    """

    code: str = ""
    status: int | None = None


class InvalidError(Error):
    """A parameter is bad."""

    code = "invalid"


class UnauthorizedError(Error):
    """The token is missing or not valid."""

    code = "unauthorized"


class ForbiddenError(Error):
    """The token lacks this right."""

    code = "forbidden"


class NotFoundError(Error):
    """There is no such generator."""

    code = "not_found"


class RetiredError(Error):
    """The generator was deleted."""

    code = "retired"


class ConflictError(Error):
    """The name has another definition."""

    code = "conflict"


class ExhaustedError(Error):
    """Too few IDs are left."""

    code = "exhausted"


class AliasTakenError(Error):
    """The alias is used."""

    code = "alias_taken"


class FrozenError(Error):
    """The sequence or code space is frozen."""

    code = "frozen"


class PartitionClosedError(Error):
    """The partition lies under a prefix that was closed, so it takes no new grant."""

    code = "closed"


class KeyMismatchError(Error):
    """The idempotency key was used with other parameters."""

    code = "key_mismatch"


class OverBudgetError(Error):
    """The token has used its budget of IDs, for now."""

    code = "over_budget"


class UnavailableError(Error):
    """No node served the call in time, and nothing changed."""

    code = "unavailable"


class OutcomeUnknownError(Error):
    """No answer came in time, and the call may have been applied. Repeat it with the same key."""

    code = "outcome_unknown"


class WentBackError(Error):
    """A counter was granted a block that is not above its last, so its IDs may be duplicates."""

    code = "went_back"


class ClosedError(Error):
    """The client is closed."""

    code = "closed"


_CLASSES = {cls.code: cls for cls in Error.__subclasses__() if cls is not ClosedError}


def refusal(status: int, body: bytes) -> Error:
    """Read a reply that is not a success. A proxy or the wrong server may have sent it."""
    try:
        problem = json.loads(body)
        code, detail = str(problem["code"]), str(problem["detail"])
    except (ValueError, KeyError, TypeError):
        code, detail = "", f"HTTP {status}, not from ticketd's API: {body.strip()[:120]!r}"
    error = _CLASSES.get(code, Error)(f"{detail} ({code})" if code else detail)
    error.code, error.status = code, status
    return error
